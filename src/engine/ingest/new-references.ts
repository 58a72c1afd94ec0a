import type { Edition } from "../../core/entities/edition.ts";
import { idOfEntity } from "../../core/entities/ids.ts";
import type { Event } from "../../core/event.ts";
import type { KeyOf } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import { entityNameRow } from "../storage/entity-table.ts";
import type { Origin } from "../storage/event-encoder.ts";
import { MAX_ROW_EVENTS, weightOf } from "../storage/event-rows.ts";
import { type Reference, referenceRow } from "../storage/references.ts";
import { type SequenceId, subsequentId } from "../storage/sequence-ids.ts";
import type { WorkItem } from "../storage/work-item.ts";

/** A commit takes no more events once it has this many references, so that it stays short. */
const FULL_REFERENCES = 2048;

interface OpenReferences {
  edition: Edition;
  id: string;
  key: string;
  origin: Origin;
  references: Reference[];
  /** The size of the events. */
  characters: number;
  names: string[];
}

interface ReferenceParts {
  keyOf: KeyOf;
  config: { vocabulary: { names: ReadonlySet<string> } };
}

/** The rows that one commit adds to the logs of entities. */
export class NewReferences {
  readonly #parts: ReferenceParts;
  readonly #editions: Edition[];
  readonly #rows: OpenReferences[] = [];
  /** The last row of each edition and key. */
  readonly #open = new Map<string, OpenReferences>();
  #count = 0;

  constructor(parts: ReferenceParts, editions: Edition[]) {
    this.#parts = parts;
    this.#editions = editions;
  }

  get isFull(): boolean {
    return this.#count >= FULL_REFERENCES;
  }

  /** Returns whether the event names any entity. */
  add(event: Event, characters: number, reference: Reference, origin: Origin): boolean {
    const name = this.#parts.config.vocabulary.names.has(event.event) ? event.event : "";
    const before = this.#count;
    for (const edition of this.#editions) {
      for (const key of edition.keysOf(event)) {
        const row = this.#rowFor(edition, key, origin);
        row.references.push(reference);
        if (!row.names.includes(name)) row.names.push(name);
        row.characters += characters;
        this.#count++;
      }
    }
    return this.#count > before;
  }

  /** `needsName` says whether an entity's name has to be written. `isBuilt` is for references to stored events. */
  finish(
    sequenceId: SequenceId,
    { isBuilt, needsName }: { isBuilt: boolean; needsName(id: string): boolean },
  ): { rows: Mutation[]; items: WorkItem[] } {
    const [rows, items]: [Mutation[], WorkItem[]] = [[], []];
    const met = new Set<string>();
    for (const [index, { edition, id, key, origin, references, characters, names }] of this.#rows.entries()) {
      const row = met.size === met.add(id).size ? subsequentId(sequenceId, index) : undefined;
      const weight = weightOf(references.length, characters);
      if (!row && needsName(id)) rows.push(entityNameRow({ id, type: edition.rule.type, key }));
      rows.push(
        referenceRow(id, row ?? sequenceId, { edition: edition.id, key, isBuilt, weight, references }),
      );
      items.push({ type: "events", key: id, row, origin, weight, names });
    }
    return { rows, items };
  }

  clear(): void {
    this.#rows.length = this.#count = 0;
    this.#open.clear();
  }

  #rowFor(edition: Edition, key: string, origin: Origin): OpenReferences {
    const known = this.#open.get(edition.id + key);
    if (known?.origin === origin && weightOf(known.references.length, known.characters) < MAX_ROW_EVENTS)
      return known;
    const id = known?.id ?? idOfEntity(this.#parts.keyOf, edition.rule.type, key);
    const row = { edition, id, key, origin, references: [], characters: 0, names: [] };
    this.#open.set(edition.id + key, row);
    this.#rows.push(row);
    return row;
  }
}
