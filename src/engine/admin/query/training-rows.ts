import type { Question } from "../../../core/config/question.ts";
import type { JsonObject } from "../../../core/json.ts";
import { emptyResult } from "../../../core/measure.ts";
import { groupBy, groupsOf, mapAtMost } from "../../../util/groups.ts";
import { Reorderer } from "../../../util/reorderer.ts";
import { shouldYield, yieldToOthers } from "../../../util/scheduler.ts";
import { IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";
import { throttle } from "../../storage/throttled-store.ts";
import type { ExportParts } from "../export/profiles.ts";
import { valuesOf } from "./answers.ts";
import { EntityExcerpts } from "./entity-excerpts.ts";
import { type History, type Span, shortHistoriesOf } from "./histories.ts";
import { checkedSizeOf } from "./row-size.ts";
import { PARALLEL_PEOPLE } from "./scan.ts";
import { Subjects } from "./subjects.ts";

const GROUP_PEOPLE = 64;
const MAX_HELD_BYTES = 32 * 2 ** 20;

/** A person at an instant. As with an event, the strongest of the identifiers says who it is. */
export interface Moment {
  identifiers: string[];
  at: number;
}

export interface TrainingRow {
  /** Null if the person had no events by then. */
  id: string | null;
  values: JsonObject;
}

/**
 * The question's columns for each moment, in the same order, some at a time. Someone whose first event came later gets
 * the same row as someone who never came, so that a row gives away nothing of its future.
 */
export async function* trainingRows(
  direct: ExportParts,
  question: Question,
  moments: Moment[],
  signal: AbortSignal,
): AsyncGenerator<TrainingRow[]> {
  const parts = throttle(direct);
  const now = parts.clock();
  const subjects = new Subjects(parts, question, now, signal);
  const excerpts = new EntityExcerpts(parts, question, question.entityReads, {
    now,
    signal,
    span: spanOf(moments.map(({ at }) => at)),
  });
  const rows = new Reorderer<TrainingRow>(moments.length, MAX_HELD_BYTES);
  const instantOf = (place: number): number => (moments[place] as Moment).at;

  const fill = async (places: number[], person?: NamedPerson, short?: History): Promise<void> => {
    const span = spanOf(places.map(instantOf));
    const history =
      person && subjects.canUseHistoryOf(person)
        ? (short ?? (await subjects.longHistoryOf(person, span)))
        : undefined;
    for (const place of places) {
      if (!rows.wants(place)) continue;
      if (shouldYield()) await yieldToOthers();
      signal.throwIfAborted();
      const at = instantOf(place);
      const alone =
        person &&
        (history ? subjects.fromHistory(person, history, at) : await subjects.fromStore(person, at));
      const subject = question.entityReads.length > 0 ? await excerpts.addTo(alone, at) : alone;
      question.budget.refill();
      const values = valuesOf(question, subject ?? { profileId: "", now: at, resultOf: emptyResult });
      rows.add(place, { id: subject?.profileId ?? null, values }, checkedSizeOf(values));
    }
  };

  const people = await peopleOf(parts, moments, signal);
  while (!rows.isDone) {
    const wanted = [...moments.keys()].filter((place) => rows.wants(place));
    for (const group of groupsOf([...groupBy(wanted, (place) => people[place])], GROUP_PEOPLE)) {
      parts.coordinator.checkReady();
      const left = group.filter(([, places]) => places.some((place) => rows.wants(place)));
      const known = left.flatMap(([person]) => person ?? []);
      const histories = await shortHistoriesOf(parts, known);
      // People are taken one at a time, so that only one long history is in memory.
      for (const [person, places] of left)
        await fill(places, person, person && histories[known.indexOf(person)]);
    }
    yield rows.endPass();
  }
}

function spanOf(instants: number[]): Span {
  return { earliest: Math.min(...instants), latest: Math.max(...instants) };
}

/** Who each moment is about. All the moments of one person get the same object, whichever identifiers they name. */
async function peopleOf(
  parts: ExportParts,
  moments: Moment[],
  signal: AbortSignal,
): Promise<(NamedPerson | undefined)[]> {
  const { identity } = parts.config;
  const resolver = new IdentityResolver(parts);
  const byAnchor = new Map<string, Promise<NamedPerson | undefined>>();
  const byId = new Map<string, NamedPerson>();
  const find = async (anchor: string): Promise<NamedPerson | undefined> => {
    const person = await resolver.find(anchor);
    if (person && !byId.has(person.id)) byId.set(person.id, person);
    return person && byId.get(person.id);
  };
  return mapAtMost(moments, PARALLEL_PEOPLE, async ({ identifiers }) => {
    if (shouldYield()) await yieldToOthers();
    signal.throwIfAborted();
    const [anchor] = identifiers.flatMap((text) => identity.parse(text) ?? []).sort(identity.compare);
    if (anchor === undefined) return undefined;
    if (!byAnchor.has(anchor)) byAnchor.set(anchor, find(anchor));
    return byAnchor.get(anchor);
  });
}
