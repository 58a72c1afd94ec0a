import type { Identifier } from "../core/identity/identifier.ts";
import type { Mutation } from "../core/store.ts";
import type { FullSides } from "./cluster/full-sides.ts";
import type { Context } from "./context.ts";
import type { Filing } from "./filing.ts";
import { linkRow, nameRow } from "./links.ts";
import { OpenRow, queueRow, weightOf } from "./queue-rows.ts";
import type { Stamp } from "./stamps.ts";
import { Mark, type Marks } from "./work/marks.ts";
import type { Touched } from "./work/work-log.ts";
import type { WrittenRows } from "./written-rows.ts";

const MAX_ROW_EVENTS = 64;
const MAX_ROW_CHARACTERS = 64 * 1024;

/** An identifier in one commit, where it is hashed only once. */
interface Met {
  identifier: Identifier;
  key: string;
  row: NewRow | undefined;
  lastLinked: Met | undefined;
}

interface NewRow {
  anchorKey: string;
  stamp: Stamp;
  content: OpenRow;
  marks: Marks;
}

/** The rows that put some events in their anchors' queues, and their links in place. */
export class Commit {
  readonly stamp: Stamp;
  readonly rows: Mutation[] = [];
  readonly touched: Touched[] = [];
  /** The events that take more than their queue's row, and so can be left half written. */
  readonly linking: { anchorKey: string; filing: Filing }[] = [];
  readonly #context: Context;
  readonly #written: WrittenRows;
  readonly #sides: FullSides | undefined;
  readonly #met = new Map<Identifier, Met>();
  readonly #keptFrom: number;
  #isExpired = false;
  #linksMade = 0;
  readonly #noted: [string, string][] = [];

  constructor(context: Context, written: WrittenRows, sides: FullSides | undefined, filings: Filing[]) {
    this.#context = context;
    this.#written = written;
    this.#sides = sides;
    this.#keptFrom = context.config.retention.keptFrom(context.clock());
    written.forgetAllIfChanged(this.#keptFrom);
    this.stamp = context.stamps.next();

    const queueRows: NewRow[] = [];
    for (const filing of filings) this.#add(filing, queueRows);
    for (const { anchorKey, stamp, content, marks } of queueRows) {
      const { table, partition, key } = queueRow(anchorKey, stamp);
      const weight = weightOf(content.events, content.characters);
      this.rows.push({ table, partition, key, value: content.close() });
      this.touched.push(
        stamp === this.stamp ? [anchorKey, weight, marks] : [anchorKey, weight, marks, stamp],
      );
    }
  }

  /** Its links may not have been written, so the next event that has them must write them. */
  abandon(): void {
    for (const [key, otherKey] of this.#noted) this.#written.forget(key, otherKey);
  }

  #add(filing: Filing, queueRows: NewRow[]): void {
    const { identifiers } = filing;
    const madeBefore = this.#linksMade;
    const { erased, keyOf } = this.#context;
    if (!erased.isEmpty && erased.drops(keyOf(identifiers[0] as Identifier), filing)) return;
    this.#isExpired = filing.time < this.#keptFrom;
    const anchor = this.#meet(identifiers[0] as Identifier);
    let { row } = anchor;
    if (!row || row.content.events === MAX_ROW_EVENTS || row.content.characters > MAX_ROW_CHARACTERS) {
      const stamp = row ? this.#context.stamps.next() : this.stamp;
      row = { anchorKey: anchor.key, stamp, content: new OpenRow(), marks: 0 };
      anchor.row = row;
      queueRows.push(row);
    }
    row.content.add(filing);
    row.marks |= filing.marks;
    for (let place = 1; place < identifiers.length; place++) {
      this.#link(anchor, this.#meet(identifiers[place] as Identifier), row);
    }
    if (this.#linksMade > madeBefore) this.linking.push({ anchorKey: anchor.key, filing });
  }

  #meet(identifier: Identifier): Met {
    let met = this.#met.get(identifier);
    if (!met) {
      met = { identifier, key: this.#context.keyOf(identifier), row: undefined, lastLinked: undefined };
      this.#met.set(identifier, met);
      if (this.#isNew(met.key, met.key)) this.rows.push(nameRow(met.key, identifier));
    }
    return met;
  }

  #link(anchor: Met, other: Met, row: NewRow): void {
    if (other.lastLinked === anchor) return;
    other.lastLinked = anchor;
    if (!this.#isNew(anchor.key, other.key)) return;
    this.#linkOneWay(anchor, other, row.stamp);
    this.#linkOneWay(other, anchor, row.stamp);
    row.marks |= Mark.LOOK;
    // The anchor's look passes this on, unless it finds the other end to be the same person's.
    this.touched.push([anchor.key, 0, Mark.CLAIMS, other.key]);
  }

  #linkOneWay({ key }: Met, { identifier }: Met, stamp: Stamp): void {
    if (this.#sides?.hasRoom(key, identifier) ?? true) this.rows.push(linkRow(key, identifier, stamp));
  }

  #isNew(key: string, otherKey: string): boolean {
    const { erased } = this.#context;
    // What a purge may take away cannot be remembered as written.
    if (!this.#isExpired && !erased.has(key) && !erased.has(otherKey)) {
      if (!this.#written.add(key, otherKey)) return false;
      this.#noted.push([key, otherKey]);
    }
    this.#linksMade++;
    return true;
  }
}
