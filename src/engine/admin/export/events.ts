import type { Event } from "../../../core/event.ts";
import type { Row, Store } from "../../../core/store.ts";
import { groupsWeighing, mapAtMost } from "../../../util/groups.ts";
import type { Context } from "../../context.ts";
import type { StitchedEvent } from "../../ingest/event-sink.ts";
import { paced } from "../../storage/throttled-store.ts";
import { longQueueInOrder, rowsInOrder } from "./event-order.ts";
import { Owners } from "./owners.ts";

/** A queue up to this size is sorted in memory. Short ones are read together, up to the same size. */
const SHORT_QUEUE_CHARACTERS = 2 ** 20;
const PARALLEL_ANCHORS = 16;
/** Cassandra walks one anchor to a page, and its links would be read one at a time too. */
const GATHERED_ANCHORS = 64;

interface WalkedQueue {
  anchorKey: string;
  characters: number;
  /** Undefined if the queue is long. */
  rows: Row[] | undefined;
}

/** Every event that counts, some at a time. An anchor's come together, in the order that its profile has them. */
export async function* allEvents(direct: Context): AsyncGenerator<StitchedEvent[]> {
  const context = paced(direct);
  const { store, config, clock, coordinator } = context;
  const keptFrom = config.retention.keptFrom(clock());
  const owners = new Owners(context);
  const stitch = (events: Event[], profileId: string): StitchedEvent[] =>
    events.filter(({ time }) => time >= keptFrom).map((event) => ({ profileId, event }));

  for await (const queues of walkQueues(store)) {
    for (const group of groupsWeighing(queues, SHORT_QUEUE_CHARACTERS, ({ characters }) => characters)) {
      coordinator.checkReady();
      const found = await mapAtMost(group, PARALLEL_ANCHORS, async ({ anchorKey, rows }) => {
        const profileId = await owners.profileIdOf(anchorKey);
        if (profileId === undefined) return [];
        return [{ anchorKey, profileId, events: rows && (await rowsInOrder(context, anchorKey, rows)) }];
      });
      yield found.flat().flatMap(({ events = [], profileId }) => stitch(events, profileId));
      for (const { anchorKey, profileId } of found.flat().filter(({ events }) => !events))
        for await (const events of longQueueInOrder(context, anchorKey)) yield stitch(events, profileId);
    }
  }
}

async function* walkQueues(store: Store): AsyncGenerator<WalkedQueue[]> {
  const queues: WalkedQueue[] = [];
  for await (const page of store.walk("events")) {
    for (const row of page) {
      if (queues.at(-1)?.anchorKey !== row.partition)
        queues.push({ anchorKey: row.partition, characters: 0, rows: [] });
      const queue = queues.at(-1) as WalkedQueue;
      queue.characters += row.value.length;
      if (queue.characters > SHORT_QUEUE_CHARACTERS) queue.rows = undefined;
      queue.rows?.push(row);
    }
    // The last one may go on in the next page.
    if (queues.length > GATHERED_ANCHORS) yield queues.splice(0, queues.length - 1);
  }
  yield queues;
}
