import { countAmong, latestArrival } from "../../core/aggregates/imports.ts";
import type { Outlook } from "../../core/config/definitions.ts";
import type { Json } from "../../core/json.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import { NEVER } from "../../core/window.ts";
import { Mark, type Marks } from "../work/marks.ts";
import type { Draft } from "./draft.ts";
import type { Cause } from "./feed.ts";
import type { Generations } from "./generations.ts";
import { type Past, type Published, pastsOf, type Standing, writePublished } from "./published.ts";

/** The furthest that the background is taken to lag behind an import. */
const IMPORT_LAG_MS = 86_400_000;

/** A profile as it is now. */
export interface Finding
  extends Pick<Standing, "others" | "shared" | "tangled" | "exists" | "audiences" | "purgedBefore"> {
  id: string;
  outlook: Outlook;
  imports: Json;
  firstSeen?: string | undefined;
}

/** A person has really entered or left an audience, whatever has become of their ids. */
export interface Crossing {
  type: "entered" | "exited";
  audience: string;
  cause: Cause;
  /** The same if the step is taken again after a crash, and for no other crossing. */
  occasion: string;
}

export function without<Item>(items: Item[], unwanted: Item[]): Item[] {
  const set = new Set(unwanted);
  return items.filter((item) => !set.has(item));
}

/** Tells the feed how a profile differs from what was last published, and records that. */
export async function publish(
  draft: Draft,
  generations: Generations,
  row: Published | undefined,
  finding: Finding,
  marks: Marks,
): Promise<Crossing[]> {
  const { id, outlook, imports, firstSeen, ...found } = finding;
  const old = row?.standing;
  const lost = without(old?.others ?? [], found.others);
  const gained = old ? without(found.others, old.others) : [...(row ? [id] : []), ...found.others];
  const pasts = gained.length > 0 ? await pastsOf(draft, id, gained) : new Map<string, Past>();
  const involved = [...(old ? [old] : []), ...pasts.values()];
  const isRedefined = await generations.changesSince(involved.map(({ generation }) => generation));

  const isRegrouped = lost.length > 0 || pasts.size > 0;
  const importedAt = latestArrival(imports);
  // The log may not have got to an import yet. Counts tell, unless events have come or gone with identifiers.
  const hasImports = isRegrouped
    ? marks & Mark.IMPORTED ||
      importedAt > Math.max(draft.now - IMPORT_LAG_MS, ...involved.map((past) => past.importedAt))
    : countAmong(imports, old?.watched ?? ALL_NAMES) > (old?.imports ?? 0);
  const isTime = old?.timer !== undefined && old.timer <= draft.now && !(marks & old.watched);
  const causeOf = (audience: string | null): Cause => {
    if (isRedefined(audience) || (!old && marks & Mark.UNTRACKED)) return "definition";
    if (hasImports || marks & Mark.RESTORED) return "import";
    if (isRegrouped) return "identity";
    return isTime ? "time" : "event";
  };

  const before = old?.audiences ?? [];
  if (lost.length > 0 && old?.exists)
    draft.announce({ type: "split", profile: id, audience: null, cause: causeOf(null) });
  for (const [type, audiences] of differences(before, before, found.audiences))
    for (const audience of audiences)
      draft.announce({ type, profile: id, audience, cause: causeOf(audience) });

  const merged = [...pasts].filter(([pastId]) => found.others.includes(pastId)).map(([, past]) => past);
  const everIn = involved.flatMap(({ audiences }) => audiences);
  const surelyIn = [...new Set([before, ...merged.map(({ audiences }) => audiences)].flat())];
  // An id that was erased or had expired counts from 0 again, but has a new first event.
  const turn = (old ?? row?.left)?.turn ?? 0;
  const crossings = differences(everIn, surelyIn, found.audiences).flatMap(([type, audiences]) =>
    audiences.map((audience) => ({
      type,
      audience,
      cause: causeOf(audience),
      occasion: `${id} ${turn} ${firstSeen}`,
    })),
  );

  const standing: Standing = {
    ...found,
    generation: generations.current,
    watched: outlook.watched,
    imports: countAmong(imports, outlook.watched),
    importedAt,
    turn: turn + Number(crossings.length > 0),
    timer: keepTimer(draft, id, old?.timer, outlook.changesAt),
  };
  if (!old || !isSame(old, standing)) {
    const left = old && lost.length > 0 ? pastOf(old, lost) : row?.left;
    writePublished(draft, id, { of: id, formerly: old ? row?.formerly : row?.of, standing, left });
  }
  return marks & Mark.RESTORED ? [] : crossings;
}

/** Records that a key is not a profile's id, and tells the feed if it was. */
export async function publishPointer(
  draft: Draft,
  generations: Generations,
  key: string,
  row: Published | undefined,
  into: string,
  marks: Marks,
): Promise<void> {
  const old = row?.standing;
  if (old?.exists) {
    const isRedefined = await generations.changesSince([old.generation]);
    const cause = isRedefined(null) ? "definition" : marks & Mark.IMPORTED ? "import" : "identity";
    if (into) draft.announce({ type: "merged", profile: key, audience: null, into, cause });
    for (const audience of old.audiences) draft.announce({ type: "exited", profile: key, audience, cause });
  }
  writePublished(draft, key, {
    of: into,
    formerly: row?.of,
    left: old ? pastOf(old, old.others) : row?.left,
  });
}

function differences(notNew: string[], held: string[], now: string[]): ["entered" | "exited", string[]][] {
  return [
    ["exited", without(held, now)],
    ["entered", without(now, notNew)],
  ];
}

/** A pending timer that is early enough is kept, so most events set none. */
function keepTimer(
  draft: Draft,
  id: string,
  pending: number | undefined,
  changesAt: number,
): number | undefined {
  if (changesAt === NEVER) return undefined;
  if (pending !== undefined && pending > draft.now && pending <= changesAt) return pending;
  draft.setTimer(changesAt, id);
  return changesAt;
}

function pastOf({ exists, audiences, generation, importedAt, turn }: Standing, others: string[]): Past {
  return { others, exists, audiences, generation, importedAt, turn };
}

function isSame(a: Standing, b: Standing): boolean {
  return (Object.keys(b) as (keyof Standing)[]).every(
    (name) => JSON.stringify(a[name]) === JSON.stringify(b[name]),
  );
}
