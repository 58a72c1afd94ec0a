import type { Setting } from "../../core/aggregates/traits.ts";
import { type EntityName, tagIn } from "../../core/entities/ids.ts";
import { shortHash } from "../../core/measure.ts";
import type { SortKey } from "../../core/sort-key.ts";
import {
  getOne,
  type Mutation,
  type PartitionRow,
  type Range,
  type RowKey,
  type Store,
  scanOne,
  scanPages,
} from "../../core/store.ts";

// What is stored of entities, besides their logs:
//
//   members   entities TAG      an id: the entity's type and key. Each type has a partition.
//   members   followers ID      the id of each person whose audiences read the entity's
//   firings   ID/kept           the traits that have outlived their events. It changes only by compare-and-set.
//   meta      entities of KEY   during a purge of an anchor's events, what each entity that they named has lost

const PAGE_ROWS = 128;
const KEPT = "/kept";

export interface NamedEntity extends EntityName {
  id: string;
}

export interface Kept extends EntityName {
  traits: Setting[];
  /** When the entity last lost events to an erasure, or 0. */
  purgedAt: number;
}

export interface Loss {
  id: string;
  /** The sort keys of the events. */
  orders: SortKey[];
  /** The hashes of the measures that the events fed, and whose parts of a rollup cannot give up single inputs. */
  spoiled: string[];
}

export function entityNameRow({ id, type, key }: NamedEntity): Mutation {
  return { ...nameRowKey(id), value: JSON.stringify([type, key]) };
}

export function followerRow(id: string, personId: string): RowKey {
  return { ...followersOf(id), key: personId };
}

/** A backup has no names. Its events give most of them again, and these are of the entities that may have only traits. */
export function namesAmongFirings(rows: PartitionRow[]): Mutation[] {
  return rows
    .filter(({ partition }) => partition.endsWith(KEPT))
    .map(({ partition, value }) =>
      entityNameRow({ ...JSON.parse(value), id: partition.slice(0, -KEPT.length) }),
    );
}

export class EntityTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async namesOf(ids: string[]): Promise<(EntityName | undefined)[]> {
    const values = ids.length > 0 ? await this.#store.get(ids.map(nameRowKey)) : [];
    return values.map((value) => (value === undefined ? undefined : nameIn(value)));
  }

  removeName(id: string): Promise<void> {
    return this.#store.write([{ ...nameRowKey(id), value: undefined }]);
  }

  /** The entities of one type, in the order of their ids, a page at a time. */
  async *pages(tag: string): AsyncGenerator<NamedEntity[]> {
    for await (const rows of scanPages(this.#store, namesOfType(tag), PAGE_ROWS))
      yield rows.map(({ key, value }) => ({ id: key, ...nameIn(value) }));
  }

  async followers(id: string, after: string | undefined, limit: number): Promise<string[]> {
    return (await scanOne(this.#store, { ...followersOf(id), after, limit })).map(({ key }) => key);
  }

  async kept(id: string): Promise<Kept | undefined> {
    const value = await getOne(this.#store, keptRow(id));
    return value === undefined ? undefined : JSON.parse(value);
  }

  /** `change` is called again if another writer comes first. */
  async changeKept(id: string, change: (kept: Kept | undefined) => Kept | undefined): Promise<void> {
    for (;;) {
      const stored = await getOne(this.#store, keptRow(id));
      const next = change(stored === undefined ? undefined : JSON.parse(stored));
      const value = next && JSON.stringify(next);
      if (value === stored || (await this.#store.compareAndSet(keptRow(id), stored, value))) return;
    }
  }

  /** Notes what entities are about to lose of an anchor's events. */
  noteLosses(anchorKey: string, losses: Loss[]): Promise<void> {
    return this.#store.write(
      losses.map((loss) => ({ ...lossRow(anchorKey, loss), value: JSON.stringify(loss) })),
    );
  }

  /** An entity may have several. */
  async *losses(anchorKey: string): AsyncGenerator<Loss[]> {
    for await (const rows of scanPages(this.#store, lossesOf(anchorKey), PAGE_ROWS))
      if (rows.length > 0) yield rows.map(({ value }) => JSON.parse(value));
  }

  forgetLosses(anchorKey: string, losses: Loss[]): Promise<void> {
    return this.#store.write(losses.map((loss) => ({ ...lossRow(anchorKey, loss), value: undefined })));
  }
}

function nameIn(value: string): EntityName {
  const [type, key] = JSON.parse(value);
  return { type, key };
}

function namesOfType(tag: string): Range {
  return { table: "members", partition: `entities ${tag}` };
}

function nameRowKey(id: string): RowKey {
  return { ...namesOfType(tagIn(id)), key: id };
}

function followersOf(id: string): Range {
  return { table: "members", partition: `followers ${id}` };
}

function keptRow(id: string): RowKey {
  return { table: "firings", partition: id + KEPT, key: "traits" };
}

function lossRow(anchorKey: string, { id, orders }: Loss): RowKey {
  return { ...lossesOf(anchorKey), key: id + shortHash(orders) };
}

function lossesOf(anchorKey: string): Range {
  return { table: "meta", partition: `entities of ${anchorKey}` };
}
