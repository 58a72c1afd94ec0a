import type { Config } from "../../core/config/config.ts";
import { type Identifier, typeNameOf, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import { offeredDeliveryRows } from "../storage/deliveries.ts";
import type { LoggedFiring } from "../storage/latest-firings.ts";
import type { RetryItem } from "../storage/work-item.ts";
import { firingId } from "./firing-rules.ts";
import { encodeMessage } from "./message.ts";

export interface Notice {
  firing: LoggedFiring;
  rows: Mutation[];
  item: RetryItem;
}

/**
 * The deliveries of the actions that pass an erasure on. They are committed with the erasure itself, since the
 * identifiers are gone by the time that a shard hears of it.
 */
export function erasureNotices(
  { actions, identity }: Config,
  { id, at, serial }: { id: string; at: number; serial: number },
  own: Identifier[],
): Notice[] {
  const identifiers = own
    .toSorted(identity.compare)
    .map((each) => ({ type: typeNameOf(each), value: valueOfIdentifier(each), shared: false }));
  const profile = { id, identifiers };
  return actions
    .filter(({ on }) => on.type === "erased")
    .map(({ name: action, payload }) => {
      const delivery = firingId(action, `erased ${id} ${serial}`);
      // No identifier has a key of this form, so no erasure can cancel the delivery.
      const owner = `00000000-0000-0000-0000-${delivery.slice(-12)}`;
      const scope = {
        profile: { ...profile, traits: {}, attributes: {}, consent: {}, audiences: [] },
        now: at,
      };
      const body = encodeMessage(action, at, { profile }, payload(scope), undefined);
      const state = { action, profile: id, owner, createdAt: at, attempts: 0, due: 0, isOfErasure: true };
      return {
        firing: { id: delivery, action, profile: id, time: at, hasWebhook: true },
        rows: offeredDeliveryRows(delivery, state, body),
        item: { type: "retry", key: owner, delivery, isRestored: true },
      };
    });
}
