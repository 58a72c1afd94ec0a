import { countsAmong, latestArrival } from "../../core/aggregates/imports.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { Cause } from "./feed.ts";
import type { Finding, Origin, Publisher } from "./publish.ts";

/** The furthest that the background is taken to lag behind an import. */
const IMPORT_LAG_MS = 86_400_000;

/** Why a profile has entered or left an audience; or, for null, why it has split. */
export async function causesOf(
  publisher: Publisher,
  finding: Finding,
  origin: Origin,
  marks: Marks,
): Promise<(audience: string | null) => Cause> {
  const { draft, generations, context } = publisher;
  const { imports, eventCount } = finding;
  const { old, lost, pasts, involved } = origin;
  const isRedefined = await generations.changesSince(involved.map(({ generation }) => generation));
  const isRegrouped = lost.length > 0 || pasts.size > 0;
  const isRegroupedByImport =
    isRegrouped && (await mayImportHaveRegrouped(publisher, finding, origin, marks));
  // The log may not have got to an import yet. Counts tell, unless events have come or gone with identifiers.
  const known = new Map(old?.imported);
  const importedNames = countsAmong(imports, old?.watched ?? ALL_NAMES).reduce(
    (names, [bit, events]) => (events > (known.get(bit) ?? 0) ? names | bit : names),
    0,
  );
  const isAllHistory =
    countsAmong(imports, ALL_NAMES).reduce((total, [, events]) => total + events, 0) >= eventCount;
  const readsImports = (audience: string | null): boolean => {
    const { names = 0 } = context.config.definitions.audiences.find(({ name }) => name === audience) ?? {};
    return (importedNames & (isAllHistory ? ALL_NAMES : names)) !== 0;
  };
  const isTime = old?.timer !== undefined && old.timer <= draft.now && !(marks & old.watched);

  return (audience) => {
    if (isRedefined(audience) || (!old && marks & Mark.UPGRADED)) return "definition";
    if (marks & Mark.RESTORED || (isRegrouped ? isRegroupedByImport : readsImports(audience)))
      return "import";
    if (isRegrouped) return "identity";
    return isTime ? "time" : "event";
  };
}

async function mayImportHaveRegrouped(
  { draft, log }: Publisher,
  { id, others, imports }: Finding,
  { lost, involved }: Origin,
  marks: Marks,
): Promise<boolean> {
  if (marks & Mark.IMPORTED) return true;
  const arrival = latestArrival(imports);
  if (arrival <= Math.max(draft.now - IMPORT_LAG_MS, ...involved.map((past) => past.importedAt)))
    return false;
  // No row knows of that import: it was passed over as harmless, or the log has yet to get to it.
  const isAskedByLink = marks & (Mark.LOOK | Mark.CLAIMS | Mark.DENIES);
  return !isAskedByLink || log.mayHoldImport([id, ...others, ...lost], arrival);
}
