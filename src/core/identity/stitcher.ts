import type { Identifier } from "./identifier.ts";
import type { LinkGraph, Vertex } from "./link-graph.ts";

const MAX_CLUSTER_IDENTIFIERS = 100;
const MAX_CLUSTER_PROFILES = 10;

/** The identifiers of one profile. */
export interface Person {
  /** Events anchored on these are the profile's. */
  own: Identifier[];
  /** May overlap `own`: a shared identifier is a profile of its own, which lists it as shared. */
  shared: Identifier[];
  /** Those of `own` that are in a tangle. */
  tangled: Identifier[];
}

/**
 * The profile that an identifier belongs to. A profile is named here by its founder, which is any one identifier of
 * the cluster that started it. A cluster is a set of identifiers of one kind that are linked to each other.
 */
interface Placement {
  founder: Vertex;
  /** The profiles that tied for a shared identifier. */
  tied: Set<Vertex> | undefined;
}

/** What the stitcher has found out about one identifier. */
interface Findings {
  /** The neighbours whose links count. */
  neighbours: Vertex[];
  /** Those of them that are of the same kind. */
  peers: Vertex[];
  placement: Placement | undefined;
}

/**
 * Applies the identity rules, outwards from one identifier. Where an identifier belongs depends only on its cluster
 * and on stronger kinds, so no read has to walk a whole connected component. Results are cached, so make a new
 * stitcher whenever the graph has grown.
 */
export class Stitcher {
  readonly #graph: LinkGraph;
  readonly #findings = new Map<Vertex, Findings>();
  readonly #tangled = new Set<Vertex>();

  constructor(graph: LinkGraph) {
    this.#graph = graph;
  }

  personOf(identifier: Identifier): Person {
    const { founder } = this.#place(this.#graph.vertexOf(identifier));
    const person: Person = { own: [], shared: [], tangled: [] };
    const visited = new Set<Vertex>().add(founder);
    for (const member of visited) {
      const placement = this.#place(member);
      const isOwn = placement.founder === founder;
      if (!isOwn && !placement.tied?.has(founder)) continue;
      if (isOwn) person.own.push(member.identifier);
      if (isOwn && this.#tangled.has(member)) person.tangled.push(member.identifier);
      if (placement.tied) person.shared.push(member.identifier);
      for (const neighbour of this.#about(member).neighbours)
        if (neighbour.kind >= member.kind) visited.add(neighbour);
    }
    return person;
  }

  isTangled(identifier: Identifier): boolean {
    const vertex = this.#graph.vertexOf(identifier);
    this.#place(vertex);
    return this.#tangled.has(vertex);
  }

  #place(vertex: Vertex): Placement {
    const findings = this.#about(vertex);
    if (findings.placement) return findings.placement;
    // Nearly every identifier is a cluster by itself, which needs no search.
    if (findings.peers.length === 0)
      findings.placement = placementAmong(this.#strongerProfiles(vertex), vertex);
    else this.#placeCluster(this.#clusterOf(vertex), vertex);
    return findings.placement as Placement;
  }

  #clusterOf(vertex: Vertex): Set<Vertex> {
    const cluster = new Set([vertex]);
    for (const member of cluster) {
      if (cluster.size > MAX_CLUSTER_IDENTIFIERS || this.#tangled.has(member))
        return this.#untangle(cluster, vertex);
      for (const peer of this.#about(member).peers) cluster.add(peer);
    }
    const profiles = new Set<Vertex>();
    for (const member of cluster) for (const profile of this.#strongerProfiles(member)) profiles.add(profile);
    return profiles.size > MAX_CLUSTER_PROFILES ? this.#untangle(cluster, vertex) : cluster;
  }

  #untangle(cluster: Set<Vertex>, vertex: Vertex): Set<Vertex> {
    for (const member of cluster) this.#tangled.add(member);
    // In a tangle, links between peers stop counting, but an operator's merges still hold.
    const part = new Set([vertex]);
    for (const member of part) {
      this.#tangled.add(member);
      for (const peer of this.#holding(member)) part.add(peer);
    }
    return part;
  }

  /** The identifier's peers, without those whose links a tangle cancels. */
  #holding(vertex: Vertex): Vertex[] {
    const { peers } = this.#about(vertex);
    return this.#tangled.has(vertex) ? peers.filter((peer) => vertex.merged?.has(peer)) : peers;
  }

  /**
   * Gives each member of the cluster to the nearest stronger profile, by a breadth-first search from those profiles.
   */
  #placeCluster(cluster: Set<Vertex>, founder: Vertex): void {
    let nearest = new Map<Vertex, Vertex[]>();
    for (const member of cluster) {
      const profiles = this.#strongerProfiles(member);
      if (profiles.length > 0) nearest.set(member, profiles);
    }
    if (nearest.size === 0) nearest.set(founder, [founder]);

    while (nearest.size > 0) {
      for (const [member, profiles] of nearest)
        this.#about(member).placement = placementAmong(profiles, member);
      const next = new Map<Vertex, Vertex[]>();
      for (const [member, profiles] of nearest) {
        for (const peer of this.#holding(member)) {
          if (!cluster.has(peer) || this.#about(peer).placement) continue;
          const others = next.get(peer);
          next.set(peer, others ? [...new Set([...others, ...profiles])] : profiles);
        }
      }
      nearest = next;
    }
  }

  /** A profile is listed once for each link to it. */
  #strongerProfiles(vertex: Vertex): Vertex[] {
    const profiles: Vertex[] = [];
    for (const neighbour of this.#about(vertex).neighbours)
      if (neighbour.kind < vertex.kind) profiles.push(this.#place(neighbour).founder);
    return profiles;
  }

  #about(vertex: Vertex): Findings {
    let findings = this.#findings.get(vertex);
    if (!findings) {
      const neighbours = this.#graph.neighboursOf(vertex);
      const peers = neighbours.filter(({ kind }) => kind === vertex.kind);
      findings = { neighbours, peers, placement: undefined };
      this.#findings.set(vertex, findings);
    }
    return findings;
  }
}

/** An identifier joins the one profile that is nearest to it. If there is none, or a tie, it founds its own. */
function placementAmong(nearest: Vertex[], vertex: Vertex): Placement {
  const founder = nearest[0] ?? vertex;
  return nearest.every((profile) => profile === founder)
    ? { founder, tied: undefined }
    : { founder: vertex, tied: new Set(nearest) };
}
