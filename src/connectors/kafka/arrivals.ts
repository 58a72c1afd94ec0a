import type { Config } from "../../core/config/config.ts";
import type { Arrival } from "../../core/event.ts";
import { isoTime } from "../../core/timestamp.ts";
import { contentIdOf, parseRecordJson, readRecord } from "../../protocols/record.ts";
import { segmentRecord } from "../../protocols/segment-record.ts";
import { enrichedRecord } from "../../protocols/snowplow-enriched.ts";
import type { Fetched } from "./fetcher.ts";

/** The events in some records, each read in its topic's format. A record is parsed only when its turn comes. */
export function* arrivalsIn(records: Fetched[], config: Config, now: number): Generator<Arrival> {
  const formats = new Map(config.kafka?.consume?.map(({ topic, format }) => [topic, format]));
  for (const { cursor, value, timestamp } of records) {
    if (value === null) continue;
    const origin = { now, position: 0, contentId: () => contentIdOf(value) };
    const read = (text: string): Arrival[] =>
      formats.get(cursor.topic) === "snowplow"
        ? [enrichedRecord(text, origin)]
        : segmentRecord(parseRecordJson(text), origin, config.sources);
    for (const arrival of readRecord(value, read))
      yield timestamp === undefined ? arrival : datedBy(timestamp, arrival);
  }
}

/**
 * An event with no timestamp takes the time at which it is read, so a replay would make it look newer than its
 * sender's erasure. The record's timestamp is the same in every replay, so erasure goes by that.
 */
function datedBy(recordTime: number, arrival: Arrival): Arrival {
  return {
    ...arrival,
    read() {
      const draft = arrival.read();
      if ((draft.statedTime ?? "") === "")
        draft.statedTime = isoTime(Math.min(recordTime, draft.event.receivedAt));
      return draft;
    },
  };
}
