import type { Event } from "../../core/event.ts";
import { groupsWeighing, mapAtMost } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import { LogConsumer } from "../jobs/log-consumer.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import { decodeRow, eventRow } from "../storage/event-rows.ts";
import type { WorkEntry } from "../storage/work-item.ts";
import { rowsAddedBy } from "../storage/work-item.ts";

const EVENTS_PER_SEND = 1000;
const PARALLEL_LOOKUPS = 32;

export interface StitchedEvent {
  profileId: string;
  event: Event;
}

/** Resolves once the events are safe elsewhere. If it rejects, they are offered again. */
export type SendEvents = (events: StitchedEvent[]) => Promise<void>;

/** Hands on every stored event, at least once, with the id that its profile has by then. */
export class EventSink implements Job {
  readonly #context: Context;
  readonly #follower: LogConsumer;
  readonly #people: IdentityResolver;
  readonly #send: SendEvents | undefined;

  /** With no `send`, another server does the sending. */
  constructor(context: Context, log: WorkLog, send: SendEvents | undefined) {
    this.#context = context;
    this.#follower = new LogConsumer(context, log, "events", { isEager: true });
    this.#people = new IdentityResolver(context);
    this.#send = send;
  }

  async step(): Promise<boolean> {
    const send = this.#send;
    if (!send) return false;
    const hasMore = await this.#follower.read((entries) => this.#sendAll(entries, send));
    await this.#follower.save();
    return hasMore;
  }

  async #sendAll(entries: WorkEntry[], send: SendEvents): Promise<void> {
    const added = entries.flatMap(rowsAddedBy);
    for (const group of groupsWeighing(added, EVENTS_PER_SEND, ({ weight }) => weight)) {
      const rows = group.map(({ anchorKey, sequenceId }) => eventRow(anchorKey, sequenceId));
      const anchorKeys = [...new Set(rows.map(({ partition }) => partition))];
      const [values, people] = await Promise.all([
        this.#context.store.get(rows),
        mapAtMost(anchorKeys, PARALLEL_LOOKUPS, async (key) => [key, await this.#people.find(key)] as const),
      ]);
      const personOf = new Map(people);
      // A row or a name is missing only if its commit failed. What counts of it is filed again.
      const events = rows.flatMap(({ partition }, index) => {
        const profileId = personOf.get(partition)?.id;
        return profileId ? decodeRow(values[index] ?? "[]").map(({ event }) => ({ profileId, event })) : [];
      });
      if (events.length > 0) await send(events);
    }
  }
}
