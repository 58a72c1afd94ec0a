/** Past this many, work is waited for however long it takes, which bounds the memory that late work holds. */
const MAX_LATE = 32;

/** Lets a batch go on without the few pieces of work that take too long. Those run on, and a later batch uses them. */
export class Patience {
  readonly #limitMs: number;
  readonly #late = new Set<Promise<void>>();

  constructor(limitMs: number) {
    this.#limitMs = limitMs;
  }

  /** Resolves to the work's result, or to undefined if the work is late. `onLateEnd` is then called once it has ended. */
  waitFor<Result>(work: Promise<Result>, onLateEnd: () => void): Promise<Result | undefined> {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        if (this.#late.size >= MAX_LATE) return;
        const end = (): void => {
          this.#late.delete(ended);
          onLateEnd();
        };
        const ended: Promise<void> = work.then(end, end);
        this.#late.add(ended);
        resolve(undefined);
      }, this.#limitMs);
      work.then(resolve, reject).then(() => clearTimeout(timer));
    });
  }

  /** Resolves once no late work is running. */
  async idle(): Promise<void> {
    await Promise.all(this.#late);
  }
}
