import type { Question } from "../../../core/config/question.ts";
import type { JsonObject } from "../../../core/json.ts";
import { emptyResult } from "../../../core/measure.ts";
import { groupBy, groupsOf, mapAtMost } from "../../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../../util/scheduler.ts";
import { IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";
import { throttle } from "../../storage/throttled-store.ts";
import type { ExportParts } from "../export/profiles.ts";
import { valuesOf } from "./answers.ts";
import { type History, shortHistoriesOf } from "./histories.ts";
import { PARALLEL_PEOPLE } from "./scan.ts";
import { Subjects } from "./subjects.ts";

const GROUP_PEOPLE = 64;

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
 * The question's columns for each moment, in the same order. Someone whose first event came later gets the same row as
 * someone who never came, so that a row gives away nothing of its future.
 */
export async function trainingRows(
  direct: ExportParts,
  question: Question,
  moments: Moment[],
  signal: AbortSignal,
): Promise<TrainingRow[]> {
  const parts = throttle(direct);
  const { identity } = parts.config;
  const resolver = new IdentityResolver(parts);
  const subjects = new Subjects(parts, question, parts.clock(), signal);
  const rows: TrainingRow[] = [];

  const fill = async (indexes: number[], person?: NamedPerson, short?: History): Promise<void> => {
    const history =
      person && subjects.canUseHistoryOf(person)
        ? (short ?? (await subjects.longHistoryOf(person)))
        : undefined;
    for (const index of indexes) {
      if (shouldYield()) await yieldToOthers();
      signal.throwIfAborted();
      const { at } = moments[index] as Moment;
      const subject =
        person &&
        (history ? subjects.fromHistory(person, history, at) : await subjects.fromStore(person, at));
      question.budget.refill();
      const values = valuesOf(question, subject ?? { profileId: "", now: at, resultOf: emptyResult });
      rows[index] = { id: subject?.profileId ?? null, values };
    }
  };

  const anchorOf = (index: number): string | undefined =>
    moments[index]?.identifiers.flatMap((text) => identity.parse(text) ?? []).sort(identity.compare)[0];
  for (const group of groupsOf([...groupBy(moments.keys(), anchorOf)], GROUP_PEOPLE)) {
    parts.coordinator.checkReady();
    const people = await mapAtMost(group, PARALLEL_PEOPLE, async ([anchor]) =>
      anchor === undefined ? undefined : resolver.find(anchor),
    );
    const known = people.filter((person) => person !== undefined);
    const histories = await shortHistoriesOf(parts, known);
    // One at a time, so that only one long history is in memory.
    for (const [place, [, indexes]] of group.entries()) {
      const person = people[place];
      await fill(indexes, person, person && histories[known.indexOf(person)]);
    }
  }
  return rows;
}
