import { postRequest } from "./connection.ts";
import { BATCH_EVENTS, type Visitor } from "./traffic.ts";

export function batchRequests(events: Iterable<string>): Buffer[] {
  return [...inBatches(events)];
}

/** Makes the requests one at a time, for a load that would not fit in memory. */
export function* inBatches(
  events: Iterable<string>,
  requestOf = (list: string): Buffer => postRequest("/v1/batch", `{"batch":${list}}`),
): Generator<Buffer> {
  const batch: string[] = [];
  for (const event of events) if (batch.push(event) === BATCH_EVENTS) yield requestOf(`[${batch.splice(0)}]`);
  if (batch.length > 0) yield requestOf(`[${batch}]`);
}

export function singleRequests(events: Iterable<string>): Buffer[] {
  return Array.from(events, (event) => postRequest(`/v1/${JSON.parse(event).type}`, event));
}

/** Names the profile by its cookie, which takes the most steps to resolve. */
export function pathOf({ anonymousId }: Visitor): string {
  return `/api/profiles/anonymous_id:${anonymousId}`;
}
