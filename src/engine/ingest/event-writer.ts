import { Batcher } from "../../util/batcher.ts";
import { groupsOf, groupsWeighing, joined } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import { tooSlow, type WorkLog } from "../jobs/work-log.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import { LinkCache } from "../storage/link-cache.ts";
import { Commit } from "./commit.ts";

const CHARACTERS_PER_IDENTIFIER = 300;
const ATTEMPTS = 4;

/**
 * Appends events to their anchors' queues and writes their links, reading nothing. Commits run one at
 * a time, so none is acknowledged before an earlier one has written the links that it skips.
 */
export class EventWriter {
  readonly #context: Context;
  readonly #work: WorkLog;

  readonly #commits = new Batcher<EncodedEvent[]>((requests) => this.#commit(joined(requests)));
  readonly #written = new LinkCache();

  constructor(context: Context, work: WorkLog) {
    this.#context = context;
    this.#work = work;
  }

  async write(encodedEvents: EncodedEvent[]): Promise<void> {
    if (encodedEvents.length > 0) await this.#commits.submit(encodedEvents);
  }

  /** Resolves once all that was handed in before it is written, or has failed. */
  async flush(): Promise<void> {
    await this.#commits.submit([]).catch(() => {});
  }

  async idle(): Promise<void> {
    await this.#commits.idle();
    await this.#work.idle();
  }

  async #commit(encodedEvents: EncodedEvent[]): Promise<void> {
    const limit = this.#context.coordinator.policy.maxCommitCharacters;
    for (const group of groupsWeighing(encodedEvents, limit, costOf)) await this.#attempt(group, ATTEMPTS);
  }

  /** A row that lands late may be behind a watermark. So it does not count, and is written again. */
  async #attempt(encodedEvents: EncodedEvent[], attempts: number): Promise<void> {
    this.#context.coordinator.checkReady();
    const startedAt = performance.now();
    const commit = new Commit(this.#context, this.#written, encodedEvents);
    let isInTime = false;
    try {
      isInTime = await this.#work.commit(commit, startedAt);
    } finally {
      if (!isInTime) commit.abandon();
    }
    if (isInTime) return;
    if (attempts === 1) throw tooSlow();
    for (const half of groupsOf(encodedEvents, Math.ceil(encodedEvents.length / 2)))
      await this.#attempt(half, attempts - 1);
  }
}

function costOf({ identifiers, encoded, like = "" }: EncodedEvent): number {
  return encoded.length + like.length + identifiers.length * CHARACTERS_PER_IDENTIFIER;
}
