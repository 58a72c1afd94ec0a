interface Waiter<Job> {
  job: Job;
  resolve: () => void;
  reject: (error: unknown) => void;
}

/** Group commit: runs one batch at a time, made of all the jobs that arrived during the last one. */
export class Batcher<Job> {
  readonly #run: (jobs: Job[]) => Promise<void>;
  #waiting: Waiter<Job>[] = [];
  #draining: Promise<void> | undefined;

  constructor(run: (jobs: Job[]) => Promise<void>) {
    this.#run = run;
  }

  submit(job: Job): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ job, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** Resolves when no job is waiting or running. */
  async idle(): Promise<void> {
    await this.#draining;
  }

  async #drain(): Promise<void> {
    do {
      // Requests that are already in their sockets' buffers get into this batch.
      await new Promise(setImmediate);
      const batch = this.#waiting;
      this.#waiting = [];
      try {
        await this.#run(batch.map(({ job }) => job));
        for (const { resolve } of batch) resolve();
      } catch (error) {
        for (const { reject } of batch) reject(error);
      }
    } while (this.#waiting.length > 0);
    this.#draining = undefined;
  }
}
