import { compileEdition } from "../../core/entities/edition.ts";
import { tagOf } from "../../core/entities/ids.ts";
import { isSameJson } from "../../core/json.ts";
import { mapAtMost } from "../../util/groups.ts";
import { shouldYield, yieldToOthers } from "../../util/scheduler.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { EventWriter } from "../ingest/event-writer.ts";
import { NewReferences } from "../ingest/new-references.ts";
import { tooSlow, type WorkLog } from "../jobs/work-log.ts";
import type { Job } from "../jobs/worker.ts";
import { dropReferences, type EntityPurgeParts, forgetIfEmpty } from "../removal/entity-purge.ts";
import type { StoredEdition } from "../storage/editions.ts";
import type { EventRow } from "../storage/event-table.ts";
import { type SequenceId, type SequenceIds, timeOfSequenceId } from "../storage/sequence-ids.ts";
import { recomputeItem } from "../storage/work-item.ts";

/** A build that is cut off goes on from where it last recorded. */
const RECORD_EVERY_MS = 1000;
const PARALLEL_ENTITIES = 8;
const COMMIT_ATTEMPTS = 4;
const WORKING_IDLE_MS = 20;

interface EditionJobParts extends EntityPurgeParts {
  coordinator: Coordinator;
  sequenceIds: SequenceIds;
  log: WorkLog;
  eventWriter: EventWriter;
  /** Asks for the configuration to be put in force again, since what is built has changed. */
  onChange(): void;
}

/**
 * Builds new editions of entity types from history, and deletes those that no server has any more. The server that
 * holds the first shard does that. Every server watches for the end of a build.
 */
export class EditionJob implements Job {
  readonly #parts: EditionJobParts;
  /** The work that is under way. It yields whether it can go on at once. */
  #work: AsyncGenerator<boolean> | undefined;

  constructor(parts: EditionJobParts) {
    this.#parts = parts;
  }

  get idleMs(): number | undefined {
    return this.#work && WORKING_IDLE_MS;
  }

  async backlog(): Promise<number> {
    const { editions, config } = this.#parts;
    return (
      config.building.length +
      editions.all.filter(({ state }) => state !== "built").length +
      (await this.#unused()).length
    );
  }

  async step(): Promise<boolean> {
    const { coordinator, onChange } = this.#parts;
    if (this.#isOutOfDate) onChange();
    const work = coordinator.heldShards().includes(0) ? (this.#work ?? (await this.#nextWork())) : undefined;
    // The work is dropped if this step fails, since a generator that has thrown would look like one that has ended.
    this.#work = undefined;
    if (!work) return false;
    coordinator.checkReady();
    const { done, value } = await work.next();
    if (!done) this.#work = work;
    return done || value;
  }

  async finish(): Promise<void> {
    await this.#work?.return(undefined);
  }

  get #isOutOfDate(): boolean {
    const { config, editions } = this.#parts;
    const { building, definitions } = config;
    return (
      (building.length > 0 && building.every(({ edition }) => editions.isBuilt(edition.id))) ||
      building.some(({ edition }) => !editions.all.some(({ id }) => id === edition.id)) ||
      definitions.entityTypes.some(({ edition }) => !editions.isBuilt(edition.id))
    );
  }

  async #nextWork(): Promise<AsyncGenerator<boolean> | undefined> {
    const { editions, sequenceIds } = this.#parts;
    // A server that has just asked for an edition may not have said so in its heartbeat yet.
    const unused = (await this.#unused()).filter(({ changedIn }) => this.#hasSettled(changedIn));
    const isUnused = ({ id, changedIn }: StoredEdition): boolean =>
      unused.some((each) => each.id === id && each.changedIn === changedIn);
    if (unused.length > 0)
      await editions.change((all) =>
        all.map((each) =>
          isUnused(each) ? { ...each, state: "retired", changedIn: sequenceIds.next() } : each,
        ),
      );
    const building = editions.all.filter(({ state }) => state === "building");
    const retired = editions.all.find(({ state }) => state === "retired");
    return building.length > 0 ? this.#build(building) : retired && this.#delete(retired);
  }

  async #unused(): Promise<StoredEdition[]> {
    const { config, editions, coordinator } = this.#parts;
    const own = [...config.definitions.entityTypes, ...config.building].map(({ edition }) => edition.id);
    const foreign = editions.all.filter(({ id, state }) => state !== "retired" && !own.includes(id));
    const ofOthers = foreign.length > 0 ? await coordinator.keysOfOthers() : [];
    return foreign.filter(({ id }) => !ofOthers.includes(id));
  }

  /** Editions that were asked for together are built together. */
  async *#build(building: StoredEdition[]): AsyncGenerator<boolean> {
    const { events, editions, sequenceIds } = this.#parts;
    const { progress } = building[0] as StoredEdition;
    const stored = building.filter((each) => isSameJson(each.progress, progress));
    const record = (fields: Partial<StoredEdition>): Promise<void> =>
      editions.change((all) =>
        all.map((each) =>
          each.state === "building" && stored.some(({ id }) => id === each.id)
            ? { ...each, ...fields }
            : each,
        ),
      );
    if (!progress) yield* this.#untilEveryWriterKnows();
    // Later rows have their references. Some earlier ones do too, and a second reference counts as a duplicate.
    const before = progress?.before ?? sequenceIds.next();
    const references = new NewReferences(
      this.#parts,
      stored.map(({ rule }) => compileEdition(rule)),
    );
    // A walk cannot begin in the middle, but it always has the same order.
    let skipsUntil = progress?.anchorKey;
    let recordedAt = performance.now();
    for await (const page of events.walk()) {
      const start =
        skipsUntil === undefined ? 0 : page.findIndex(({ anchorKey }) => anchorKey === skipsUntil);
      const rows = start < 0 ? [] : page.slice(start);
      if (rows.length > 0) skipsUntil = undefined;
      await this.#refer(
        references,
        rows.filter(({ sequenceId }) => sequenceId < before),
      );
      const anchorKey = rows.at(-1)?.anchorKey;
      if (anchorKey && performance.now() - recordedAt > RECORD_EVERY_MS) {
        await this.#commit(references);
        await record({ progress: { before, anchorKey } });
        recordedAt = performance.now();
      }
      yield true;
    }
    await this.#commit(references);
    // If that anchor has been purged meanwhile, everything was skipped, and the build begins again.
    await record({ state: skipsUntil === undefined ? "built" : "building", progress: undefined });
  }

  async #refer(references: NewReferences, rows: EventRow[]): Promise<void> {
    for (const row of rows) {
      if (shouldYield()) await yieldToOthers();
      const { anchorKey, sequenceId } = row;
      const stored = row.events();
      for (const { event, index } of stored) {
        if (this.#parts.erased.drops(anchorKey, { datedAt: event.time })) continue;
        references.add(event, row.characters / stored.length, [anchorKey, sequenceId, index], "history");
        if (references.isFull) await this.#commit(references);
      }
    }
  }

  async #commit(references: NewReferences): Promise<void> {
    const { config, log, sequenceIds } = this.#parts;
    for (let attempt = 1; attempt <= COMMIT_ATTEMPTS; attempt++) {
      const sequenceId = sequenceIds.next();
      const content = references.finish(sequenceId, { isBuilt: true, needsName: () => true });
      const vocabulary = config.vocabulary.hash;
      if (
        content.rows.length === 0 ||
        (await log.commit({ sequenceId, ...content, vocabulary, linking: [] }))
      )
        return references.clear();
    }
    throw tooSlow();
  }

  async *#delete({ id: edition, rule }: StoredEdition): AsyncGenerator<boolean> {
    const parts = this.#parts;
    const { entities, editions, rollups, log } = parts;
    yield* this.#untilEveryWriterKnows();
    for await (const page of entities.pages(tagOf(rule.type))) {
      await mapAtMost(page, PARALLEL_ENTITIES, async ({ id }) => {
        if ((await rollups.read(id))?.head.edition === edition) await rollups.discard(id);
        await dropReferences(
          parts,
          id,
          (row) => row.edition === edition,
          () => false,
        );
        await forgetIfEmpty(parts, id);
      });
      await log.post(page.map(({ id }) => recomputeItem(id)));
      yield true;
    }
    await editions.change((all) => all.filter(({ id }) => id !== edition));
  }

  /** Ends once every server has read the editions, and every commit from before then has landed. */
  async *#untilEveryWriterKnows(): AsyncGenerator<boolean> {
    const { coordinator, eventWriter, sequenceIds } = this.#parts;
    await coordinator.untilOthersHaveLooked();
    await eventWriter.flush();
    const knownIn = sequenceIds.next();
    while (!this.#hasSettled(knownIn)) yield false;
  }

  #hasSettled(sequenceId: SequenceId): boolean {
    return this.#parts.coordinator.hasSettled({ sequenceId, writtenAt: timeOfSequenceId(sequenceId) }, 0);
  }
}
