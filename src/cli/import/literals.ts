import { quote } from "../../core/errors.ts";
import type { Json } from "../../core/json.ts";
import { count } from "../terminal.ts";
import { isPlaceholder } from "./written-cell.ts";
import { structureOf } from "./written-json.ts";

const BOOLEANS = new Map([
  ...["true", "True", "TRUE", "t"].map((word) => [word, true] as const),
  ...["false", "False", "FALSE", "f"].map((word) => [word, false] as const),
]);

/** One column's cells, counted by kind. */
class Column {
  booleans = 0;
  structures = 0;
  others = 0;
  /** Postgres writes booleans as `t` and `f`, but a column that holds only `f` is as likely to mean female. */
  hasOnlyF = true;
  /** The first cell that is neither a boolean nor a structure, with its line. */
  otherExample: string | undefined;

  get holdsBooleans(): boolean {
    return !this.hasOnlyF && this.structures + this.others === 0;
  }

  /** A warehouse cuts off text that is too long for its column, so a few cells may not be JSON. */
  get holdsStructures(): boolean {
    return this.structures > 0 && this.structures >= this.booleans + this.others;
  }
}

/** Which columns of one file hold booleans, and which hold lists or objects. */
export class Literals {
  readonly #columns: Column[] = [];

  survey(index: number, text: string, line: number): void {
    const column = this.#column(index);
    if (BOOLEANS.has(text)) {
      column.booleans++;
      column.hasOnlyF &&= text === "f";
    } else if (structureOf(text) !== undefined) {
      column.structures++;
    } else if (!isPlaceholder(text)) {
      column.others++;
      column.otherExample ??= `${quote(text)} on line ${line}`;
    }
  }

  holdsAny(index: number): boolean {
    const column = this.#column(index);
    return column.holdsBooleans || column.holdsStructures;
  }

  /** A cell's value, in a column for which `holdsAny` is true. A placeholder gives undefined. */
  valueIn(index: number, text: string): Json | undefined {
    if (isPlaceholder(text)) return undefined;
    return this.#column(index).holdsBooleans ? BOOLEANS.get(text) : (structureOf(text) ?? text);
  }

  *warnings(names: string[]): Generator<string> {
    for (const [index, name] of names.entries()) {
      const { holdsStructures, others, otherExample } = this.#column(index);
      if (holdsStructures && others > 0)
        yield `The column ${quote(name)} has lists or objects, but ${count(others)} of its cells cannot be read and stay text. The first is ${otherExample}.`;
    }
  }

  #column(index: number): Column {
    this.#columns[index] ??= new Column();
    return this.#columns[index];
  }
}
