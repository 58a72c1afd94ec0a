import type { Erased } from "../storage/erasures.ts";
import { pointerTo } from "./first-events.ts";
import type { StepView } from "./recompute.ts";
import type { UpdateRequest } from "./shard-backlog.ts";
import type { StepRequests } from "./step-requests.ts";

// A new visitor who is logged in has keys in several shards. This lets those shards agree without reading any links.
// The cookie's shard points the cookie at the account, and sends a claim. The account's shard waits for that claim, and
// then takes the cookie. If the account turns out not to have the cookie, the claim makes the cookie read its links.

/** If no claim has come by then, the account is recomputed. */
const CLAIM_WAIT_MS = 200;

/**
 * It is given the requests for keys that have no published row. `remaining` are those that this step must still handle,
 * and `released` has, for each of those, the keys of other shards that it may take.
 */
export async function meetOtherShards(
  erased: Erased,
  { owns, cache, transaction }: StepView,
  stepRequests: StepRequests,
  requests: UpdateRequest[],
): Promise<{ remaining: UpdateRequest[]; released: Map<string, string[]> }> {
  const remaining: UpdateRequest[] = [];
  const claimed: { id: string; key: string }[] = [];
  for (const request of requests) {
    const { key, rows, claims, lateRead, onlyLinks: links = [] } = request;
    const elsewhere = lateRead ? [] : links.filter(({ other }) => !owns(other) && !erased.has(other));
    const [first] = elsewhere;
    if (first && !first.isStronger && links.length === 1 && rows.length + claims.length === 0) {
      cache.write(transaction, key, pointerTo(first.other));
      transaction.requests.push({ type: "claim", key: first.other, from: key });
    } else if (first?.isStronger && claims.length < elsewhere.length && request.waits++ === 0) {
      stepRequests.postpone(request, CLAIM_WAIT_MS);
    } else {
      remaining.push(request);
      for (const claim of claims)
        if (elsewhere.some(({ other, isStronger }) => isStronger && other === claim.key))
          claimed.push({ id: key, key: claim.key });
    }
  }
  // A claim is sent before its step is committed, so only the key's row shows that it has been released.
  const rows = await cache.read(claimed.map(({ key }) => key));
  const released = new Map<string, string[]>();
  for (const [index, { id, key }] of claimed.entries())
    if (rows[index]?.of === id && !rows[index].past) released.set(id, [...(released.get(id) ?? []), key]);
  return { remaining, released };
}
