import { countsAmong, latestArrival } from "../../core/aggregates/imports.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import type { Cause } from "../storage/changes.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { ComputedProfile, Origin, Publisher } from "./publish.ts";

/** The background is assumed never to lag further than this behind an import. */
const IMPORT_LAG_MS = 86_400_000;

/** Resolves to a function that says why the profile has entered or left an audience or, given null, why it has split. */
export async function causesOf(
  publisher: Publisher,
  computed: ComputedProfile,
  origin: Origin,
  marks: Marks,
): Promise<(audience: string | null) => Cause> {
  const { transaction, generations, config } = publisher;
  const { imports, eventCount } = computed;
  const { old, lost, pasts, involved } = origin;
  const isRedefined = await generations.changesSince(involved.map(({ generation }) => generation));
  const isRegrouped = lost.length > 0 || pasts.size > 0;
  const isRegroupedByImport =
    isRegrouped && (await mayImportHaveRegrouped(publisher, computed, origin, marks));
  // The work log may not have reached an import yet. The counts of imported events show it all the same, unless the
  // profile has also gained or lost identifiers.
  const known = new Map(old?.imported);
  const importedNames = countsAmong(imports, old?.watched ?? ALL_NAMES).reduce(
    (names, [bit, events]) => (events > (known.get(bit) ?? 0) ? names | bit : names),
    0,
  );
  const isAllHistory =
    countsAmong(imports, ALL_NAMES).reduce((total, [, events]) => total + events, 0) >= eventCount;
  const readsImports = (audience: string | null): boolean => {
    const { names = 0 } = config.definitions.audiences.find(({ name }) => name === audience) ?? {};
    return (importedNames & (isAllHistory ? ALL_NAMES : names)) !== 0;
  };
  const isTime = old?.timer !== undefined && old.timer <= transaction.now && !(marks & old.watched);

  return (audience) => {
    if (isRedefined(audience) || (!old && marks & Mark.UPGRADED)) return "definition";
    if (marks & Mark.RESTORED || (isRegrouped ? isRegroupedByImport : readsImports(audience)))
      return "import";
    if (isRegrouped) return "identity";
    return isTime ? "time" : "event";
  };
}

async function mayImportHaveRegrouped(
  { transaction, log }: Publisher,
  { id, others, imports }: ComputedProfile,
  { lost, involved }: Origin,
  marks: Marks,
): Promise<boolean> {
  if (marks & Mark.IMPORTED) return true;
  const arrival = latestArrival(imports);
  if (arrival <= Math.max(transaction.now - IMPORT_LAG_MS, ...involved.map((past) => past.importedAt)))
    return false;
  // No published row knows of that import. Either it was skipped as harmless, or the work log has yet to reach it.
  const isAskedByLink = marks & (Mark.RECOMPUTE | Mark.CLAIMS | Mark.DENIES);
  return !isAskedByLink || log.mayHoldImport([id, ...others, ...lost], arrival);
}
