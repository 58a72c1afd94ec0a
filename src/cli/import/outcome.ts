import type { ImportCounts } from "../../engine/engine.ts";
import { count, printable } from "../terminal.ts";
import type { BadRow } from "./source.ts";

const SHOWN_ROWS = 10;
const SHOWN_CAUSES = 20;
/** The parts of a message that differ between rows which were rejected for the same cause. */
const PARTICULARS = /(?<=not JSON:).*|"(?:[^"\\]|\\.)*"|\d+/gs;

/** What became of an import's rows. */
export class Outcome {
  readonly counts = { stored: 0, repeated: 0, rejected: 0, excluded: 0, erased: 0 };
  readonly #firstRejected: string[] = [];
  readonly #causes = new Map<string, { example: string; rows: number }>();

  get accepted(): number {
    const { stored, repeated, excluded, erased } = this.counts;
    return stored + repeated + excluded + erased;
  }

  add(fileName: string, counts: ImportCounts, rejected: BadRow[]): void {
    for (const name of ["stored", "repeated", "excluded", "erased"] as const)
      this.counts[name] += counts[name];
    for (const { line, reason } of rejected.toSorted((a, b) => a.line - b.line)) {
      if (this.counts.rejected++ < SHOWN_ROWS)
        this.#firstRejected.push(`${fileName}, line ${line}: ${reason}`);
      const key = reason.replace(PARTICULARS, "");
      const cause = this.#causes.get(key);
      if (cause) cause.rows++;
      else if (this.#causes.size < SHOWN_CAUSES) this.#causes.set(key, { example: reason, rows: 1 });
    }
  }

  /** The first rejected rows, and if there are more, the totals by cause. */
  rejections(): string[] {
    const more = this.counts.rejected - SHOWN_ROWS;
    const totals = [...this.#causes.values()]
      .sort((a, b) => b.rows - a.rows)
      .map(({ example, rows }) => `${count(rows).padStart(10)}  ${example}`);
    const rest =
      more > 0 ? [`…and ${count(more)} more. In all, with an example of each cause:`, ...totals] : [];
    return [...this.#firstRejected, ...rest].map(printable);
  }

  summary(): string {
    const shown = Object.entries(this.counts).filter(
      ([name, value]) => value > 0 || (name !== "excluded" && name !== "erased"),
    );
    return `${shown.map(([name, value]) => `${count(value)} ${name}`).join(", ")}.`;
  }
}
