import { type Identifier, typeNameOf } from "../../core/identity/identifier.ts";
import { groupsOf } from "../../util/groups.ts";
import { isLink } from "../storage/links.ts";
import type { IdentityParts } from "./identity-resolver.ts";
import { LinkReader } from "./link-reader.ts";

const MAX_EXAMPLES = 100;
const IDENTIFIERS_PER_QUESTION = 50;

interface Tally<Example> {
  count: number;
  examples: Example[];
}

export interface IdentityHealth {
  identifiers: number;
  /** Identifiers that are past a type's limit. Where the type is of a weaker kind, the earliest links still stand. */
  crowds: Tally<{ identifier: Identifier; type: string; links: number }>;
  /** Counts the identifiers that are in a tangle. */
  tangled: Tally<Identifier>;
}

interface Linked {
  identifier: Identifier;
  linksByType: Map<string, number>;
}

/** Counts crowds and tangles. Nothing records them as they form, so this reads every link. */
export async function identityHealth(parts: IdentityParts, signal?: AbortSignal): Promise<IdentityHealth> {
  const rules = parts.config.identity;
  const links = new LinkReader(parts.links, rules, parts.keyOf);
  const health: IdentityHealth = {
    identifiers: 0,
    crowds: { count: 0, examples: [] },
    tangled: { count: 0, examples: [] },
  };

  for await (const page of linkedIdentifiers(parts)) {
    if (signal?.aborted) break;
    health.identifiers += page.length;
    const clustered = new Set<Identifier>();
    for (const { identifier, linksByType } of page) {
      for (const { name, kind, limit } of rules.types) {
        const count = linksByType.get(name) ?? 0;
        if (count > limit) note(health.crowds, { identifier, type: name, links: count });
        else if (count > 0 && kind === rules.typeOf(identifier).kind) clustered.add(identifier);
      }
    }
    for (const group of groupsOf([...clustered], IDENTIFIERS_PER_QUESTION)) {
      const tangled = await links.ask((stitcher) =>
        group.filter((identifier) => stitcher.isTangled(identifier)),
      );
      for (const identifier of tangled) note(health.tangled, identifier);
    }
  }
  return health;
}

function note<Example>(tally: Tally<Example>, example: Example): void {
  if (++tally.count <= MAX_EXAMPLES) tally.examples.push(example);
}

async function* linkedIdentifiers({ links, config }: IdentityParts): AsyncGenerator<Linked[]> {
  const counts = ({ identifier }: Linked): boolean => config.identity.counts(identifier);
  let found: Linked[] = [];
  // The other ends that have been counted already, or that are unlinked. Corrections come before links in the walk.
  const passedOver = new Set<Identifier>();
  for await (const rows of links.walk()) {
    for (const { name, link } of rows) {
      if (!link) {
        found.push({ identifier: name, linksByType: new Map() });
        passedOver.clear();
        continue;
      }

      if (link.kind === "merge" || passedOver.has(link.other)) continue;
      passedOver.add(link.other);
      const [linksByType, type] = [found.at(-1)?.linksByType, typeNameOf(link.other)];
      if (isLink(link) && config.identity.counts(link.other))
        linksByType?.set(type, (linksByType.get(type) ?? 0) + 1);
    }
    // The last one's links may go on in the next page.
    yield found.slice(0, -1).filter(counts);
    found = found.slice(-1);
  }
  yield found.filter(counts);
}
