import { isRefusal } from "../../core/consent/statements.ts";
import {
  type EntityName,
  entityIdOf,
  idOfEntity,
  isUnownedLog,
  unownedLogOf,
} from "../../core/entities/ids.ts";
import { type Identifier, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Mutation, Store } from "../../core/store.ts";
import { groupsOf, mapAtMost } from "../../util/groups.ts";
import { pause } from "../../util/sleep.ts";
import { erasureNotices } from "../actions/erasure-notices.ts";
import type { FiringLog } from "../actions/firing-log.ts";
import type { ClockHistory } from "../coordination/clock-history.ts";
import { auditRow } from "../identity/audit.ts";
import { forgetStatements } from "../identity/consent.ts";
import { Conflict } from "../identity/corrections.ts";
import type { NamedPerson } from "../identity/identity-resolver.ts";
import { relink } from "../identity/relink.ts";
import { asPerson } from "../identity/subjects.ts";
import type { EventWriter } from "../ingest/event-writer.ts";
import type { RejectedLog } from "../ingest/rejected.ts";
import { tooSlow, type WorkLog } from "../jobs/work-log.ts";
import type { Profiles } from "../profiles/profiles.ts";
import { forgetCaps } from "../storage/caps.ts";
import type { Erasure } from "../storage/erasures.ts";
import { erasureRow, writeErasure } from "../storage/erasures.ts";
import type { Entry } from "../storage/event-log.ts";
import { readFired } from "../storage/firing-records.ts";
import type { LinkRow } from "../storage/links.ts";
import type { RollupTable } from "../storage/rollup-table.ts";
import type { Clock, SequenceIds } from "../storage/sequence-ids.ts";
import { type SequenceId, timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { recomputeItem } from "../storage/work-item.ts";
import { forgetIfEmpty, forgetTraits, notePurge, refreshEntities } from "./entity-purge.ts";
import { planErasure } from "./erasure-plan.ts";
import { forgetRecords } from "./firing-records.ts";
import type { PurgeParts } from "./purge.ts";
import { type Fate, purgeEvents, purgeLinks, purgeName } from "./purge.ts";
import type { ScopeParts } from "./scope.ts";
import { forgetPayloads } from "./verdict-payloads.ts";

const PARALLEL_KEYS = 8;
const MAX_CLOCK_WAIT_MS = 5000;
/** A person can have any number of identifiers past a limit, so those are recorded in rows of their own. */
const KEYS_PER_ROW = 1000;

export interface ErasureOptions {
  actor?: string;
  /** If it is given, nobody is erased unless the plan still has this version. */
  version?: string | undefined;
}

export interface EraserParts extends PurgeParts, ScopeParts {
  store: Store;
  clock: Clock;
  clockHistory: ClockHistory;
  sequenceIds: SequenceIds;
  rollups: RollupTable;
  log: WorkLog;
  eventWriter: EventWriter;
  rejected: RejectedLog;
  firings: FiringLog;
}

/** Removes a profile's rows before it answers, so reads need no way to hide them. */
export class Eraser {
  readonly #parts: EraserParts;

  constructor(parts: EraserParts) {
    this.#parts = parts;
  }

  /** Resolves to the profile's id, or to undefined if there is no such profile. Throws `Conflict`. */
  async erase(
    profiles: Profiles,
    ref: string,
    { actor, version }: ErasureOptions = {},
  ): Promise<string | undefined> {
    const parts = this.#parts;
    const { keyOf, coordinator, erased } = parts;
    const plan = await planErasure(parts, profiles, ref);
    if (!plan) return undefined;
    if (version !== undefined && version !== plan.version)
      throw new Conflict("The profile's identifiers have changed since it was shown, so nobody was erased.");
    const { person } = plan;
    const [own, shared, beyond] = [plan.own.map(keyOf), plan.shared.map(keyOf), plan.beyond.map(keyOf)];

    const at = await this.#timeOfErasure(profiles, { ...person, keys: [...own, ...shared] });
    const record = { at, serial: erased.nextSerial([...own, ...shared, ...beyond], at), id: person.id };
    // The profile's own row goes last, so a request that fails before it can be sent again and finds the same person.
    const erasures: RecordedErasure[] = [];
    for (const keys of groupsOf(beyond, KEYS_PER_ROW))
      erasures.push(await this.#record({ ...record, own: [], shared: keys }, []));
    const notices = erasureNotices(parts.config, record, plan.own);
    const passedOn = { rows: notices.flatMap(({ rows }) => rows), items: notices.map(({ item }) => item) };
    // Where a commit can land in part, an erasure must not land without its notices. So they go first.
    if (coordinator.policy.rowsCanLandLate && notices.length > 0)
      await this.#commit(parts.sequenceIds.next(), passedOn.rows.splice(0), passedOn.items.splice(0));
    const rows = [auditRow(parts, "erase", [person.id], actor), ...passedOn.rows];
    erasures.push(await this.#record({ ...record, own, shared }, rows, passedOn.items));
    await this.#carryOut(erasures);
    for (const { firing } of notices) parts.firings.note(firing);
    return person.id;
  }

  /**
   * Erases an entity's traits and its unowned events. People's events stay, and still count for it. Resolves to false
   * if nothing is stored of it. The type need not be configured any more.
   */
  async eraseEntity(profiles: Profiles, name: EntityName, actor: string | undefined): Promise<boolean> {
    const parts = this.#parts;
    const id = idOfEntity(parts.keyOf, name.type, name.key);
    const own = [unownedLogOf(id)];
    const [[stored], hasUnowned, [records = []]] = await Promise.all([
      parts.entities.namesOf([id]),
      parts.events.hasAny(unownedLogOf(id)),
      readFired(parts.store, [id], undefined, 1),
    ]);
    if (!stored && !hasUnowned && records.length === 0) return false;
    const at = await this.#timeOfErasure(profiles, asPerson(id, name));
    await notePurge(parts, id, name);
    const erasure = { at, serial: parts.erased.nextSerial(own, at), id: unownedLogOf(id), own, shared: [] };
    await this.#carryOut([await this.#record(erasure, [auditRow(parts, "erase", [id], actor)])]);
    return true;
  }

  async #carryOut(erasures: RecordedErasure[]): Promise<void> {
    const { store, clock, coordinator, log, eventWriter } = this.#parts;
    await Promise.all([coordinator.untilOthersHaveLooked(), eventWriter.flush()]);
    for (const erasure of erasures) {
      const requests = await this.purge(erasure, { isLast: false });
      await Promise.all([
        log.post(requests),
        writeErasure(store, { sequenceId: erasure.madeIn, erasure: { ...erasure, deletedAt: clock() } }),
      ]);
    }
    const aheadMs = (erasures[0]?.at ?? 0) - clock();
    if (aheadMs > 1) await pause(Math.min(aheadMs, MAX_CLOCK_WAIT_MS));
  }

  /**
   * Deletes all that an erasure covers, and leaves alone what has come since. It runs twice: in the request, and again
   * once every write that was then under way has landed. Resolves to the requests that tell the shards.
   */
  async purge(erasure: Erasure, { isLast }: { isLast: boolean }): Promise<WorkItem[]> {
    const parts = this.#parts;
    const { store, log, rejected, firings, rollups } = parts;
    const { at, id, own, shared, madeIn = "", deletedAt = Number.POSITIVE_INFINITY } = erasure;
    const keys = [...own, ...shared];
    if (keys.length === 0) return [];
    const [names, sharedNames] = [await this.#namesOf(own), await this.#namesOf(shared)];
    // Sequence ids never go back, so this also covers what was recorded while the clock was ahead.
    const before = isLast ? at : Math.max(at, timeOfSequenceId(madeIn) + 1);
    await rejected.forget([...names, ...sharedNames].map(valueOfIdentifier), before);
    await firings.forget(keys, before);

    // Events are deleted before links. Otherwise a person who shared a device would briefly gain the device's events.
    await mapAtMost(keys, PARALLEL_KEYS, async (key) => {
      const isShared = !own.includes(key);
      const fateOf = ({ event, sequenceId }: Entry): Fate =>
        event.time < at || sequenceId < madeIn ? "gone" : "kept";
      await purgeEvents(parts, key, fateOf, { keeps: isShared ? isRefusal : () => false });
      await forgetStatements(store, key, before, { isShared });
      await rollups.discard(key, { leavesBlank: !isLast });
      await forgetCaps(store, key, before);
      await refreshEntities(parts, key, { isLast });
    });
    if (isUnownedLog(id)) {
      await forgetTraits(parts, entityIdOf(id), at);
      await rollups.discard(entityIdOf(id), { leavesBlank: !isLast });
      if (isLast) await forgetIfEmpty(parts, entityIdOf(id));
      await log.post([recomputeItem(entityIdOf(id))]);
    }
    await forgetRecords(store, keys, { through: deletedAt, isLast });
    await forgetPayloads(parts, { keys, through: deletedAt, isLast });

    const affected = new Set(keys);
    const onUnlinked = async (others: string[]): Promise<void> => {
      await log.post(others.filter((key) => !affected.has(key)).map(recomputeItem));
      for (const key of others) affected.add(key);
    };
    const isOld = (link: LinkRow): boolean => link.madeIn < madeIn || timeOfSequenceId(link.madeIn) < at;
    // An outgoing link goes with its event, even if the event was sent again to a server that had not yet heard of the erasure.
    const isOfErasedEvent = (link: LinkRow): boolean =>
      link.kind === "outgoing" && (isOld(link) || (link.time as number) < at);
    // A server with a fast clock gives a later sequence id to a correction that it made just before the erasure.
    const isEarlierCorrection = ({ kind }: LinkRow): boolean =>
      !isLast && (kind === "merge" || kind === "unlink");
    const isDoomed = (link: LinkRow): boolean =>
      isOld(link) || isOfErasedEvent(link) || isEarlierCorrection(link);
    for (const name of names) await purgeLinks(parts, name, isDoomed, onUnlinked);
    for (const name of sharedNames) await purgeLinks(parts, name, isOfErasedEvent, onUnlinked);
    await mapAtMost([...affected], PARALLEL_KEYS, (key) => purgeName(parts, key));
    // A new event may have arrived during the purge and lost its links to it, so they are written again.
    await mapAtMost(keys, PARALLEL_KEYS, (key) => relink(parts, key));
    return keys.map((key) => ({ type: "erased", key, isProfileId: key === id }));
  }

  /** The erasure is dated after the person's last event, which another server's clock may have put a little in the future. */
  async #timeOfErasure(profiles: Profiles, person: NamedPerson): Promise<number> {
    const { clock, clockHistory, coordinator } = this.#parts;
    const lastSeen = Date.parse((await profiles.observe(person, {}))?.profile.lastSeen ?? "") || 0;
    coordinator.checkReady();
    const now = clock();
    const isPlausible =
      lastSeen <=
      Math.max(now, clockHistory.surelyPassed) + Math.max(MAX_CLOCK_WAIT_MS, coordinator.settlingMs);
    return Math.max(now, isPlausible ? lastSeen : 0) + 1;
  }

  async #record(fields: Erasure, otherRows: Mutation[], items: WorkItem[] = []): Promise<RecordedErasure> {
    const { sequenceIds, erased } = this.#parts;
    const erasure = { ...fields, madeIn: sequenceIds.next() };
    const rows = [...otherRows, erasureRow({ sequenceId: erasure.madeIn, erasure })];
    await this.#commit(erasure.madeIn, rows, items);
    erased.add(erasure);
    return erasure;
  }

  async #commit(sequenceId: SequenceId, rows: Mutation[], items: WorkItem[]): Promise<void> {
    if (!(await this.#parts.log.commit({ sequenceId, rows, items, linking: [] }))) throw tooSlow();
  }

  async #namesOf(keys: string[]): Promise<Identifier[]> {
    const names = await this.#parts.links.namesOf(keys);
    return names.filter((name) => name !== undefined);
  }
}

type RecordedErasure = Erasure & { madeIn: SequenceId };
