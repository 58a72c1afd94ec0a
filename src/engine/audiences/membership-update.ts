import { latestArrival } from "../../core/aggregates/imports.ts";
import type { Config } from "../../core/config/config.ts";
import type { KeyOf } from "../../core/identity/identifier.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import { DAY_MS } from "../../core/retention.ts";
import type { Store } from "../../core/store.ts";
import { NEVER } from "../../core/window.ts";
import { assert } from "../../util/assert.ts";
import { mapAtMost } from "../../util/groups.ts";
import type { ClockHistory } from "../coordination/clock-history.ts";
import { TRIAL_MS } from "../coordination/clock-history.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { shardOf } from "../coordination/coordinator.ts";
import type { IdentityResolver, NamedPerson } from "../identity/identity-resolver.ts";
import { relink } from "../identity/relink.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { Erased } from "../storage/erasures.ts";
import type { EventTable } from "../storage/event-table.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import type { Published } from "../storage/published.ts";
import { readPublished, writePublished } from "../storage/published.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { workRequest } from "../storage/work-item.ts";
import { type DirtyKey, DirtySet } from "./dirty-set.ts";
import { awaitingErasure, publishErasure } from "./erasures.ts";
import type { Generations } from "./generations.ts";
import type { Expiry, ShardSubscriber, Subscriber } from "./hooks.ts";
import {
  audiencesWithoutEvents,
  type ComputedProfile,
  type Publisher,
  publish,
  publishPointer,
  without,
} from "./publish.ts";

const PARALLEL_KEYS = 16;
/** A request hands these marks on to every request that it leads to. */
const INHERITED = Mark.IMPORTED | Mark.UPGRADED | Mark.RESTORED;

export interface MembershipUpdateParts {
  store: Store;
  events: EventTable;
  config: Config;
  clockHistory: ClockHistory;
  coordinator: Coordinator;
  erased: Erased;
  keyOf: KeyOf;
  profiles: Profiles;
  generations: Generations;
  log: WorkLog;
  subscriber: Subscriber;
  expiry: Expiry;
}

/**
 * Brings the published rows of some keys up to date, within one step of their shard. When a profile's row changes, it
 * asks for an update of every key that it has gained or lost. So a new link's effects spread only as far as they reach.
 */
export class MembershipUpdate {
  readonly #parts: MembershipUpdateParts;
  readonly #transaction: ShardTransaction;
  readonly #publisher: Publisher;
  readonly #shard: number;
  readonly #subscriber: ShardSubscriber;
  readonly #resolver: IdentityResolver;
  readonly #recomputed = new Set<string>();
  #next = new DirtySet();

  constructor(
    parts: MembershipUpdateParts,
    transaction: ShardTransaction,
    shard: number,
    subscriber: ShardSubscriber,
    resolver: IdentityResolver,
  ) {
    this.#subscriber = subscriber;
    this.#parts = parts;
    this.#transaction = transaction;
    this.#publisher = { config: parts.config, generations: parts.generations, log: parts.log, transaction };
    this.#shard = shard;
    this.#resolver = resolver;
  }

  async run(first: DirtySet): Promise<void> {
    for (let wave = first; wave.size > 0; wave = this.#next) {
      this.#next = new DirtySet();
      const rows = await readPublished(this.#transaction, [...wave.keys()]);
      const updates = [...wave].map(([key, request], index) => ({ key, request, row: rows[index] }));
      await mapAtMost(updates, PARALLEL_KEYS, ({ key, request, row }) => this.#update(key, request, row));
    }
  }

  async #update(key: string, request: DirtyKey, row: Published | undefined): Promise<void> {
    assert(shardOf(this.#parts.coordinator, key) === this.#shard, "a key is updated only by its own shard");
    const { senders = [] } = request;
    const marks = await this.#withUpgrade(request.marks, row);
    if (this.#transaction.isFull) {
      this.#transaction.requests.push(workRequest(key, marks));
      for (const [sender, claim] of senders) this.#transaction.requests.push(workRequest(key, claim, sender));
      return;
    }
    const { erased } = this.#parts;
    if (!erased.isEmpty && (await awaitingErasure(this.#transaction, erased, [key])).length > 0) {
      if (marks & Mark.ERASED) await this.#erase(key, marks, row);
      return;
    }
    const isRecorded = ([sender, claim]: [string, Marks]): boolean =>
      claim === (row?.of === sender || row?.membership?.others.includes(sender) ? Mark.CLAIMS : Mark.DENIES);
    const isDisputed = !senders.every(isRecorded);
    if (!this.#recomputed.has(key))
      await (isDisputed ? this.#recompute(key, marks, row) : this.#consider(key, marks, row));
    if (!this.#recomputed.has(key)) return;
    for (const [sender, claim] of senders) {
      const person = await this.#resolver.find(key);
      const isTogether = person?.id === sender || (person?.id === key && person.keys.includes(sender));
      // The sender read the links at another moment, and nothing else may tell it that they have changed since.
      if (claim !== (isTogether ? Mark.CLAIMS : Mark.DENIES))
        this.#transaction.requests.push(workRequest(sender, Mark.RECOMPUTE | (marks & INHERITED)));
    }
  }

  /** Recomputes the profile only if it must. Most events can change no membership, and are skipped without a read. */
  async #consider(key: string, marks: Marks, row: Published | undefined): Promise<void> {
    const { membership } = row ?? {};
    const { retention } = this.#parts.config;
    // An old event can expire sooner than the profile's timer fires.
    if (marks & Mark.RECOMPUTE || (marks & Mark.IMPORTED && retention.lengthMs))
      return this.#recompute(key, marks, row);
    if (membership) {
      const isDue = membership.timer !== undefined && membership.timer <= this.#transaction.now;
      const isStale = membership.generation !== this.#parts.generations.current;
      return marks & membership.watched || isDue || isStale ? this.#recompute(key, marks, row) : undefined;
    }
    if (!(marks & ALL_NAMES)) return;
    // Another key has forwarded this request because it takes this key for its profile's id, but the row disagrees.
    if (marks & Mark.CLAIMS) return this.#recompute(key, marks, row);
    if (row) return row.of ? this.#ask(row.of, (marks & (ALL_NAMES | INHERITED)) | Mark.CLAIMS) : undefined;

    const { audiences, outlook } = audiencesWithoutEvents(this.#parts.config, key, this.#transaction.now);
    if (marks & outlook.watched || audiences.length > 0) return this.#recompute(key, marks, row);
    outlook.changesAt = Math.min(outlook.changesAt, retention.expiryOf(this.#transaction.now - DAY_MS));
    const alone: ComputedProfile = {
      id: key,
      others: [],
      shared: [],
      tangled: [],
      exists: true,
      audiences,
      outlook,
      imports: [],
      eventCount: 1,
      firstSeen: undefined,
      purgedBefore: undefined,
    };
    await publish(this.#publisher, row, alone, marks);
  }

  async #recompute(key: string, marks: Marks, row: Published | undefined): Promise<void> {
    this.#recomputed.add(key);
    const person = await this.#resolver.find(key);
    if (person?.id === key) return this.#recomputeProfile(person, marks, row);
    const isGone = !person && !(await this.#resolver.isKnown(key));
    if (isGone && marks & ALL_NAMES) await this.#mend(key);

    const id = person?.id ?? "";
    const inherited = marks & INHERITED;
    const recompute = Mark.RECOMPUTE | inherited;
    // The key's events belong to the profile `id`. A new link can change that profile even if the key does not move.
    if (id && marks & (ALL_NAMES | Mark.RECOMPUTE))
      this.#ask(id, inherited | (marks & (ALL_NAMES | Mark.RECOMPUTE)) | Mark.CLAIMS);
    if (id === (row?.of ?? "")) return;
    await publishPointer(this.#publisher, key, row, id, marks);
    if (isGone) writePublished(this.#transaction, key, undefined);
    // The key's latest events may have been skipped here, or forwarded to its former profile.
    if (id) this.#ask(id, inherited | Mark.CLAIMS | (row ? ALL_NAMES : 0), key);
    if (row?.of && row.of !== key) this.#ask(row.of, inherited | Mark.DENIES, key);
    const { others = [], shared = [], tangled = [] } = row?.membership ?? {};
    for (const other of [...others, ...shared]) if (other !== id) this.#ask(other, recompute);
    if (tangled.length > 0) await this.#askAround(key, tangled, recompute);
  }

  async #recomputeProfile(person: NamedPerson, marks: Marks, row: Published | undefined): Promise<void> {
    const { profiles, erased, config, keyOf, coordinator } = this.#parts;
    const { id } = person;
    // The update that announces the erasure asks for this recompute again.
    if (!erased.isEmpty && (await awaitingErasure(this.#transaction, erased, person.keys)).length > 0) return;
    const snapshot = await profiles.observe(person, { now: this.#transaction.now });
    const computed: ComputedProfile = {
      id,
      others: person.keys.filter((key) => key !== id).sort(),
      shared: person.shared.map(keyOf).sort(),
      tangled: person.tangled.map(keyOf).sort(),
      ...resultsOf(snapshot),
      purgedBefore: config.retention.lengthMs && (await this.#expire(person, snapshot, marks, row)),
    };
    const inherited = marks & INHERITED;
    const recompute = Mark.RECOMPUTE | inherited;
    const unreleased = coordinator.shardCount > 1 ? await this.#unreleasedKeys(row, computed) : [];
    for (const key of unreleased) this.#ask(key, recompute | Mark.CLAIMS, id);
    if (unreleased.length > 0) return;
    const latestRow = marks & Mark.UPGRADED ? await this.#publishUpgrade(person, computed, marks, row) : row;
    for (const transition of await publish(this.#publisher, latestRow, computed, marks))
      if (snapshot) await this.#subscriber.onTransition(this.#transaction, transition, snapshot);

    const { others = [], shared = [], tangled = [] } = row?.membership ?? {};
    for (const key of without(computed.others, others)) this.#ask(key, inherited | Mark.CLAIMS, id);
    for (const key of without(others, computed.others)) this.#ask(key, inherited | Mark.DENIES, id);
    for (const key of eitherOnly(shared, computed.shared)) if (key !== id) this.#ask(key, recompute, id);
    if (row?.of && row.of !== id) this.#ask(row.of, inherited | Mark.DENIES, id);
    const retangled = eitherOnly(tangled, computed.tangled);
    if (retangled.length > 0) await this.#askAround(id, retangled, recompute);
  }

  /** Sets the `UPGRADED` mark if the profile's row is from before the store's upgrade, and clears it otherwise. */
  async #withUpgrade(marks: Marks, row: Published | undefined): Promise<Marks> {
    const { generations } = this.#parts;
    if (!row?.membership) return marks;
    const { generation } = row.membership;
    const isDue = generation !== generations.current && (await generations.predatesUpgrade(generation));
    return isDue ? marks | Mark.UPGRADED : marks & ~Mark.UPGRADED;
  }

  /**
   * Publishes the profile as it was just before the upgrade, but under the new rules, and drops those transitions. The
   * caller then publishes the profile as it is now, so a timer or an event since the upgrade still causes a transition.
   */
  async #publishUpgrade(
    person: NamedPerson,
    computed: ComputedProfile,
    marks: Marks,
    row: Published | undefined,
  ): Promise<Published | undefined> {
    const { profiles, generations } = this.#parts;
    const { now } = this.#transaction;
    const at = Math.min(now, generations.upgradedAt, (row?.membership?.timer ?? NEVER) - 1);
    await publish(
      this.#publisher,
      row,
      { ...computed, ...resultsOf(await profiles.observe(person, { now, at })) },
      marks,
    );
    return (await readPublished(this.#transaction, [person.id]))[0];
  }

  /**
   * The gained keys whose own shards have not yet recorded that they belong to this profile. Such a shard may be about to
   * emit the same transition for the key's old profile. So a transition that the subscriber reacts to must wait for those
   * shards, each of which then asks for this recompute again.
   */
  async #unreleasedKeys(
    row: Published | undefined,
    { id, others, audiences }: ComputedProfile,
  ): Promise<string[]> {
    const { coordinator, subscriber } = this.#parts;
    const changed = eitherOnly(row?.membership?.audiences ?? [], audiences);
    if (!changed.some((audience) => subscriber.reactsTo(audience))) return [];
    const gained = without(others, row?.membership?.others ?? []).filter(
      (key) => shardOf(coordinator, key) !== this.#shard,
    );
    const rows = await readPublished(this.#transaction, gained);
    return gained.filter((_, index) => rows[index]?.of !== id);
  }

  /** Resolves to the time before which the profile's events have been purged, if any have. */
  async #expire(
    person: NamedPerson,
    snapshot: ProfileSnapshot | undefined,
    marks: Marks,
    row: Published | undefined,
  ): Promise<number | undefined> {
    const { config, clockHistory, log, profiles, expiry } = this.#parts;
    const { retention } = config;
    if (snapshot && !snapshot.hasExpired) return undefined;
    const { now } = this.#transaction;
    const confirmed = Math.min(clockHistory.confirmedNow(), now);
    const keptFrom = retention.keptFrom(confirmed);
    // What has expired only by a clock that may be wrong is kept for now.
    const isInDoubt = keptFrom < retention.keptFrom(now);
    if (isInDoubt)
      this.#transaction.setTimer(now + Math.min(now - confirmed, TRIAL_MS), "followUp", person.id);
    const hasEventsLeft = snapshot || (isInDoubt && (await profiles.observe(person, { now: confirmed })));
    const requestRecompute = (keys: string[]): Promise<void> =>
      log.post(keys.map((key) => workRequest(key, Mark.RECOMPUTE | (marks & INHERITED))));
    if (!hasEventsLeft && keptFrom > 0 && (await expiry.removeProfile(person, keptFrom, requestRecompute)))
      await requestRecompute(person.keys);
    if (!snapshot) return undefined;
    const isDue = row?.membership?.purgedBefore !== keptFrom || marks & (Mark.IMPORTED | Mark.RECOMPUTE);
    if (isDue) await expiry.dropEvents(person, keptFrom, latestArrival(snapshot.imports));
    return keptFrom;
  }

  async #erase(key: string, marks: Marks, row: Published | undefined): Promise<void> {
    const serial = this.#parts.erased.toAnnounce(key) ?? 0;
    publishErasure(this.#transaction, { key, serial, isProfileId: Boolean(marks & Mark.CLAIMS) }, row);
    await this.#subscriber.onErasure(this.#transaction, key);
    // The profiles around the key are recomputed, since a shared identifier survives, and new events may have come.
    for (const each of new Set([key, row?.of || key, ...(row?.membership?.shared ?? [])]))
      this.#transaction.requests.push(workRequest(each, Mark.RECOMPUTE));
  }

  /** An event that arrived while its profile was being removed may have lost its links, so they are written again. */
  async #mend(key: string): Promise<void> {
    await relink(this.#parts, key);
    if (await this.#resolver.isKnown(key)) this.#transaction.requests.push(workRequest(key, Mark.RECOMPUTE));
  }

  /** A tangle forms or clears for a whole cluster at once, and may change profiles at its far end. */
  async #askAround(sender: string, keys: string[], recompute: Marks): Promise<void> {
    for (const key of keys)
      for (const neighbour of await this.#resolver.neighboursOf(key)) this.#ask(neighbour, recompute, sender);
  }

  #ask(key: string, marks: Marks, sender?: string): void {
    if (shardOf(this.#parts.coordinator, key) === this.#shard) this.#next.add(key, marks, sender);
    else this.#transaction.requests.push(workRequest(key, marks, sender));
  }
}

function resultsOf(
  snapshot: ProfileSnapshot | undefined,
): Omit<ComputedProfile, "id" | "others" | "shared" | "tangled"> {
  return {
    exists: snapshot !== undefined,
    audiences: snapshot?.audiences ?? [],
    outlook: snapshot?.outlook ?? { watched: ALL_NAMES, changesAt: NEVER },
    imports: snapshot?.imports ?? [],
    eventCount: snapshot?.eventCount ?? 0,
    firstSeen: snapshot?.firstSeen,
  };
}

function eitherOnly(a: string[], b: string[]): string[] {
  return [...without(a, b), ...without(b, a)];
}
