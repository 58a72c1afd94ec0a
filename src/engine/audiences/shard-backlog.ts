import type { Config } from "../../core/config/config.ts";
import { isPersonKey } from "../../core/entities/ids.ts";
import { type NameSet, overlap } from "../../core/name-set.ts";
import { FairQueue, type Queued } from "../../util/fair-queue.ts";
import { NONE } from "../../util/groups.ts";
import type { ShardEntry } from "../jobs/log-consumer.ts";
import { HISTORY_LANE, type LongLanes } from "../jobs/pacer.ts";
import type { EventRowAddress } from "../storage/event-table.ts";
import type { PublishedProfile } from "../storage/published.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { EventsItem, FireItem, FollowersItem, LinkItem, RetryItem } from "../storage/work-item.ts";
import type { LoggedRow } from "./hooks.ts";
import type { ProfileCache } from "./profile-cache.ts";
import type { Recomputed } from "./recompute.ts";

/** Past this weight of new events, a profile is read from the store, where a rollup may already hold them. */
const MAX_REQUEST_WEIGHT = 2048;
/** A new visitor logs in with a few identifiers. A key that has more new links than this is always recomputed. */
const MAX_LISTED_LINKS = 4;
/** Ingest slows the events of a lane that has more keys waiting than this. */
const LONG_LANE_KEYS = 1500;
/** Nobody waits for history, and the more of it that gathers, the more each update covers. */
const LONG_HISTORY_KEYS = 20_000;

/** A lane is named after an event, or is one of these. */
const OTHER_LANES = { live: "\0live", history: HISTORY_LANE, links: "\0links", followers: "\0followers" };

export interface NewRow extends EventRowAddress {
  names: NameSet;
}

/** What another key takes to be true of itself and this one. */
export interface Claim {
  key: string;
  isTogether: boolean;
}

/** All the reasons for which one key needs an update. With no reason at all, it only has its row checked. */
export class UpdateRequest implements Queued {
  readonly key: string;
  position: SequenceId;
  /** The new rows of events, and their weight. */
  rows: NewRow[] = [];
  weight = 0;
  /** Whether its profile was in memory when it was made, which makes it cheap. */
  isActive = false;
  /** If the only reasons to read are a few new links, these are those links. */
  onlyLinks: LinkItem[] | undefined = NONE;
  readonly claims: Claim[] = [];
  /** Rows whose commit was cut off, so that they may land at any time or never. */
  readonly doubtful: EventRowAddress[] = [];
  erasure: { isProfileId: boolean } | undefined;
  /** How often it has had to wait for other keys. */
  waits = 0;
  /** A read that an earlier step began, and did not wait for. The fields above say what has happened since. */
  lateRead: Promise<Recomputed> | undefined;
  /** Where in the log those later reasons begin. */
  laterPosition: SequenceId = "";

  constructor(key: string, position: SequenceId) {
    this.key = key;
    this.position = position;
  }

  /** Whether the links and events must be read from the store. */
  get mustRead(): boolean {
    return this.onlyLinks?.length !== 0;
  }

  requireRead(link?: LinkItem): void {
    const { onlyLinks } = this;
    this.onlyLinks =
      link && onlyLinks && onlyLinks.length < MAX_LISTED_LINKS ? [...onlyLinks, link] : undefined;
  }

  /** Says that a read has begun, which covers all the reasons so far. */
  beginLateRead(read: Promise<Recomputed>, readThrough: SequenceId): void {
    this.laterPosition = readThrough;
    this.lateRead = read;
    this.rows = [];
    this.weight = 0;
    this.onlyLinks = NONE;
  }

  addRows(rows: NewRow[], weight: number): void {
    this.weight += weight;
    if (this.weight > MAX_REQUEST_WEIGHT) this.requireRead();
    else if (this.rows.length === 0) this.rows = rows.slice();
    else this.rows.push(...rows);
  }

  /** Takes over another request for the same key. */
  absorb(other: UpdateRequest): void {
    if (other.position < this.position) this.position = other.position;
    this.addReasonsOf(other);
  }

  addReasonsOf(other: UpdateRequest): void {
    if (other === this) return;
    this.addRows(other.rows, other.weight);
    if (other.mustRead) this.requireRead();
    for (const claim of other.claims) this.addClaim(claim);
    this.addDoubtful(other.doubtful);
    this.erasure ??= other.erasure;
  }

  addClaim({ key, isTogether }: Claim): void {
    if (!this.claims.some((known) => known.key === key && known.isTogether === isTogether))
      this.claims.push({ key, isTogether });
  }

  addDoubtful(rows: EventRowAddress[]): void {
    for (const row of rows) this.doubtful.push(row);
  }
}

/** Whether a row still says all that there is to say, as long as no event of a watched name comes. */
export function isUpToDate({ generation, timer }: PublishedProfile, current: string, now: number): boolean {
  return generation === current && (timer === undefined || timer > now);
}

export function canChange({ exists, watched }: PublishedProfile, { names }: NewRow): boolean {
  return !exists || overlap(names, watched);
}

/** The work that one shard has read from the work log. */
export class ShardBacklog {
  readonly requests = new FairQueue<UpdateRequest>();
  /** Rows with events that the subscriber wants, in a lane for each name. */
  readonly rows = new FairQueue<LoggedRow & Queued>();
  /** Keys whose commit was cut off, so that its rows may still land later. */
  readonly inDoubt: string[] = [];
  readonly retries: RetryItem[] = [];
  readonly fires: FireItem[] = [];
  readonly followers: FollowersItem[] = [];
  hasRestore = false;
  readonly #config: Config;
  readonly #subscribed: NameSet;

  constructor(config: Config, subscribed: NameSet) {
    this.#config = config;
    this.#subscribed = subscribed;
  }

  get longLanes(): LongLanes {
    // History makes links too, so that lane has the same limit.
    const long = this.requests
      .lanesLongerThan((lane) =>
        lane === HISTORY_LANE || lane === OTHER_LANES.links ? LONG_HISTORY_KEYS : LONG_LANE_KEYS,
      )
      .filter((lane) => lane !== OTHER_LANES.followers);
    return long.includes(OTHER_LANES.links) ? "all" : long;
  }

  /** The lists above have no positions, so the cursor must not be saved until they are empty. */
  get hasOnlyQueuedWork(): boolean {
    return this.retries.length + this.fires.length + this.followers.length + this.inDoubt.length === 0;
  }

  /** It leaves out the events that the cache shows to change nothing. */
  take(entry: ShardEntry, cache: ProfileCache, isSettled: (profile: PublishedProfile) => boolean): void {
    for (const item of entry.items) {
      if (item.type === "events") this.#takeEvents(entry, item, cache, isSettled);
      if (item.type === "retry") this.retries.push(item);
      if (item.type === "fire") this.fires.push(item);
      if (item.type === "followUp" && this.#config.definitions.watchesConsent) this.inDoubt.push(item.key);
      if (item.type === "followers") this.followers.push(item);
      if (item.type === "restored") this.hasRestore = true;
      if (
        item.type !== "link" &&
        item.type !== "recompute" &&
        item.type !== "claim" &&
        item.type !== "erased"
      )
        continue;
      const request = this.requests.get(item.key) ?? new UpdateRequest(item.key, entry.readAfter);
      this.requests.add(request, "isFollower" in item ? OTHER_LANES.followers : OTHER_LANES.links);
      const isReliable = !entry.linking && entry.vocabulary === this.#config.vocabulary.hash;
      if (item.type === "claim") request.addClaim({ key: item.from, isTogether: true });
      else request.requireRead(item.type === "link" && isReliable ? item : undefined);
      if (item.type === "erased") request.erasure = { isProfileId: item.isProfileId };
      else if (item.type === "recompute" && item.from) {
        request.addClaim({ key: item.from, isTogether: true });
        request.addDoubtful(item.doubtful ?? NONE);
      }
      if (!request.lateRead) this.requests.wake(item.key);
    }
  }

  #takeEvents(
    entry: ShardEntry,
    item: EventsItem,
    cache: ProfileCache,
    isSettled: (profile: PublishedProfile) => boolean,
  ): void {
    const { key: anchorKey, row: sequenceId = entry.sequenceId, origin, weight } = item;
    if (origin === "copy") return;
    const { vocabulary, retention } = this.#config;
    const row: NewRow = {
      anchorKey,
      sequenceId,
      names: entry.vocabulary === vocabulary.hash ? item.names : "all",
    };
    // Live events wait in a lane for each name, so that a burst of one kind of event holds up no other kind.
    const lanes = origin === "live" && row.names !== "all" ? row.names : [OTHER_LANES[origin]];
    if (overlap(row.names, this.#subscribed) && isPersonKey(anchorKey)) {
      const key = anchorKey + sequenceId;
      const logged = this.rows.get(key) ?? { key, anchorKey, sequenceId, position: entry.readAfter };
      for (const lane of lanes) this.rows.add(logged, lane);
    }
    if (entry.linking) this.inDoubt.push(anchorKey);
    // The rows of a commit that was cut off may not be there. Under other identity rules, the key may be ignored or have
    // more links. History may expire before the profile's timer fires.
    const mustRead =
      entry.linking !== undefined ||
      entry.vocabulary !== vocabulary.hash ||
      (origin === "history" && retention.lengthMs !== undefined);
    const known = this.requests.get(anchorKey);
    const cached = known ? undefined : cache.get(anchorKey);
    const profile = cached?.row?.profile;
    if (profile && !mustRead && isSettled(profile) && !canChange(profile, row)) return;
    const request = known ?? new UpdateRequest(anchorKey, entry.readAfter);
    request.isActive ||= cached?.active !== undefined;
    for (const lane of lanes) this.requests.add(request, lane);
    request.addRows([row], weight);
    if (mustRead) request.requireRead();
    if (entry.linking) request.addDoubtful([{ anchorKey, sequenceId }]);
  }
}
