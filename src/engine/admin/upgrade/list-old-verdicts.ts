import type { Config } from "../../../core/config/config.ts";
import type { KeyOf } from "../../../core/identity/identifier.ts";
import type { Store } from "../../../core/store.ts";
import { groupBy, mapAtMost } from "../../../util/groups.ts";
import { correctedPairs } from "../../identity/audit.ts";
import { IdentityResolver } from "../../identity/identity-resolver.ts";
import { forgetPayloads } from "../../removal/verdict-payloads.ts";
import type { AuditTable } from "../../storage/audit-table.ts";
import type { Erased } from "../../storage/erasures.ts";
import type { EventTable } from "../../storage/event-table.ts";
import type { LinkTable } from "../../storage/link-table.ts";
import { anchorKeyOf, hasPayload, walkVerdicts, writeMentions } from "../../storage/verdicts.ts";

const PARALLEL_ANCHORS = 16;

export interface OldVerdictParts {
  store: Store;
  config: Config;
  keyOf: KeyOf;
  erased: Erased;
  events: EventTable;
  links: LinkTable;
  audit: AuditTable;
}

/**
 * Format 3 did not record whose data a verdict's payloads hold. So each such verdict is listed under every key that
 * may then have been in its profile: those of its profile now, and of each profile that is one link or one
 * correction, even an undone one, away from that.
 */
export async function listOldVerdicts(parts: OldVerdictParts): Promise<void> {
  const { store, erased } = parts;
  const pairs = (await correctedPairs(parts)).flatMap(
    ([a, b]) =>
      [
        [a, b],
        [b, a],
      ] as const,
  );
  const partners = groupBy(pairs, ([key]) => key);
  const listed = new Set<string>();
  const erasedKeys = new Set<string>();
  for await (const page of walkVerdicts(store)) {
    const anchorKeys = new Set(
      page
        .filter(({ verdict }) => verdict.keys === undefined && hasPayload(verdict.fired))
        .map(({ idempotencyKey }) => anchorKeyOf(idempotencyKey))
        .filter((anchorKey) => !listed.has(anchorKey)),
    );
    const resolver = new IdentityResolver(parts, { remembers: true });
    const profileOf = async (key: string): Promise<string[]> => (await resolver.find(key))?.keys ?? [key];
    await mapAtMost([...anchorKeys], PARALLEL_ANCHORS, async (anchorKey) => {
      listed.add(anchorKey);
      const keys = new Set<string>();
      for (const key of await profileOf(anchorKey)) {
        const near = [
          key,
          ...(await resolver.neighboursOf(key)),
          ...(partners.get(key) ?? []).map(([, other]) => other),
        ];
        for (const other of near)
          if (!keys.has(other)) for (const each of await profileOf(other)) keys.add(each);
      }
      for (const key of keys) if (erased.has(key)) erasedKeys.add(key);
      await writeMentions(store, anchorKey, [...keys]);
    });
  }
  // An erasure in format 3 could not find these payloads, so they are removed now.
  if (erasedKeys.size === 0) return;
  await forgetPayloads(parts, { keys: [...erasedKeys], through: 0, isLast: true });
  await store.scrub?.();
}
