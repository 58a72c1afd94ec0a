import { groupBy, mapAtMost } from "../../../util/groups.ts";
import { anchorKeyOf, decodeVerdict, hasPayload, isVerdict, mentionRows } from "../../actions/verdicts.ts";
import type { Context } from "../../context.ts";
import { correctedPairs } from "../../identity/audit.ts";
import { IdentityResolver } from "../../identity/identity-resolver.ts";
import { forgetPayloads } from "../../removal/verdict-payloads.ts";

const PARALLEL_ANCHORS = 16;

/**
 * Format 3 did not record whose figures a verdict's payloads hold. So each such verdict is listed under every key that
 * may then have been in its profile: those of its profile now, and of each profile that is one link or one
 * correction, even an undone one, away from that.
 */
export async function listOldVerdicts(context: Context): Promise<void> {
  const { store, erased } = context;
  const pairs = (await correctedPairs(context)).flatMap(
    ([a, b]) =>
      [
        [a, b],
        [b, a],
      ] as const,
  );
  const partners = groupBy(pairs, ([key]) => key);
  const listed = new Set<string>();
  const erasedKeys = new Set<string>();
  for await (const rows of store.walk("firings")) {
    const anchorKeys = new Set(
      rows
        .filter((row) => isVerdict(row) && isOldWithPayload(row.value))
        .map(({ partition }) => anchorKeyOf(partition))
        .filter((anchorKey) => !listed.has(anchorKey)),
    );
    const people = new IdentityResolver(context, { remembers: true });
    const profileOf = async (key: string): Promise<string[]> => (await people.find(key))?.keys ?? [key];
    await mapAtMost([...anchorKeys], PARALLEL_ANCHORS, async (anchorKey) => {
      listed.add(anchorKey);
      const keys = new Set<string>();
      for (const key of await profileOf(anchorKey)) {
        const near = [
          key,
          ...(await people.neighboursOf(key)),
          ...(partners.get(key) ?? []).map(([, other]) => other),
        ];
        for (const other of near)
          if (!keys.has(other)) for (const each of await profileOf(other)) keys.add(each);
      }
      for (const key of keys) if (erased.has(key)) erasedKeys.add(key);
      await store.write(mentionRows(anchorKey, [...keys]));
    });
  }
  // That format's erasures missed these payloads.
  if (erasedKeys.size === 0) return;
  await forgetPayloads(context, { keys: [...erasedKeys], through: 0, isLast: true });
  await store.scrub?.();
}

function isOldWithPayload(value: string): boolean {
  const { fired, keys } = decodeVerdict(value);
  return keys === undefined && hasPayload(fired);
}
