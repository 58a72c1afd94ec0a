import { groupBy } from "../../util/groups.ts";
import { type Identifier, KINDS } from "./identifier.ts";
import type { IdentifierType, IdentityRules } from "./rules.ts";

/** What is stored at one identifier. */
export interface Neighbourhood {
  /**
   * The identifiers that events have linked to this one. For each type, the list has either all of them, or more than
   * the type's limit even without those in `unlinked`. Identifiers of a weaker kind are the earliest linked, in
   * order.
   */
  linked: Identifier[];
  /** The identifiers that an operator has merged with this one. */
  merged: Identifier[];
  unlinked: Identifier[];
}

/** An identifier in the graph. Vertices point at each other, so following a link takes no lookup by text. */
export class Vertex {
  readonly identifier: Identifier;
  readonly type: IdentifierType;
  /** The index of its kind in `KINDS`, so a weaker kind has a higher number. */
  readonly kind: number;
  /** Whether the identifier's own rows have been read. Until then, it has only the links that other rows showed. */
  isRead = false;
  /** Within each type, these are in the order of `Neighbourhood.linked`. */
  linked = new Set<Vertex>();
  merged: Set<Vertex> | undefined;
  unlinked: Set<Vertex> | undefined;
  /**
   * For each type that is over its limit here, the neighbours whose links still count. It is worked out when it is
   * needed, and any change to `linked` clears it.
   */
  overLimit: Map<IdentifierType, Set<Vertex>> | undefined;

  constructor(identifier: Identifier, type: IdentifierType) {
    this.identifier = identifier;
    this.type = type;
    this.kind = KINDS.indexOf(type.kind);
  }
}

/**
 * The part of the link graph that has been read so far. A question about an identifier that has not been read adds it
 * to `wanted`. The caller reads those and asks again, until nothing is wanted and the answer is final.
 */
export class LinkGraph {
  readonly wanted = new Set<Vertex>();
  readonly #rules: IdentityRules;
  readonly #vertices = new Map<Identifier, Vertex>();

  constructor(rules: IdentityRules) {
    this.#rules = rules;
  }

  get size(): number {
    return this.#vertices.size;
  }

  vertexOf(identifier: Identifier): Vertex {
    let vertex = this.#vertices.get(identifier);
    if (!vertex) {
      vertex = new Vertex(identifier, this.#rules.typeOf(identifier));
      this.#vertices.set(identifier, vertex);
    }
    return vertex;
  }

  /** Each link is recorded in both directions, since it may have been written between the reads of its two ends. */
  add(vertex: Vertex, { linked, merged, unlinked }: Neighbourhood): void {
    vertex.isRead = true;
    this.wanted.delete(vertex);
    for (const other of merged) this.merge(vertex.identifier, other);
    for (const other of unlinked) this.unlink(vertex.identifier, other);
    // The identifier's own rows give its links in order. A link that only the other end knows of is newer than this
    // read, so it goes last.
    const knownElsewhere = vertex.linked;
    vertex.linked = new Set();
    for (const other of linked) link(vertex, this.vertexOf(other));
    for (const other of knownElsewhere) link(vertex, other);
  }

  merge(a: Identifier, b: Identifier): void {
    for (const [vertex, other] of this.#bothWays(a, b))
      vertex.merged = (vertex.merged ?? new Set()).add(other);
  }

  unlink(a: Identifier, b: Identifier): void {
    for (const [vertex, other] of this.#bothWays(a, b)) {
      vertex.unlinked = (vertex.unlinked ?? new Set()).add(other);
      vertex.linked.delete(other);
      vertex.overLimit = undefined;
    }
  }

  /** The neighbours whose links count, which means that no limit at either end excludes them. */
  neighbours(identifier: Identifier): Identifier[] {
    return this.neighboursOf(this.vertexOf(identifier)).map((neighbour) => neighbour.identifier);
  }

  neighboursOf(vertex: Vertex): Vertex[] {
    if (!this.#require(vertex)) return [];
    const counting: Vertex[] = [];
    for (const other of vertex.linked)
      if (this.#accepts(vertex, other) && this.#require(other) && this.#accepts(other, vertex))
        counting.push(other);
    if (!vertex.merged) return counting;
    const merged = [...vertex.merged].filter((other) => this.#require(other) && !vertex.unlinked?.has(other));
    return [...new Set([...counting, ...merged])];
  }

  /**
   * Why an identifier ignores its link to a neighbour, or undefined if it does not. It does so when it has too many
   * neighbours of that type. If the type is of a weaker kind, only the links past the limit are ignored (`limit`).
   * Otherwise all links to that type are ignored (`crowd`).
   */
  limitOn(identifier: Identifier, neighbour: Identifier): "limit" | "crowd" | undefined {
    const vertex = this.vertexOf(identifier);
    const other = this.vertexOf(neighbour);
    if (this.#accepts(vertex, other)) return undefined;
    return other.kind > vertex.kind ? "limit" : "crowd";
  }

  /** Whether the identifier has too many neighbours of some type that is not weaker than its own. */
  isCrowd(identifier: Identifier): boolean {
    const vertex = this.vertexOf(identifier);
    if (!this.#require(vertex)) return false;
    return [...vertex.linked].some((other) => this.limitOn(identifier, other.identifier) === "crowd");
  }

  #accepts(vertex: Vertex, other: Vertex): boolean {
    if (vertex.linked.size <= other.type.limit) return true;
    vertex.overLimit ??= typesOverLimit(vertex);
    return vertex.overLimit.get(other.type)?.has(other) ?? true;
  }

  #require(vertex: Vertex): boolean {
    if (!vertex.isRead) this.wanted.add(vertex);
    return vertex.isRead;
  }

  #bothWays(a: Identifier, b: Identifier): [Vertex, Vertex][] {
    return [
      [this.vertexOf(a), this.vertexOf(b)],
      [this.vertexOf(b), this.vertexOf(a)],
    ];
  }
}

function link(a: Vertex, b: Vertex): void {
  if (a.unlinked?.has(b)) return;
  a.linked.add(b);
  b.linked.add(a);
  a.overLimit = undefined;
  b.overLimit = undefined;
}

function typesOverLimit(vertex: Vertex): Map<IdentifierType, Set<Vertex>> {
  const overLimit = new Map<IdentifierType, Set<Vertex>>();
  for (const [type, group] of groupBy(vertex.linked, (other) => other.type)) {
    const isWeaker = KINDS.indexOf(type.kind) > vertex.kind;
    if (group.length > type.limit) overLimit.set(type, new Set(isWeaker ? group.slice(0, type.limit) : []));
  }
  return overLimit;
}
