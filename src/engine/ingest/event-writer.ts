import { Batcher } from "../../util/batcher.ts";
import { groupsOf, groupsWeighing, joined } from "../../util/groups.ts";
import { tooSlow, type WorkLog } from "../jobs/work-log.ts";
import type { EncodedEvent } from "../storage/event-encoder.ts";
import { LinkCache } from "../storage/link-cache.ts";
import type { CommitParts } from "./commit.ts";
import { Commit } from "./commit.ts";

const CHARACTERS_PER_IDENTIFIER = 300;

const ATTEMPTS = 4;

/**
 * Appends events to their anchors' logs and writes their links, without reading anything. A link is cached before it is
 * durable. So commits must run one at a time, or one could skip a link whose write then fails.
 */
export class EventWriter {
  readonly #parts: CommitParts;
  readonly #work: WorkLog;

  readonly #commits = new Batcher<EncodedEvent[]>((requests) => this.#commit(joined(requests)));
  readonly #linkCache = new LinkCache();

  constructor(parts: CommitParts, work: WorkLog) {
    this.#parts = parts;
    this.#work = work;
  }

  async write(encodedEvents: EncodedEvent[]): Promise<void> {
    if (encodedEvents.length > 0) await this.#commits.submit(encodedEvents);
  }

  /** Resolves once all events that were submitted earlier have been written, or have failed. */
  async flush(): Promise<void> {
    await this.#commits.submit([]).catch(() => {});
  }

  async idle(): Promise<void> {
    await this.#commits.idle();
    await this.#work.idle();
  }

  async #commit(encodedEvents: EncodedEvent[]): Promise<void> {
    const limit = this.#parts.coordinator.policy.maxCommitCharacters;
    for (const group of groupsWeighing(encodedEvents, limit, costOf)) await this.#attempt(group, ATTEMPTS);
  }

  /**
   * A row that lands late may be behind a rollup's watermark, where no read sees it. So a commit that took too long does
   * not count, and its events are written again in two smaller commits.
   */
  async #attempt(encodedEvents: EncodedEvent[], attempts: number): Promise<void> {
    for (let rest = encodedEvents; rest.length > 0; ) {
      this.#parts.coordinator.checkReady();
      const startedAt = performance.now();
      const commit = new Commit(this.#parts, this.#linkCache, rest);
      let isInTime = false;
      try {
        isInTime = await this.#work.commit(commit, startedAt);
      } finally {
        if (!isInTime) commit.abandon();
      }
      if (!isInTime && attempts === 1) throw tooSlow();
      for (const half of isInTime ? [] : groupsOf(rest.slice(0, commit.taken), Math.ceil(commit.taken / 2)))
        await this.#attempt(half, attempts - 1);
      rest = rest.slice(commit.taken);
    }
  }
}

function costOf({ identifiers, encoded, like = "" }: EncodedEvent): number {
  return encoded.length + like.length + identifiers.length * CHARACTERS_PER_IDENTIFIER;
}
