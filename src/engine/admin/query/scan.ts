import type { Subject } from "../../../core/config/definitions.ts";
import type { View } from "../../../core/config/view.ts";
import { mapAtMost, NONE } from "../../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../../util/scheduler.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import { throttle } from "../../storage/throttled-store.ts";
import { namedEntities } from "../export/entities.ts";
import { allPeople, type ExportParts } from "../export/profiles.ts";
import { EntityExcerpts } from "./entity-excerpts.ts";
import { type History, shortHistoriesOf } from "./histories.ts";
import { Subjects } from "./subjects.ts";

export const PARALLEL_PEOPLE = 8;

export interface Progress {
  /** How many profiles have been read. */
  profiles: number;
  /** How far the scan has come, from 0 to 1. Null on a store that does not walk in the order of keys. */
  share: number | null;
}

export interface ScanOptions {
  /** Profiles are computed as of this instant, without any later events. */
  at?: number | undefined;
  signal: AbortSignal;
}

interface VisitOptions extends ScanOptions {
  withConsent?: boolean;
  /** Whether the visits have gathered so much that the scan must yield before it begins another. */
  isFull?: () => boolean;
}

/** It is given one subject for each view, or undefined where that view finds no events. */
type Visit = (subjects: (Subject | undefined)[], person: NamedPerson) => void;

/** Visits every profile once, or every entity if the views are of one type. It yields after each group of them. */
export async function* scanProfiles(
  direct: ExportParts,
  views: View[],
  { at, signal, withConsent = false, isFull = () => false }: VisitOptions,
  visit: Visit,
): AsyncGenerator<Progress> {
  const parts = throttle(direct);
  const now = parts.clock();
  const readers = views.map((view) => new Subjects(parts, view, now, signal));
  const entityType = views[0]?.entityType;
  const readsEntities = views.some(({ entityReads }) => entityReads.length > 0);
  const excerpts = views.map((view) => new EntityExcerpts(parts, view, view.entityReads, { now, signal }));
  const subjectsOf = (person: NamedPerson, history: History | undefined): Promise<(Subject | undefined)[]> =>
    Promise.all(
      readers.map(async (reader, index) => {
        const subject = history
          ? reader.fromHistory(person, history, at)
          : await reader.fromStore(person, at);
        return excerpts[index]?.addTo(subject, at);
      }),
    );
  const options = { withConsent: withConsent || readers.some(({ readsConsent }) => readsConsent) };
  const prefersRollups = at === undefined && readers.every(({ isCoveredByRollups }) => isCoveredByRollups);
  let profiles = 0;
  let latestId = "";
  let isInOrder = true;
  const meet = (subjects: (Subject | undefined)[], person: NamedPerson): void => {
    if (!subjects.some(Boolean)) return;
    profiles++;
    for (const { budget } of views) budget.refill();
    visit(subjects, person);
  };
  // Ids are hashes, so they are spread evenly.
  const progress = (): Progress => ({
    profiles,
    share: isInOrder ? Number.parseInt(`0${latestId.slice(0, 4)}`, 16) / 2 ** 16 : null,
  });

  for await (const people of entityType ? namedEntities(direct, entityType) : allPeople(direct, options)) {
    const histories = entityType ? NONE : await shortHistoriesOf(parts, people, { prefersRollups });
    /** Those who need a further read of the store. */
    const others: [NamedPerson, History | undefined][] = [];
    for (const [index, person] of people.entries()) {
      if (shouldYield()) await yieldToOthers();
      signal.throwIfAborted();
      const history = readers.every((reader) => reader.canUseHistoryOf(person))
        ? histories[index]
        : undefined;
      if (history && !readsEntities)
        meet(
          readers.map((reader) => reader.fromHistory(person, history, at)),
          person,
        );
      else others.push([person, history]);
      isInOrder &&= person.id > latestId;
      latestId = person.id;
      if (isFull()) yield progress();
    }
    do {
      await mapAtMost(others.splice(0), PARALLEL_PEOPLE, async ([person, history]) => {
        if (shouldYield()) await yieldToOthers();
        if (isFull()) others.push([person, history]);
        else meet(await subjectsOf(person, history), person);
      });
      yield progress();
    } while (others.length > 0);
  }
}
