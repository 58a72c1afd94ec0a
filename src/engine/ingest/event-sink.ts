import { isUnownedLog } from "../../core/entities/ids.ts";
import type { Event } from "../../core/event.ts";
import { groupsWeighing, mapAtMost } from "../../util/groups.ts";
import type { Wakeup } from "../../util/wakeup.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import type { LogConsumerParts } from "../jobs/log-consumer.ts";
import { LogConsumer } from "../jobs/log-consumer.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { WorkEntry } from "../storage/work-item.ts";
import { rowsAddedBy } from "../storage/work-item.ts";

const EVENTS_PER_SEND = 1000;
const PARALLEL_LOOKUPS = 32;

export interface StitchedEvent {
  /** Null for an unowned event. */
  profileId: string | null;
  event: Event;
}

/** Resolves once the events are safe elsewhere. If it rejects, they are offered again. */
export type SendEvents = (events: StitchedEvent[]) => Promise<void>;

export interface EventSinkParts extends IdentityParts, LogConsumerParts {
  events: EventTable;
}

/** Hands on every stored event, at least once, with the id that its profile has by then. */
export class EventSink implements Job {
  readonly #parts: EventSinkParts;
  readonly #consumer: LogConsumer;
  readonly #resolver: IdentityResolver;
  readonly #send: SendEvents | undefined;

  /** With no `send`, another server does the sending. */
  constructor(parts: EventSinkParts, log: WorkLog, send: SendEvents | undefined) {
    this.#parts = parts;
    this.#consumer = new LogConsumer(parts, log, "events", { isEager: true });
    this.#resolver = new IdentityResolver(parts);
    this.#send = send;
  }

  get wakeup(): Wakeup {
    return this.#consumer.wakeup;
  }

  async step(): Promise<boolean> {
    const send = this.#send;
    if (!send) return false;
    const hasMore = await this.#consumer.read((entries) => this.#sendAll(entries, send));
    await this.#consumer.save();
    return hasMore;
  }

  async #sendAll(entries: WorkEntry[], send: SendEvents): Promise<void> {
    const added = entries.flatMap(rowsAddedBy);
    for (const group of groupsWeighing(added, EVENTS_PER_SEND, ({ weight }) => weight)) {
      const anchorKeys = [...new Set(group.map(({ anchorKey }) => anchorKey))];
      const [rows, people] = await Promise.all([
        this.#parts.events.rowsAt(group),
        mapAtMost(
          anchorKeys,
          PARALLEL_LOOKUPS,
          async (key) => [key, await this.#resolver.find(key)] as const,
        ),
      ]);
      const personOf = new Map(people);
      // A row or a name is missing only if its commit failed. If those events count, a later commit writes them again.
      const events = rows.flatMap((row) => {
        const profileId = isUnownedLog(row.anchorKey) ? null : personOf.get(row.anchorKey)?.id;
        return profileId !== undefined ? row.events().map(({ event }) => ({ profileId, event })) : [];
      });
      if (events.length > 0) await send(events);
    }
  }
}
