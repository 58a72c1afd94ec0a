import type { Statement } from "../../core/consent/statements.ts";
import { type Identifier, type KeyOf, typeNameOf } from "../../core/identity/identifier.ts";
import { LinkGraph, type Neighbourhood, type Vertex } from "../../core/identity/link-graph.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import { Stitcher } from "../../core/identity/stitcher.ts";
import { mapAtMost } from "../../util/groups.ts";
import type { LinkTable, Side } from "../storage/link-table.ts";
import { isLink, type LinkRow } from "../storage/links.ts";

const FIRST_PAGE_ROWS = 64;

const PARALLEL_SCANS = 32;
/** How many identifiers a question reads or stitches before it lets the event loop take a turn. */
const IDENTIFIERS_PER_TURN = 128;

export interface Surroundings extends Neighbourhood {
  /** The key's own identifier, even if it is now ignored. Undefined if no event has carried it. */
  name: Identifier | undefined;
  /** The rows that `linked` comes from. An outgoing link may have several, the earliest first. */
  rows: LinkRow[];
  statements: Statement[];
}

interface AskOptions {
  about?: [Identifier, Neighbourhood];
  keyOf?: KeyOf;
  onRead?: (identifier: Identifier, around: Surroundings) => void;
  /** It changes what is read before the graph gets it, to ask how things stood earlier. */
  amend?: (identifier: Identifier, around: Surroundings) => Promise<Neighbourhood>;
}

/** Reads as much of the link graph as a question about identity needs. */
export class LinkReader {
  readonly #links: LinkTable;
  readonly #rules: IdentityRules;
  readonly #keyOf: KeyOf;
  readonly #remembered: Map<string, Promise<Surroundings>> | undefined;

  constructor(links: LinkTable, rules: IdentityRules, keyOf: KeyOf, { remembers = false } = {}) {
    this.#remembered = remembers ? new Map() : undefined;
    this.#links = links;
    this.#rules = rules;
    this.#keyOf = keyOf;
  }

  /**
   * Puts a question to a graph that starts empty, reads the identifiers that the question wanted, and asks again until
   * it wants no more. That takes one trip to the store for each level of links. `about` is a level already read.
   */
  async ask<Answer>(
    question: (stitcher: Stitcher, graph: LinkGraph) => Answer,
    { about, keyOf = this.#keyOf, onRead, amend }: AskOptions = {},
  ): Promise<Answer> {
    const graph = new LinkGraph(this.#rules);
    if (about) {
      const vertex = graph.vertexOf(about[0]);
      graph.add(vertex, about[1]);
      graph.neighboursOf(vertex);
    }
    const read = ({ identifier }: Vertex): Promise<Surroundings> => this.around(keyOf(identifier));
    let workSinceYield = 0;
    for (;;) {
      const wanted = [...graph.wanted];
      for (let start = 0; start < wanted.length; start += IDENTIFIERS_PER_TURN) {
        // The embedded store answers without leaving the thread, so a large profile would keep other requests waiting.
        if (workSinceYield >= IDENTIFIERS_PER_TURN) {
          await new Promise(setImmediate);
          workSinceYield = 0;
        }
        const group = wanted.slice(start, start + IDENTIFIERS_PER_TURN);
        const found = await mapAtMost(group, PARALLEL_SCANS, read);
        for (const [index, vertex] of group.entries()) {
          const around = found[index] as Surroundings;
          graph.add(vertex, amend ? await amend(vertex.identifier, around) : around);
          onRead?.(vertex.identifier, around);
        }
        workSinceYield += group.length;
      }
      const answer = question(new Stitcher(graph), graph);
      if (graph.wanted.size === 0) return answer;
      workSinceYield += graph.size;
    }
  }

  around(key: string): Promise<Surroundings> {
    const around = this.#remembered?.get(key) ?? this.#read(key);
    this.#remembered?.set(key, around);
    return around;
  }

  /** The row that holds the time of a link from this anchor. */
  async earliestRow(anchorKey: string, other: Identifier): Promise<LinkRow | undefined> {
    const isIt = (row: LinkRow): boolean => row.kind === "outgoing" && row.other === other;
    const near = (await this.around(anchorKey)).rows.find(isIt);
    if (near) return near;
    // The link is far past the anchor's limit.
    const side: Side = { key: anchorKey, type: typeNameOf(other), direction: "outgoing" };
    for await (const page of this.#links.sidePages(side)) {
      const far = page.find(isIt);
      if (far) return far;
    }
    return undefined;
  }

  /** Everything that a reader which `remembers` has read, by key. Reads that failed are left out. */
  async remembered(): Promise<[key: string, around: Surroundings][]> {
    const reads = [...(this.#remembered ?? [])].map(
      async ([key, around]): Promise<[string, Surroundings]> => [key, await around],
    );
    return (await Promise.allSettled(reads)).flatMap((read) =>
      read.status === "fulfilled" ? [read.value] : [],
    );
  }

  async #read(key: string): Promise<Surroundings> {
    const { statements, name, rows } = await this.#links.readSmall(key, FIRST_PAGE_ROWS);
    const found = rows ?? (await this.#readLarge(key, name));
    const around: Surroundings = { name, linked: [], merged: [], unlinked: [], rows: [], statements };
    for (const row of found) {
      if (!this.#rules.counts(row.other)) continue;
      if (isLink(row)) around.rows.push(row);
      else around[row.kind === "merge" ? "merged" : "unlinked"].push(row.other);
    }
    const linked = around.rows.map(({ other }) => other);
    around.linked = linked.length > 1 ? [...new Set(linked)] : linked;
    return around;
  }

  /** It stops reading each type just past its limit, so a crowd of millions costs no more than one of eleven. */
  async #readLarge(key: string, name: Identifier | undefined): Promise<LinkRow[]> {
    const corrections = await this.#links.corrections(key);
    const { types } = this.#rules;
    const ownRank = name === undefined ? undefined : types.indexOf(this.#rules.typeOf(name));
    const sides = types.flatMap((type, rank) => {
      // One link more than the limit shows that the limit is passed. Each unlink can cancel a link, and so can the
      // extra one that `Corrections.foresee` tries out.
      const enough = type.limit + corrections.length + 2;
      // An event is anchored on its strongest identifier, so links come in from stronger types and go out to weaker.
      return (["incoming", "outgoing"] as const)
        .filter((direction) =>
          direction === "incoming" ? rank <= (ownRank ?? rank) : rank >= (ownRank ?? rank),
        )
        .map((direction) => this.#firstLinks({ key, type: type.name, direction }, enough));
    });
    return corrections.concat(...(await Promise.all(sides)));
  }

  async #firstLinks(side: Side, enough: number): Promise<LinkRow[]> {
    const rows: LinkRow[] = [];
    const others = new Set<Identifier>();
    for await (const page of this.#links.sidePages(side, enough)) {
      for (const row of page) {
        rows.push(row);
        if (this.#rules.counts(row.other) && others.add(row.other).size === enough) return rows;
      }
    }
    return rows;
  }
}
