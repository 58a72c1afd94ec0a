const TOTAL = "(?:grand |sub-?)?totals?|sum(?:me|a)?|gesamt(?:summe)?|totaal|totale|合計|总计|итого";
const SUMMARY = "count|average|rows?|records?|orders|customers|page|report|generated|exported|printed";
const LABEL = new RegExp(`^(?:${TOTAL})\\s?:?$`, "i");
/** `Total (2 orders)`, `Ann Total`, `2 Zeilen` or `Anzahl: 2`. */
const PHRASE = new RegExp(
  `(?:^|[\\s(])(?:${TOTAL}|${SUMMARY})(?:$|[\\s:()])|^\\(?\\d[\\d.,]* \\p{L}{3}|:(?: |$)`,
  "iu",
);
/** Three words or more, or only punctuation. */
const NO_IDENTIFIER = /\p{L} \p{L}+ \S|^[^\p{L}\p{N}]+$|^```/u;

/** Whether a row that has no time is a total or a note, and not a customer who bought everything today. */
export function isFooter(cells: string[], ids: string[]): boolean {
  return (
    cells.filter(Boolean).length === 1 ||
    cells.some((cell) => LABEL.test(cell)) ||
    ids.some((id) => PHRASE.test(id))
  );
}

/** The same test for a list of people, where no row needs a time and a row may hold only an identifier. */
export function isFooterOfPeople(cells: string[], ids: string[]): boolean {
  const [first = "", ...rest] = cells.filter(Boolean);
  return (
    (rest.length === 0 && NO_IDENTIFIER.test(first)) || ids.some((id) => LABEL.test(id) || PHRASE.test(id))
  );
}
