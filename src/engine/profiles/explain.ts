import type { AudienceVerdict } from "../../core/config/definitions.ts";
import type { Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { LinkGraph, Neighbourhood } from "../../core/identity/link-graph.ts";
import type { Stitcher } from "../../core/identity/stitcher.ts";
import { getOne } from "../../core/store.ts";
import { groupBy, mapAtMost } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import { Links } from "../identity/link-reader.ts";
import { identify } from "../ingest/normalize-event.ts";
import { decodeRow, eventRow } from "../storage/event-rows.ts";
import type { Profiles } from "./profiles.ts";
import { shown } from "./timeline.ts";

/** Of one identifier's links that its own limit for a type sets aside, at most this many are listed. */
const IGNORED_EXAMPLES = 10;
const PARALLEL_READS = 16;

type Rule = "limit" | "crowd" | "tangle" | "unlink";

interface Link {
  /** The stronger first. */
  identifiers: [Identifier, Identifier];
  by: "event" | "merge";
}

interface Evidence {
  /** The earliest that made the link. Null for a merge, or if that event is gone. */
  event: { id: string; type: string; event: string; time: string } | null;
}

export interface Explanation {
  id: string;
  links: (Link & Evidence)[];
  ignored: (Link & Evidence & { rule: Rule; reason: string })[];
  audiences: AudienceVerdict[];
}

/** Why these identifiers are one person, and why the person is or is not in each audience. */
export async function explain(
  context: Context,
  profiles: Profiles,
  ref: string,
  at?: number,
): Promise<Explanation | undefined> {
  const { store, config, keyOf, coordinator } = context;
  coordinator.checkReady();
  const person = await new IdentityResolver(context).find(ref);
  const observation = person && (await profiles.observe(person, { at }));
  if (!person || !observation) return undefined;

  const links = new Links(store, config.identity, keyOf, { remembers: true });
  const identifiers = [...new Set([...person.own, ...person.shared])].sort(config.identity.compare);
  const around = await mapAtMost(identifiers, PARALLEL_READS, (identifier) =>
    links.around(keyOf(identifier)),
  );
  const judged = await links.ask((stitcher, graph) =>
    identifiers.flatMap((identifier, index) =>
      judgeLinks(context, identifier, around[index] as Neighbourhood, stitcher, graph),
    ),
  );
  const distinct = [
    ...groupBy(judged, ({ identifiers: ends, by }) => JSON.stringify([ends, by])).values(),
  ].map(([first]) => first as Judged);
  const explained = await mapAtMost(distinct, PARALLEL_READS, async (link) => ({
    ...link,
    event: await eventBehind(context, profiles, links, link),
  }));
  return {
    id: person.id,
    links: explained.filter(({ rule }) => rule === undefined),
    ignored: explained.filter((link): link is Explanation["ignored"][number] => link.rule !== undefined),
    audiences: config.definitions.explain(observation.subject),
  };
}

type Judged = Link & { rule?: Rule; reason?: string };

function judgeLinks(
  { config }: Context,
  identifier: Identifier,
  around: Neighbourhood,
  stitcher: Stitcher,
  graph: LinkGraph,
): Judged[] {
  const rules = config.identity;
  const verdictOn = (other: Identifier, by: Link["by"]): Pick<Judged, "rule" | "reason"> => {
    if (around.unlinked.includes(other)) return { rule: "unlink", reason: "An operator has unlinked them." };
    if (by === "merge") return {};
    for (const [hub, spoke] of [
      [identifier, other],
      [other, identifier],
    ] as const) {
      const { name, limit } = rules.typeOf(spoke);
      const rule = graph.limitOn(hub, spoke);
      const reason = `${hub} is linked to more than ${limit} identifiers of the type ${name}`;
      if (rule)
        return { rule, reason: rule === "crowd" ? `${reason}.` : `${reason}, and keeps the earliest.` };
    }
    return rules.typeOf(identifier).kind === rules.typeOf(other).kind && stitcher.isTangled(identifier)
      ? {
          rule: "tangle",
          reason: "It is in a cluster of over 100 identifiers, or one linked to over 10 profiles.",
        }
      : {};
  };
  // This has the graph read each neighbour, which is where a crowd at the other end shows.
  graph.neighbours(identifier);
  const linked = [...groupBy(around.linked, (other) => rules.typeOf(other)).values()].flatMap((group) => {
    const isIgnored = (other: Identifier): boolean =>
      !around.unlinked.includes(other) && graph.limitOn(identifier, other) !== undefined;
    return [
      ...group.filter((other) => !isIgnored(other)),
      ...group.filter(isIgnored).slice(0, IGNORED_EXAMPLES),
    ];
  });
  const judge = (other: Identifier, by: Link["by"]): Judged => ({
    identifiers: [identifier, other].sort(rules.compare) as Link["identifiers"],
    by,
    ...verdictOn(other, by),
  });
  return [
    ...linked.map((other) => judge(other, "event")),
    ...around.merged.map((other) => judge(other, "merge")),
  ];
}

async function eventBehind(
  { store, config, keyOf, clock }: Context,
  profiles: Profiles,
  links: Links,
  { identifiers: [anchor, other], by }: Link,
): Promise<Evidence["event"]> {
  const anchorKey = keyOf(anchor);
  const link = by === "event" ? await links.earliestRow(anchorKey, other) : undefined;
  if (link?.time === undefined || link.time < config.retention.keptFrom(clock())) return null;
  const madeIt = (event: Event): boolean =>
    event.time === link.time && identify(event, config.identity).includes(other);
  const named = decodeRow((await getOne(store, eventRow(anchorKey, link.madeIn))) ?? "[]");
  const stored = named.find(({ event }) => madeIt(event))?.event;
  // A restore gives events new rows, so the one that the link names may not be there.
  const search = { limit: 1, isOldestFirst: true, from: link.time, until: link.time + 1, wanted: madeIt };
  const found = stored ? shown(stored) : (await profiles.eventsAt(anchorKey, search))?.items[0];
  return found ? { id: found.id, type: found.type, event: found.event, time: found.time } : null;
}
