import { textOf } from "../../core/csv.ts";
import type { Json } from "../../core/json.ts";
import { printable } from "../terminal.ts";

const MAX_CELL_CHARACTERS = 60;

/** Rows under their column names, for a person to read. Numbers line up on the right, and long values are cut. */
export function tableOf(names: string[], rows: Json[][]): string {
  const lines = [names, ...rows].map((row) => row.map(cellOf));
  const columns = names.map((_, index) => ({
    width: lines.reduce((widest, line) => Math.max(widest, line[index]?.length ?? 0), 0),
    isNumbers: rows.some((row) => typeof row[index] === "number"),
  }));
  const lineOf = (cells: string[]): string =>
    columns
      .map(({ width, isNumbers }, index) => (cells[index] ?? "")[isNumbers ? "padStart" : "padEnd"](width))
      .join("  ");
  return lines.map((cells) => lineOf(cells).trimEnd()).join("\n");
}

function cellOf(value: Json): string {
  const text = value === null ? "" : printable(textOf(value));
  return text.length > MAX_CELL_CHARACTERS ? `${text.slice(0, MAX_CELL_CHARACTERS - 1)}…` : text;
}
