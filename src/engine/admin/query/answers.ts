// The things that are made from a scan of all profiles.

import type { Answers } from "../../../api/answers.ts";
import type { Subject } from "../../../core/config/definitions.ts";
import { audiencesIn, type Pair, type Proposal } from "../../../core/config/proposal.ts";
import type { Column, Question } from "../../../core/config/question.ts";
import type { Entity } from "../../../core/entities/entity.ts";
import type { Json, JsonObject } from "../../../core/json.ts";
import { groupsOf, mapAtMost, NONE } from "../../../util/groups.ts";
import type { NamedPerson } from "../../identity/identity-resolver.ts";
import type { Profile } from "../../profiles/profile-snapshot.ts";
import { throttle } from "../../storage/throttled-store.ts";
import type { ExportParts } from "../export/profiles.ts";
import { Distribution } from "./distribution.ts";
import { EntityExcerpts } from "./entity-excerpts.ts";
import { checkedSizeOf } from "./row-size.ts";
import { PARALLEL_PEOPLE, type Progress, type ScanOptions, scanProfiles } from "./scan.ts";
import { Subjects } from "./subjects.ts";
import { TopRows } from "./top-rows.ts";

const PAGE_BYTES = 2 ** 20;

export interface Ranking {
  /** Without a column, rows are in the order of their ids. */
  sortBy: Column | undefined;
  isDescending: boolean;
  limit: number;
  percentiles?: number[] | undefined;
}

/** Work that yields its progress, and returns its answer. */
export type Answering<Answer> = AsyncGenerator<Progress & { count?: number }, Answer>;

export async function* answerQuery(
  parts: ExportParts,
  question: Question,
  { sortBy, isDescending, limit, percentiles, ...options }: Ranking & ScanOptions,
): Answering<Answers["Query"]> {
  const top = new TopRows(limit, isDescending);
  const distributions = percentiles ? question.columns.map((column) => new Distribution(column)) : NONE;
  let count = 0;
  const scan = scanProfiles(parts, [question], options, ([subject]) => {
    if (!subject || !question.matches(subject)) return;
    count++;
    for (const distribution of distributions) distribution.add(subject);
    const id = idOf(subject);
    top.offer({ id, value: sortBy ? sortBy.valueFor(subject) : id }, () => rowOf(question, subject));
  });
  for await (const progress of scan) yield { ...progress, count };
  return {
    ...(question.entityType && { entity: question.entityType.name }),
    count,
    rows: top.rows(),
    ...(percentiles && {
      percentiles: Object.fromEntries(
        distributions.map((each) => [each.column.name, each.percentiles(percentiles)]),
      ),
    }),
  };
}

/** The id and the columns of every match, some at a time. */
export async function* matchingRows(
  parts: ExportParts,
  question: Question,
  options: ScanOptions,
): AsyncGenerator<JsonObject[]> {
  const rows: JsonObject[] = [];
  let bytes = 0;
  const scan = scanProfiles(
    parts,
    [question],
    { ...options, isFull: () => bytes >= PAGE_BYTES },
    ([subject]) => {
      if (!subject || !question.matches(subject)) return;
      const row = rowOf(question, subject);
      bytes += checkedSizeOf(row);
      rows.push(row);
    },
  );
  for await (const _ of scan) {
    bytes = 0;
    yield rows.splice(0);
  }
}

/** The whole profile or entity of every match, some at a time. */
export async function* matchingProfiles(
  parts: ExportParts,
  question: Question,
  options: ScanOptions,
): AsyncGenerator<(Profile | Entity)[]> {
  const { at, signal } = options;
  const now = parts.clock();
  const reader = new Subjects(throttle(parts), question, now, signal);
  const excerpts = new EntityExcerpts(throttle(parts), question, question.definitions.entityReads, {
    now,
    signal,
  });
  const wholeOf = async (person: NamedPerson): Promise<Profile | Entity | undefined> => {
    const snapshot = await reader.snapshotOf(person, at, (type, key) => excerpts.read(type, key, at));
    return snapshot?.entity ?? snapshot?.profile;
  };
  const people: NamedPerson[] = [];
  const scan = scanProfiles(parts, [question], { ...options, withConsent: true }, ([subject], person) => {
    if (subject && question.matches(subject)) people.push(person);
  });
  for await (const _ of scan) {
    if (people.length === 0) yield [];
    // A profile's size is unknown until it has been read, so a page holds only those that are read together.
    for (const group of groupsOf(people.splice(0), PARALLEL_PEOPLE)) {
      const found = await mapAtMost(group, PARALLEL_PEOPLE, wholeOf);
      const profiles = found.filter((profile) => profile !== undefined);
      for (const profile of profiles) checkedSizeOf(profile);
      yield profiles;
    }
  }
}

export async function* compareDefinitions(
  parts: ExportParts,
  { people, entities, uncounted, edits }: Proposal,
  signal: AbortSignal,
): Answering<Answers["Comparison"]> {
  const { profiles, audiences } = yield* compareAudiences(parts, people, signal);
  for (const pair of entities) audiences.push(...(yield* compareAudiences(parts, pair, signal)).audiences);
  return {
    profiles,
    edits,
    audiences: audiences.filter(({ name }) => !uncounted.some((each) => each.name === name)),
    uncounted,
  };
}

async function* compareAudiences(
  parts: ExportParts,
  pair: Pair,
  signal: AbortSignal,
): Answering<Pick<Answers["Comparison"], "profiles" | "audiences">> {
  const counts = audiencesIn(pair).map((name) => ({
    name,
    membersNow: 0,
    members: 0,
    entering: 0,
    leaving: 0,
  }));
  const views = pair.filter((view) => view !== undefined);
  let profiles = 0;
  yield* scanProfiles(parts, views, { signal }, (subjects) => {
    const held = pair.map((view, index): string[] => {
      const subject = subjects[index];
      return view && subject ? view.definitions.audiencesOf(subject).audiences : NONE;
    });
    profiles++;
    for (const count of counts) {
      const [isIn, willBeIn] = held.map((audiences) => audiences.includes(count.name));
      if (isIn) count.membersNow++;
      if (willBeIn) count.members++;
      if (isIn !== willBeIn) count[isIn ? "leaving" : "entering"]++;
    }
  });
  return { profiles, audiences: counts };
}

/** An entity goes by its key. */
function idOf(subject: Subject): string {
  return subject.entity?.()?.key ?? subject.profileId;
}

function rowOf(question: Question, subject: Subject): JsonObject {
  return { id: idOf(subject), ...valuesOf(question, subject) };
}

export function valuesOf({ columns }: Question, subject: Subject): JsonObject {
  return Object.fromEntries(columns.map(({ name, valueFor }): [string, Json] => [name, valueFor(subject)]));
}
