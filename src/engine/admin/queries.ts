import type { Answers } from "../../api/answers.ts";
import type { Definitions } from "../../core/config/definitions.ts";
import type { Proposal } from "../../core/config/proposal.ts";
import type { Question } from "../../core/config/question.ts";
import type { Entity, EntityType } from "../../core/entities/entity.ts";
import { type EntityName, isEntityId } from "../../core/entities/ids.ts";
import type { JsonObject } from "../../core/json.ts";
import { FiringRecords, type ShownRecord } from "../actions/firing-records.ts";
import type { StitchedEvent } from "../ingest/event-sink.ts";
import type { Profile } from "../profiles/profile-snapshot.ts";
import type { RollupRequests } from "../profiles/rollups/rollup-requests.ts";
import { throttle } from "../storage/throttled-store.ts";
import { allEntities } from "./export/entities.ts";
import { allEvents } from "./export/events.ts";
import { exportPerson, type PersonItem, type PersonParts } from "./export/person.ts";
import { allProfiles, type Selection } from "./export/profiles.ts";
import { type Preview, preview } from "./preview.ts";
import {
  type Answering,
  answerQuery,
  compareDefinitions,
  matchingProfiles,
  matchingRows,
  type Ranking,
} from "./query/answers.ts";
import type { ScanOptions } from "./query/scan.ts";
import { type Moment, type TrainingRow, trainingRows } from "./query/training-rows.ts";

export { attributeColumns, chosenColumns } from "./export/attribute-types.ts";
export {
  type ColumnType,
  EXPORT_FORMAT,
  type Header as ExportHeader,
  type Trailer as ExportTrailer,
  type TypedColumn,
} from "./export/format.ts";
export type { Answering, Selection, TrainingRow };

/** `entity` is set if the action fired for one. It is null once nothing is left of that entity. */
type ExportedFiring = ShownRecord & { entity?: EntityName | null | undefined };

type QueryParts = Parameters<typeof allEvents>[0] & PersonParts;

/** Questions about many profiles at once. Each keeps the configuration that it began with, whatever a reload does. */
export class Queries {
  readonly #parts: QueryParts;
  readonly #rollupRequests: RollupRequests;

  constructor(parts: QueryParts, rollupRequests: RollupRequests) {
    this.#parts = parts;
    this.#rollupRequests = rollupRequests;
  }

  events(): AsyncGenerator<StitchedEvent[]> {
    return allEvents({ ...this.#parts });
  }

  profiles(selection: Selection): AsyncGenerator<Profile[]> {
    return allProfiles({ ...this.#parts }, this.#rollupRequests, selection);
  }

  entities(type: EntityType, selection: Selection): AsyncGenerator<Entity[]> {
    return allEntities({ ...this.#parts }, this.#rollupRequests, type, selection);
  }

  async *firings(action: string | undefined): AsyncGenerator<ExportedFiring[]> {
    const parts = throttle(this.#parts);
    for await (const { records } of new FiringRecords(parts).all(action)) {
      const ids = [...new Set(records.map(({ profile }) => profile).filter(isEntityId))];
      const names = new Map(
        (await parts.entities.namesOf(ids)).map((name, index) => [ids[index], name ?? null]),
      );
      yield records.map((record) =>
        names.has(record.profile) ? { ...record, entity: names.get(record.profile) } : record,
      );
    }
  }

  person(ref: string): Promise<AsyncGenerator<PersonItem[]> | undefined> {
    return exportPerson({ ...this.#parts }, ref);
  }

  answer(question: Question, options: Ranking & ScanOptions): Answering<Answers["Query"]> {
    return answerQuery({ ...this.#parts }, question, options);
  }

  matchingRows(question: Question, options: ScanOptions): AsyncGenerator<JsonObject[]> {
    return matchingRows({ ...this.#parts }, question, options);
  }

  matchingProfiles(question: Question, options: ScanOptions): AsyncGenerator<(Profile | Entity)[]> {
    return matchingProfiles({ ...this.#parts }, question, options);
  }

  trainingRows(question: Question, moments: Moment[], signal: AbortSignal): AsyncGenerator<TrainingRow[]> {
    return trainingRows({ ...this.#parts }, question, moments, signal);
  }

  compare(proposal: Proposal, signal: AbortSignal): Answering<Answers["Comparison"]> {
    return compareDefinitions({ ...this.#parts }, proposal, signal);
  }

  preview(definitions: Definitions, ref: string | undefined, signal: AbortSignal): Promise<Preview> {
    return preview(this.#parts, definitions, ref, signal);
  }
}
