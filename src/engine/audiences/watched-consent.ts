import { isRefusal, type Statement } from "../../core/consent/statements.ts";
import { quickHash } from "../../util/quick-hash.ts";
import { linkedKeys } from "../identity/consent.ts";
import type { IdentityParts, IdentityResolver } from "../identity/identity-resolver.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { OutsideStatement } from "../profiles/attribute-reader.ts";
import type { Past, PublishedProfile } from "../storage/published.ts";
import { recomputeItem } from "../storage/work-item.ts";
import type { RecomputedProfile } from "./recompute.ts";

// What an update does if audiences or syncs read consent. A statement can reach a profile without any event of its own.

/** Tells the statements that have come since the person's keys were last updated. They are as live as a new event. */
export function newStatementTest(pasts: Map<string, Past>): (statement: OutsideStatement) => boolean {
  return (statement) => {
    const formerId = pasts.get(statement.via)?.id ?? "";
    return (
      !statement.isHistory && pasts.get(formerId)?.recorded?.stated?.includes(hashOf(statement)) === false
    );
  };
}

/** Notes the statements that have counted, and tells the other users of the person's contacts of a new refusal. */
export async function watchConsent(
  parts: IdentityParts & { log: WorkLog },
  resolver: IdentityResolver,
  recomputed: RecomputedProfile,
  old: PublishedProfile | undefined,
): Promise<void> {
  const { config, log } = parts;
  const { person, snapshot, profile } = recomputed;
  if (!snapshot) return;
  profile.stated = snapshot.subject.statements.map(hashOf).sort();
  const common: string[] = [];
  for (const [index, key] of person.keys.entries()) {
    if (config.identity.typeOf(person.own[index] as string).kind !== "contact") continue;
    const { linked } = await resolver.links.around(key);
    if (linked.some((other) => !person.own.includes(other))) common.push(key);
  }
  if (common.length === 0) return;

  // Any event may hold a refusal, so each has to come this way.
  profile.watched = "all";
  recomputed.active = undefined;
  const refusals = (snapshot.subject.resultOf(config.consent.measure).value as Statement[]).filter(isRefusal);
  profile.refusals = refusals.length > 0 ? quickHash(JSON.stringify(refusals)) : undefined;
  if (profile.refusals === old?.refusals) return;
  for (const key of common)
    for await (const keys of linkedKeys(parts, key))
      await log.post(keys.filter((other) => !person.keys.includes(other)).map(recomputeItem));
}

function hashOf({ via, purpose, isGranted, source, time }: OutsideStatement): number {
  return quickHash([via, purpose, isGranted, source, time].join());
}
