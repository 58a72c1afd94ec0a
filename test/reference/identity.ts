import type { IdentifiedEvent } from "./events.ts";
import { type IdentifierType, identifierNamed } from "./identifiers.ts";
import { compareText } from "./values.ts";

const KINDS = ["account", "contact", "device"];
const MAX_CLUSTER_SIZE = 100;
const MAX_LINKED_PROFILES = 10;

/** The identifiers of one profile, each as `type:value`. A shared one is also its own profile's `own`. */
export interface Person {
  own: string[];
  shared: string[];
}

/** Every identifier, with those it is linked to. Each link is held at both ends. */
type Links = Map<string, Set<string>>;
/** In a tangle, only merges lead from one member to another. */
type Ways = Record<"inside" | "all", Links>;

export type Corrections = Record<"merge" | "unlink", string[][]>;
type Owners = Map<string, Person>;

/** Gives each identifier's profile, whether or not that has events. */
export function resolveIdentity(
  copies: IdentifiedEvent[],
  types: IdentifierType[],
  corrections: Corrections,
): Owners {
  const links = linksOf(copies);
  for (const [a, b] of [...corrections.unlink, ...ignoredByLimits(copies, types, corrections)])
    cut(links, a, b);
  const merges: Links = new Map();
  for (const [a, b] of corrections.merge) for (const each of [links, merges]) join(each, a, b);
  for (const [a, b] of corrections.unlink) for (const each of [links, merges]) cut(each, a, b);
  const owners: Owners = new Map();
  for (const kind of KINDS) {
    const typeNames = types.filter((type) => type.kind === kind).map((type) => type.name);
    const names = [...links.keys()].filter((name) => typeNames.includes(identifierNamed(name).type));
    const earlier = new Map(owners);
    for (const cluster of clustersOf(names, links)) {
      const linked = linkedPeople(cluster, links, earlier);
      const isTangle = cluster.length > MAX_CLUSTER_SIZE || linked.length > MAX_LINKED_PROFILES;
      const inside = isTangle ? merges : links;
      for (const part of clustersOf(cluster, inside)) place(part, { inside, all: links }, earlier, owners);
    }
  }
  return owners;
}

function linksOf(copies: IdentifiedEvent[]): Links {
  const links: Links = new Map();
  for (const { anchor, others } of copies) {
    for (const name of [anchor, ...others]) if (!links.has(name)) links.set(name, new Set());
    for (const other of others) {
      links.get(anchor)?.add(other);
      links.get(other)?.add(anchor);
    }
  }
  return links;
}

/** All are found before any is ignored. */
function linksPastLimits(links: Links, copies: IdentifiedEvent[], types: IdentifierType[]): string[][] {
  const strengthOf = (typeName: string) => -KINDS.indexOf(types.find(({ name }) => name === typeName).kind);
  const timeOf = (anchor: string, other: string) =>
    Math.min(
      ...copies
        .filter((copy) => copy.anchor === anchor && copy.others.includes(other))
        .map(({ time }) => time),
    );
  const ignored: string[][] = [];
  for (const [name, linked] of links) {
    for (const type of types) {
      const others = [...linked].filter((other) => identifierNamed(other).type === type.name);
      if (others.length <= type.limit) continue;
      const isWeaker = strengthOf(type.name) < strengthOf(identifierNamed(name).type);
      const inOrder = others
        .map((other) => ({ other, time: timeOf(name, other) }))
        .sort((a, b) => a.time - b.time || compareText(a.other, b.other));
      for (const { other } of inOrder.slice(isWeaker ? type.limit : 0)) ignored.push([name, other]);
    }
  }
  return ignored;
}

/** The links that limits set aside, each as the identifier with too many and its neighbour. */
export function ignoredByLimits(
  copies: IdentifiedEvent[],
  types: IdentifierType[],
  corrections: Corrections,
): string[][] {
  const links = linksOf(copies);
  for (const [a, b] of corrections.unlink) cut(links, a, b);
  return linksPastLimits(links, copies, types);
}

function join(links: Links, a: string, b: string): void {
  links.set(a, (links.get(a) ?? new Set()).add(b));
  links.set(b, (links.get(b) ?? new Set()).add(a));
}

function cut(links: Links, a: string, b: string): void {
  links.get(a)?.delete(b);
  links.get(b)?.delete(a);
}

function neighbours(names: string[], links: Links): string[] {
  return names.flatMap((name) => [...(links.get(name) ?? [])]);
}

/** The identifiers 0, 1, 2… links from `start`, going only through `within`. */
function rings(start: string, within: Set<string>, links: Links): string[][] {
  const found: string[][] = [];
  const seen = new Set([start]);
  let ring = [start];
  while (ring.length > 0) {
    found.push(ring);
    ring = [...new Set(neighbours(ring, links))].filter((name) => within.has(name) && !seen.has(name));
    for (const name of ring) seen.add(name);
  }
  return found;
}

function clustersOf(names: string[], links: Links): string[][] {
  const clusters: string[][] = [];
  const left = new Set(names);
  for (const name of names) {
    if (!left.has(name)) continue;
    const cluster = rings(name, left, links).flat();
    for (const member of cluster) left.delete(member);
    clusters.push(cluster);
  }
  return clusters;
}

function linkedPeople(names: string[], links: Links, earlier: Owners): Person[] {
  return [...new Set(neighbours(names, links).flatMap((name) => earlier.get(name) ?? []))];
}

function nearestPeople(name: string, cluster: string[], links: Ways, earlier: Owners): Person[] {
  for (const ring of rings(name, new Set(cluster), links.inside)) {
    const people = linkedPeople(ring, links.all, earlier);
    if (people.length > 0) return people;
  }
  return [];
}

function place(cluster: string[], links: Ways, earlier: Owners, owners: Owners): void {
  // Used only by a cluster linked to nobody, where it takes every identifier.
  const newcomer: Person = { own: [], shared: [] };
  for (const name of cluster) {
    const nearest = nearestPeople(name, cluster, links, earlier);
    let owner = nearest[0] ?? newcomer;
    if (nearest.length > 1) {
      owner = { own: [], shared: [] };
      for (const person of [owner, ...nearest]) person.shared.push(name);
    }
    owner.own.push(name);
    owners.set(name, owner);
  }
}
