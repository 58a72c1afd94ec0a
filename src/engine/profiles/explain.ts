import type { AudienceVerdict } from "../../core/config/definitions.ts";
import type { Event } from "../../core/event.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { LinkGraph, Neighbourhood } from "../../core/identity/link-graph.ts";
import type { Stitcher } from "../../core/identity/stitcher.ts";
import { groupBy, mapAtMost } from "../../util/groups.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { identify } from "../identity/identify.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import { IdentityResolver } from "../identity/identity-resolver.ts";
import { LinkReader } from "../identity/link-reader.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { Profiles } from "./profiles.ts";
import { shown } from "./timeline.ts";

/** An identifier's limit for a type can set aside any number of links. At most this many of them are listed. */
const IGNORED_EXAMPLES = 10;
const PARALLEL_READS = 16;

type Rule = "limit" | "crowd" | "tangle" | "unlink";

interface Link {
  /** The stronger identifier comes first. */
  identifiers: [Identifier, Identifier];
  by: "event" | "merge";
}

interface Evidence {
  /** The earliest event that made the link. Null for a merge, or if that event is gone. */
  event: { id: string; type: string; event: string; time: string } | null;
}

export interface Explanation {
  id: string;
  links: (Link & Evidence)[];
  ignored: (Link & Evidence & { rule: Rule; reason: string })[];
  audiences: AudienceVerdict[];
}

export interface ExplainParts extends IdentityParts {
  events: EventTable;
  clock: Clock;
  coordinator: Coordinator;
}

/** Why these identifiers are one person, and why the person is or is not in each audience. */
export async function explain(
  parts: ExplainParts,
  profiles: Profiles,
  ref: string,
  at?: number,
): Promise<Explanation | undefined> {
  const { config, keyOf, coordinator } = parts;
  coordinator.checkReady();
  const person = await new IdentityResolver(parts).find(ref);
  const snapshot = person && (await profiles.observe(person, { at }));
  if (!person || !snapshot) return undefined;

  const links = new LinkReader(parts.links, config.identity, keyOf, { remembers: true });
  const identifiers = [...new Set([...person.own, ...person.shared])].sort(config.identity.compare);
  const around = await mapAtMost(identifiers, PARALLEL_READS, (identifier) =>
    links.around(keyOf(identifier)),
  );
  const judged = await links.ask((stitcher, graph) =>
    identifiers.flatMap((identifier, index) =>
      judgeLinks(parts, identifier, around[index] as Neighbourhood, stitcher, graph),
    ),
  );
  const distinct = [
    ...groupBy(judged, ({ identifiers: ends, by }) => JSON.stringify([ends, by])).values(),
  ].map(([first]) => first as Judged);
  const explained = await mapAtMost(distinct, PARALLEL_READS, async (link) => ({
    ...link,
    event: await eventBehind(parts, profiles, links, link),
  }));
  return {
    id: person.id,
    links: explained.filter(({ rule }) => rule === undefined),
    ignored: explained.filter((link): link is Explanation["ignored"][number] => link.rule !== undefined),
    audiences: config.definitions.explain(snapshot.subject),
  };
}

type Judged = Link & { rule?: Rule; reason?: string };

function judgeLinks(
  { config }: IdentityParts,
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
  // This makes the graph read each neighbour's links, which shows whether the neighbour is a crowd.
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
  { events, config, keyOf, clock }: ExplainParts,
  profiles: Profiles,
  links: LinkReader,
  { identifiers: [anchor, other], by }: Link,
): Promise<Evidence["event"]> {
  const anchorKey = keyOf(anchor);
  const link = by === "event" ? await links.earliestRow(anchorKey, other) : undefined;
  if (link?.time === undefined || link.time < config.retention.keptFrom(clock())) return null;
  const madeIt = (event: Event): boolean =>
    event.time === link.time && identify(event, config.identity).includes(other);
  const [named] = await events.rowsAt([{ anchorKey, sequenceId: link.madeIn }]);
  const stored = named?.events().find(({ event }) => madeIt(event))?.event;
  // A restore gives events new rows, so the one that the link names may not be there.
  const search = { limit: 1, isOldestFirst: true, from: link.time, until: link.time + 1, wanted: madeIt };
  const found = stored ? shown(stored) : (await profiles.eventsAt(anchorKey, search))?.items[0];
  return found ? { id: found.id, type: found.type, event: found.event, time: found.time } : null;
}
