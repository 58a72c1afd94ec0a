import type { Mutation, Store } from "../../core/store.ts";
import { AuditTable } from "./audit-table.ts";
import { DedupIndex } from "./dedup-index.ts";
import { EntityTable } from "./entity-table.ts";
import { EventTable } from "./event-table.ts";
import { LinkTable } from "./link-table.ts";
import { NodeTable } from "./node-table.ts";
import { RollupTable } from "./rollup-table.ts";
import { WorkTable } from "./work-table.ts";

/** Applies mutations together, which may be of several tables. Only the modules of this folder make mutations. */
export interface MutationWriter {
  write(mutations: Mutation[]): Promise<void>;
}

export interface Tables {
  events: EventTable;
  entities: EntityTable;
  links: LinkTable;
  rollups: RollupTable;
  nodes: NodeTable;
  dedup: DedupIndex;
  work: WorkTable;
  audit: AuditTable;
}

/** Bulk work is throttled by giving it tables that were made over a throttled store. */
export function tablesOver(store: Store): Tables {
  return {
    events: new EventTable(store),
    entities: new EntityTable(store),
    links: new LinkTable(store),
    rollups: new RollupTable(store),
    nodes: new NodeTable(store),
    dedup: new DedupIndex(store),
    work: new WorkTable(store),
    audit: new AuditTable(store),
  };
}
