import type { Marks } from "./marks.ts";

/** One thing for the background to do about a key: either events were added to its log, or something is requested. */
export interface WorkItem {
  key: string;
  /** The weight of the row of events that was added. It is 0 for a request. */
  weight: number;
  marks: Marks;
  /**
   * For a row of events, this is its sequence id, unless that is the same as the entry's.
   * For a request, it is the key that sent the request, or the delivery to retry.
   */
  detail?: string | undefined;
}

export function workRequest(key: string, marks: Marks, detail?: string): WorkItem {
  return { key, weight: 0, marks, detail };
}

type StoredItem = [key: string, weight: number, marks: Marks, detail?: string];

export function encodeItem({ key, weight, marks, detail }: WorkItem): StoredItem {
  return detail === undefined ? [key, weight, marks] : [key, weight, marks, detail];
}

export function decodeItem([key, weight, marks, detail]: StoredItem): WorkItem {
  return { key, weight, marks, detail };
}
