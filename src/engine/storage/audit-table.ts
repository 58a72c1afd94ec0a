import { type Mutation, type Range, type Row, type Store, scanAll, scanOne } from "../../core/store.ts";
import { type Page, type PageRequest, pageOf } from "./page.ts";
import { newestFirst, type SequenceId, sequenceIdAt, timeOfSequenceId } from "./sequence-ids.ts";

const AUDIT: Range = { table: "audit", partition: "all" };
const MAX_RECENT = 10_000;

export type OperatorAction = "merge" | "undo merge" | "unlink" | "undo unlink" | "erase";

/** A record holds keys and no identifiers, so an erasure has nothing to remove from it. */
export interface AuditRecord {
  time: string;
  action: OperatorAction;
  keys: string[];
  /** The name of the API key that was used. A record of store format 3 has none. */
  actor?: string | undefined;
  /** Set for a merge or an unlink that was in force already. */
  isRepeat?: true | undefined;
}

/** The `audit` table, which lists what operators have done, newest first. */
export class AuditTable {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  async page({ limit, cursor }: PageRequest): Promise<Page<AuditRecord>> {
    return pageOf(await scanOne(this.#store, { ...AUDIT, after: cursor, limit: limit + 1 }), limit, recordIn);
  }

  /** The latest records, back to a little before a sequence id. */
  async since(after: SequenceId): Promise<(AuditRecord & { sequenceId: SequenceId })[]> {
    const before = after ? newestFirst(sequenceIdAt(timeOfSequenceId(after) - 1)) : undefined;
    const rows = await scanOne(this.#store, { ...AUDIT, before, limit: MAX_RECENT });
    return rows.map((row) => ({ ...recordIn(row), sequenceId: newestFirst(row.key) }));
  }

  async all(): Promise<AuditRecord[]> {
    return (await scanAll(this.#store, AUDIT)).map(recordIn);
  }
}

export function auditRecordRow(sequenceId: SequenceId, record: AuditRecord): Mutation {
  return { ...AUDIT, key: newestFirst(sequenceId), value: JSON.stringify(record) };
}

function recordIn({ value }: Row): AuditRecord {
  return JSON.parse(value);
}
