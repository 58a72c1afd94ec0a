import type { AudienceVerdict } from "../../core/config/definitions.ts";
import { groupBy, mapAtMost } from "../../core/groups.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { LinkGraph, Neighbourhood } from "../../core/identity/link-graph.ts";
import type { Stitcher } from "../../core/identity/stitcher.ts";
import { getOne, scanOne } from "../../core/store.ts";
import { isoTime } from "../../core/timestamp.ts";
import { identify } from "../admit.ts";
import type { Context } from "../context.ts";
import { Links } from "../links.ts";
import { decodeRow, queueRow } from "../queue-rows.ts";
import { People } from "../read/people.ts";
import type { Profiles } from "../read/profiles.ts";

/** Of one identifier's links that a crowd at it sets aside, only this many are listed. */
const CROWD_EXAMPLES = 10;
const SEARCHED_ROWS = 256;
const PARALLEL_READS = 16;

type Rule = "crowd" | "tangle" | "unlink";

interface Link {
  /** The stronger first. */
  identifiers: [Identifier, Identifier];
  by: "event" | "merge";
}

interface Evidence {
  /** Null for a merge, or if the event has expired. */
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
  const { store, config, keyOf, fleet } = context;
  fleet.checkReady();
  const person = await new People(context).find(ref);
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
  const shown = await mapAtMost(distinct, PARALLEL_READS, async (link) => ({
    ...link,
    event: await eventBehind(context, link),
  }));
  return {
    id: person.id,
    links: shown.filter(({ rule }) => rule === undefined),
    ignored: shown.filter((link): link is Explanation["ignored"][number] => link.rule !== undefined),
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
      if (graph.isCrowdFor(hub, spoke))
        return {
          rule: "crowd",
          reason: `${hub} is linked to more than ${limit} identifiers of the type ${name}.`,
        };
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
  const linked = [...groupBy(around.linked, (other) => rules.typeOf(other)).values()].flatMap((group) =>
    graph.isCrowdFor(identifier, group[0] as Identifier) ? group.slice(0, CROWD_EXAMPLES) : group,
  );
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

/** The link names a row that made it. That may have been moved or have expired, so the oldest are tried next. */
async function eventBehind(
  { store, config, keyOf, clock }: Context,
  { identifiers: [anchor, other], by }: Link,
): Promise<Evidence["event"]> {
  if (by === "merge") return null;
  const partition = keyOf(anchor);
  const keptFrom = config.retention.keptFrom(clock());
  const eventIn = (rows: string[]): Evidence["event"] => {
    for (const { event: stored } of rows.flatMap(decodeRow)) {
      const { id, type, event, time } = stored;
      if (time >= keptFrom && identify(stored, config.identity).includes(other))
        return { id, type, event, time: isoTime(time) };
    }
    return null;
  };
  const stamp = await getOne(store, { table: "links", partition, key: other });
  const named = stamp && (await getOne(store, queueRow(partition, stamp)));
  return (
    eventIn(named ? [named] : []) ??
    eventIn(
      (await scanOne(store, { table: "events", partition, limit: SEARCHED_ROWS })).map(({ value }) => value),
    )
  );
}
