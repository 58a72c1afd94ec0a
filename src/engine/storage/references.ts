import type { Mutation } from "../../core/store.ts";
import type { SequenceId } from "./sequence-ids.ts";

// An entity's log is a partition of `events`, as a person's is. But its rows hold no events, only references to them.
// So a new attribute can read any field of its history, and no erasure has a copy to find.

/** Where an event is stored. */
export type Reference = [anchorKey: string, sequenceId: SequenceId, index: number];

/** The references that one commit added to one entity. */
export interface ReferenceRow {
  edition: string;
  /** The entity's key. */
  key: string;
  /** Whether the row was built from history. Its events then count as history, even those that once were live. */
  isBuilt: boolean;
  /** What its events cost to read. */
  weight: number;
  /** One that has been removed leaves null, so that the others keep their offsets. */
  references: (Reference | null)[];
}

export function decodeReferences(value: string): ReferenceRow {
  const [edition, key, isBuilt, weight, references] = JSON.parse(value);
  return { edition, key, isBuilt: isBuilt === 1, weight, references };
}

/** A row with no reference left is deleted. */
export function referenceRow(id: string, sequenceId: SequenceId, row: ReferenceRow): Mutation {
  const { edition, key, isBuilt, weight, references } = row;
  const value = references.some(Boolean)
    ? JSON.stringify([edition, key, Number(isBuilt), weight, references])
    : undefined;
  return { table: "events", partition: id, key: sequenceId, value };
}
