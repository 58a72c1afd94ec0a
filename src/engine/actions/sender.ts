import { setMaxListeners } from "node:events";
import { type Target, UnusableRequest, type Webhook } from "../../core/webhook.ts";
import { pause } from "../../util/sleep.ts";

const STOP_GRACE_MS = 2000;

export interface Failure {
  error: string;
  /** The answer's status, if there was an answer. */
  status?: number | undefined;
  retryAfterMs?: number | undefined;
  /** The request must not be made again. */
  isFinal?: boolean;
}

/** Resolves to undefined if the receiver has taken it. */
export type SendWebhook = (
  target: Target,
  id: string,
  body: string,
  signal: AbortSignal,
) => Promise<Failure | undefined>;

/** Makes requests, and gives those under way a moment to end when the server stops or reloads. */
export class Sender {
  isStopping = false;
  readonly #send: SendWebhook;
  readonly #underWay = new Set<Promise<void>>();
  readonly #abort = new AbortController();

  constructor(send: SendWebhook) {
    this.#send = send;
    // Every open request listens to it.
    setMaxListeners(0, this.#abort.signal);
  }

  async send<Scope>(
    webhook: Webhook<Scope>,
    id: string,
    scope: () => Scope,
    standardBody: string,
  ): Promise<Failure | undefined> {
    try {
      const { target, body } = webhook.requestFor(scope, standardBody);
      return await this.#send(target, id, body, this.#abort.signal);
    } catch (error) {
      if (error instanceof UnusableRequest) return { error: error.message, isFinal: true };
      throw error;
    }
  }

  /** `onEnd` is not called for work that was cut off by our own stop, which is not the receiver's failure. */
  follow<Result>(work: Promise<Result>, onEnd: (result: Result) => void): void {
    const ended: Promise<void> = work.then((result) => {
      this.#underWay.delete(ended);
      if (!this.#abort.signal.aborted) onEnd(result);
    });
    this.#underWay.add(ended);
  }

  async stop(): Promise<void> {
    this.isStopping = true;
    void Promise.all(this.#underWay).then(() => this.#abort.abort());
    await pause(STOP_GRACE_MS, this.#abort.signal);
    this.#abort.abort();
  }
}
