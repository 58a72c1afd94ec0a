import { type Identifier, KINDS } from "./identifier.ts";
import type { LinkGraph } from "./link-graph.ts";

const MAX_CLUSTER_IDENTIFIERS = 100;
const MAX_CLUSTER_PROFILES = 10;

/** The identifiers of one profile. */
export interface Person {
  /** Events anchored on these are the profile's. */
  own: Identifier[];
  /** May overlap `own`: a shared identifier is a profile of its own, which lists it as shared. */
  shared: Identifier[];
}

/**
 * The profile that an identifier belongs to. A profile is named here by its founder, which is any one identifier of
 * the cluster that started it. A cluster is a set of identifiers of one kind that are linked to each other.
 */
interface Placement {
  founder: Identifier;
  /** The profiles that tied for a shared identifier. */
  tied?: Set<Identifier>;
}

/**
 * Applies the identity rules, outwards from one identifier. Where an identifier belongs depends only on its cluster
 * and on stronger kinds, so no read has to walk a whole connected component. Results are cached, so make a new
 * stitcher whenever the graph has grown.
 */
export class Stitcher {
  readonly #graph: LinkGraph;
  readonly #neighbours = new Map<Identifier, Identifier[]>();
  readonly #placements = new Map<Identifier, Placement>();
  readonly #tangled = new Set<Identifier>();

  constructor(graph: LinkGraph) {
    this.#graph = graph;
  }

  personOf(identifier: Identifier): Person {
    const { founder } = this.#place(identifier);
    const person: Person = { own: [], shared: [] };
    const visited = new Set([founder]);
    for (const member of visited) {
      const placement = this.#place(member);
      const isOwn = placement.founder === founder;
      if (isOwn) person.own.push(member);
      if (placement.tied && (isOwn || placement.tied.has(founder))) person.shared.push(member);
      if (!isOwn && !placement.tied?.has(founder)) continue;
      for (const neighbour of this.#linked(member, (difference) => difference >= 0)) visited.add(neighbour);
    }
    return person;
  }

  isTangled(identifier: Identifier): boolean {
    this.#place(identifier);
    return this.#tangled.has(identifier);
  }

  #place(identifier: Identifier): Placement {
    if (!this.#placements.has(identifier)) this.#placeCluster(this.#clusterOf(identifier), identifier);
    return this.#placements.get(identifier) as Placement;
  }

  #clusterOf(identifier: Identifier): Set<Identifier> {
    const cluster = new Set([identifier]);
    for (const member of cluster) {
      if (cluster.size > MAX_CLUSTER_IDENTIFIERS || this.#tangled.has(member)) {
        return this.#untangle(cluster, identifier);
      }
      for (const peer of this.#peers(member)) cluster.add(peer);
    }
    if (cluster.size === 1) return cluster;
    const profiles = new Set([...cluster].flatMap((member) => this.#strongerProfiles(member)));
    return profiles.size > MAX_CLUSTER_PROFILES ? this.#untangle(cluster, identifier) : cluster;
  }

  #untangle(cluster: Set<Identifier>, identifier: Identifier): Set<Identifier> {
    for (const member of cluster) this.#tangled.add(member);
    // In a tangle, links between peers stop counting, but an operator's merges still hold.
    const part = new Set([identifier]);
    for (const member of part) {
      this.#tangled.add(member);
      for (const peer of this.#holding(member)) part.add(peer);
    }
    return part;
  }

  /**
   * The identifier's peers, which are its neighbours of the same kind, without those whose links a tangle cancels.
   */
  #holding(identifier: Identifier): Identifier[] {
    const peers = this.#peers(identifier);
    return this.#tangled.has(identifier)
      ? peers.filter((peer) => this.#graph.mergedWith(identifier).includes(peer))
      : peers;
  }

  /**
   * Gives each member of the cluster to the nearest stronger profile, by a breadth-first search from those profiles.
   */
  #placeCluster(cluster: Set<Identifier>, founder: Identifier): void {
    let nearest = new Map<Identifier, Set<Identifier>>();
    for (const member of cluster) {
      const profiles = this.#strongerProfiles(member);
      if (profiles.length > 0) nearest.set(member, new Set(profiles));
    }
    if (nearest.size === 0) nearest.set(founder, new Set([founder]));

    while (nearest.size > 0) {
      for (const [member, profiles] of nearest) {
        const [only = member] = profiles;
        this.#placements.set(
          member,
          profiles.size === 1 ? { founder: only } : { founder: member, tied: profiles },
        );
      }
      if (cluster.size === 1) return;
      const next = new Map<Identifier, Set<Identifier>>();
      for (const [member, profiles] of nearest) {
        for (const peer of this.#holding(member)) {
          if (!cluster.has(peer) || this.#placements.has(peer)) continue;
          next.set(peer, new Set([...(next.get(peer) ?? []), ...profiles]));
        }
      }
      nearest = next;
    }
  }

  #strongerProfiles(identifier: Identifier): Identifier[] {
    return this.#linked(identifier, (difference) => difference < 0).map(
      (other) => this.#place(other).founder,
    );
  }

  #peers(identifier: Identifier): Identifier[] {
    return this.#linked(identifier, (difference) => difference === 0);
  }

  /** `wanted` is given a positive number for a neighbour of a weaker kind. */
  #linked(identifier: Identifier, wanted: (kindDifference: number) => boolean): Identifier[] {
    const neighbours = this.#neighbours.get(identifier) ?? this.#graph.neighbours(identifier);
    this.#neighbours.set(identifier, neighbours);
    const kind = this.#kindOf(identifier);
    return neighbours.filter((neighbour) => wanted(this.#kindOf(neighbour) - kind));
  }

  #kindOf(identifier: Identifier): number {
    return KINDS.indexOf(this.#graph.rules.typeOf(identifier).kind);
  }
}
