import { isEntityId, isPersonKey } from "../../core/entities/ids.ts";
import { eitherOnly, groupsOf, mapAtMost, without } from "../../util/groups.ts";
import type { Patience } from "../../util/patience.ts";
import { type RelinkParts, relink, rename } from "../identity/relink.ts";
import type { Editions } from "../storage/editions.ts";
import { NOTHING_COUNTED, type Published } from "../storage/published.ts";
import { type Addition, addInPlace, type InPlaceParts } from "./add-in-place.ts";
import { announceErasure, awaitingErasure } from "./erasures.ts";
import { newcomersAmong, publishNewcomers } from "./first-events.ts";
import { noteEntityChanges } from "./following.ts";
import type { ShardSubscriber } from "./hooks.ts";
import { meetOtherShards } from "./new-logins.ts";
import { isCounted } from "./pasts.ts";
import type { Cached } from "./profile-cache.ts";
import { publishPointer, publishProfile } from "./publish.ts";
import type {
  Recomputed,
  RecomputedPointer,
  RecomputedProfile,
  RecomputeParts,
  StepView,
} from "./recompute.ts";
import { recompute } from "./recompute.ts";
import { canChange, isUpToDate, type UpdateRequest } from "./shard-backlog.ts";
import type { StepRequests } from "./step-requests.ts";

const PARALLEL_KEYS = 16;
/** A profile that waits for other keys is woken by their answers. In case none comes, it asks again less and less often. */
const FIRST_WAIT_MS = 100;
const MAX_WAIT_MS = 2000;

export type MembershipUpdateParts = RecomputeParts & InPlaceParts & RelinkParts & { editions: Editions };

export interface UpdateView extends StepView {
  /** Whether every key whose work items are all done has a published row. */
  hasRowForEveryKey: boolean;
  subscriber: ShardSubscriber;
  patience: Patience;
  /** Asks for another step. */
  wake(): void;
}

interface Job {
  request: UpdateRequest;
  row: Published | undefined;
}

/**
 * Brings the published rows of some keys up to date, within one step of their shard. When a key's row changes, it asks
 * for an update of the keys that the change concerns. So a new link's effects spread only as far as they reach.
 */
export class MembershipUpdate {
  readonly #parts: MembershipUpdateParts;
  readonly #view: UpdateView;
  readonly #requests: StepRequests;
  readonly #recomputed = new Set<string>();

  constructor(parts: MembershipUpdateParts, view: UpdateView, requests: StepRequests) {
    this.#parts = parts;
    this.#view = view;
    this.#requests = requests;
  }

  async run(): Promise<void> {
    const { cache, transaction } = this.#view;
    for (let wave = this.#requests.nextWave(); wave.length > 0; wave = this.#requests.nextWave()) {
      const keys = wave.map(({ key }) => key);
      const entries = await cache.load(keys);
      const erasing = await awaitingErasure(transaction, this.#parts.erased, keys);
      const additions: (Addition & Job)[] = [];
      const reads: Job[] = [];
      const unpublished: UpdateRequest[] = [];
      for (const [index, request] of wave.entries()) {
        const entry = entries[index] as Cached;
        const way = erasing.includes(request.key)
          ? await this.#erase(request, entry.row)
          : this.#route(request, entry);
        if (way === "read" && !entry.row && this.#mayBeNew(request.key)) unpublished.push(request);
        else if (way === "read") reads.push({ request, row: entry.row });
        else if (way !== "done") additions.push(way);
      }
      const { profilesPerStepRead } = this.#parts.coordinator.policy;
      for (const group of groupsOf(additions, profilesPerStepRead))
        reads.push(...(await addInPlace(this.#parts, this.#view, group)));
      const { erased, config } = this.#parts;
      const { remaining, released } = await meetOtherShards(erased, this.#view, this.#requests, unpublished);
      const { newcomers, others } = newcomersAmong(remaining, released, config.identity);
      for (const group of groupsOf(newcomers, profilesPerStepRead))
        others.push(...(await publishNewcomers(this.#parts, this.#view, group)));
      for (const request of others) reads.push({ request, row: undefined });
      await mapAtMost(reads, PARALLEL_KEYS, (job) => this.#read(job));
    }
  }

  #mayBeNew(key: string): boolean {
    const { erased, config } = this.#parts;
    // A consent statement can come before a key's first event. The references of an entity are written even if it is ignored.
    const isPlain = isPersonKey(key)
      ? !config.definitions.watchesConsent
      : config.identity.ignored.length === 0;
    return this.#view.hasRowForEveryKey && !erased.has(key) && isPlain;
  }

  /** Finds the cheapest way to update a key. Most events need no read of the profile, and many need nothing at all. */
  #route(request: UpdateRequest, { row, active }: Cached): "done" | "read" | (Addition & Job) {
    const { now } = this.#view.transaction;
    const disputed = request.claims.filter(({ key, isTogether }) => isTogether !== joins(row, key));
    if (this.#recomputed.has(request.key) && request.doubtful.length === 0) {
      // The other key has read the links at another moment.
      for (const claim of disputed) this.#requests.post(request.key, claim);
      return "done";
    }
    if (!row?.of || request.mustRead || request.lateRead || disputed.length > 0) return "read";
    const { profile } = row;
    if (!profile) return this.#forward(request, row.of);
    if (!isUpToDate(profile, this.#parts.generations.current, now)) return "read";
    const rows = request.rows.filter((each) => canChange(profile, each) && !isCounted(profile.counted, each));
    if (rows.length === 0) return "done";
    return active?.holdsAt(now) ? { request, row, profile, active, rows } : "read";
  }

  /** Hands a key's new events on to its profile. */
  #forward({ key, position, rows, weight }: UpdateRequest, id: string): "done" {
    const claim = { key, isTogether: true };
    if (rows.length === 0) return "done";
    if (this.#view.owns(id))
      this.#requests.handOn(id, position, (request) => {
        request.addRows(rows, weight);
        request.addClaim(claim);
      });
    else this.#requests.post(id, claim);
    return "done";
  }

  async #read({ request, row }: Job): Promise<void> {
    const { transaction, patience, wake } = this.#view;
    const { key, lateRead } = request;
    if (transaction.isFull) return this.#requests.park(request, 0);
    if (lateRead) return this.#finishLate(request, row, await lateRead);
    const reading = recompute(this.#parts, this.#view, key, row, [...request.doubtful]);
    const recomputed = await patience.waitFor(reading, () => {
      this.#requests.wake(key);
      wake();
    });
    if (!recomputed) {
      request.beginLateRead(reading, this.#view.readThrough);
      return this.#requests.park(request, Number.POSITIVE_INFINITY);
    }
    if (recomputed.type !== "waiting") this.#recomputed.add(key);
    return this.#apply(request, row, recomputed);
  }

  /** Applies a read that an earlier step began. The next wave handles what has happened to the key since. */
  #finishLate(request: UpdateRequest, row: Published | undefined, recomputed: Recomputed): Promise<void> {
    request.lateRead = undefined;
    // The position moves on, or a profile that is always being read would hold the cursor back for ever.
    const position = recomputed.type === "waiting" ? request.position : request.laterPosition;
    if (recomputed.type !== "waiting" || request.mustRead)
      this.#requests.handOn(request.key, position, (rest) => rest.addReasonsOf(request));
    return this.#apply(request, row, recomputed);
  }

  async #apply(request: UpdateRequest, row: Published | undefined, recomputed: Recomputed): Promise<void> {
    const { key, claims } = request;
    if (recomputed.type === "waiting") {
      // A key of another shard has usually been told of the new link by the writer, so it is not asked at first.
      for (const other of recomputed.keys)
        if (request.waits > 0 || this.#view.owns(other))
          this.#requests.ask(other, request, isPersonKey(other) ? { key, isTogether: true } : undefined);
      return this.#requests.park(request, Math.min(FIRST_WAIT_MS * 2 ** request.waits++, MAX_WAIT_MS));
    }
    for (const claim of claims)
      if (claim.isTogether && !recomputed.person?.keys.includes(claim.key)) this.#requests.post(claim.key);
    if (recomputed.type === "profile") await this.#applyProfile(request, row, recomputed);
    else await this.#applyPointer(request, row, recomputed);
  }

  async #applyProfile(
    request: UpdateRequest,
    row: Published | undefined,
    recomputed: RecomputedProfile,
  ): Promise<void> {
    const { transaction, subscriber } = this.#view;
    const { profile, snapshot } = recomputed;
    const { key } = request;
    profile.lastChanges = noteEntityChanges(
      transaction,
      this.#parts.config,
      key,
      row?.profile,
      recomputed.changes,
    );
    const transitions = publishProfile(this.#view, row, recomputed, {
      editedAt: this.#parts.generations.since,
      erasedAt: this.#parts.erased.timeOf(key),
    });
    if (snapshot && transitions.length > 0)
      await subscriber.onTransitions(transaction, transitions, snapshot, recomputed.rivalEvents);

    const { others = [], shared = [], tangled = [] } = row?.profile ?? {};
    for (const other of without(row?.of && row.of !== key ? [row.of] : others, profile.others))
      this.#requests.ask(other, request, { key, isTogether: false });
    for (const other of eitherOnly(shared, profile.shared))
      if (other !== key) this.#requests.ask(other, request);
    for (const other of eitherOnly(tangled, profile.tangled)) await this.#askAround(other, request);
  }

  async #applyPointer(
    request: UpdateRequest,
    row: Published | undefined,
    recomputed: RecomputedPointer,
  ): Promise<void> {
    const { key } = request;
    const id = recomputed.person?.id ?? "";
    if (recomputed.isGone && (await this.#isBack(key))) return this.#requests.park(request, 0);
    if (recomputed.isGone && request.erasure && isEntityId(key))
      await this.#view.subscriber.onErasure(this.#view.transaction, key);
    // A new link can change the key's profile even if the key does not move.
    if (id) this.#requests.ask(id, request, { key, isTogether: true }, request.doubtful);
    // An ignored key gets a row too, so that a sweep finds it once it is no longer ignored.
    if (row ? row.of === id : recomputed.isGone) return;
    publishPointer(this.#view, key, row, recomputed);
    const exits = row?.profile?.audiences.map((audience) => ({ audience, cause: recomputed.cause })) ?? [];
    noteEntityChanges(this.#view.transaction, this.#parts.config, key, row?.profile, exits);

    const { others = [], shared = [], tangled = [] } = row?.profile ?? {};
    for (const other of row?.of && row.of !== key ? [row.of] : others)
      if (other !== id) this.#requests.ask(other, request, { key, isTogether: false });
    for (const other of shared) if (other !== id) this.#requests.ask(other, request);
    for (const other of tangled) await this.#askAround(other, request);
  }

  /** An event that arrived while its profile or entity was being removed may have lost its links or its name, so they are written again. */
  async #isBack(key: string): Promise<boolean> {
    if (isEntityId(key)) return rename(this.#parts, key);
    await relink(this.#parts, key);
    return this.#view.resolver.isKnown(key);
  }

  /** Until the purge has ended, the key's rows may be half deleted, so all other work on the key waits. */
  async #erase(request: UpdateRequest, row: Published | undefined): Promise<"done"> {
    const { transaction, cache, subscriber } = this.#view;
    const { key, erasure } = request;
    request.lateRead = undefined;
    if (!erasure) {
      this.#requests.park(request, FIRST_WAIT_MS);
      return "done";
    }
    const { erased } = this.#parts;
    announceErasure(transaction, { ...erasure, key, serial: erased.toAnnounce(key) ?? 0 }, row);
    // The profile of a shared identifier can have keys that keep their events. They must know which were counted.
    const { others = [], shared = [], counted = NOTHING_COUNTED } = row?.profile ?? {};
    const keys = others.filter((other) => erased.timeOf(other) < erased.timeOf(key));
    const rest = { of: "", left: { keys, counted }, turn: 0 };
    cache.write(transaction, key, { row: keys.length > 0 ? rest : undefined, active: undefined });
    await subscriber.onErasure(transaction, key);
    // The profiles around the key are recomputed, since a shared identifier survives, and new events may have come.
    for (const other of new Set([key, row?.of || key, ...shared, ...keys]))
      this.#requests.ask(other, request);
    return "done";
  }

  /** A tangle forms or clears for a whole cluster at once, and may change profiles at its far end. */
  async #askAround(key: string, asker: UpdateRequest): Promise<void> {
    for (const neighbour of await this.#view.resolver.neighboursOf(key)) this.#requests.ask(neighbour, asker);
  }
}

/** Whether a key's row says that it is in one profile with `other`. */
function joins(row: Published | undefined, other: string): boolean {
  return row?.of === other || (row?.profile?.others.includes(other) ?? false);
}
