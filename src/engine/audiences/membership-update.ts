import { latestArrival } from "../../core/aggregates/imports.ts";
import { ALL_NAMES } from "../../core/name-bits.ts";
import { DAY_MS } from "../../core/retention.ts";
import { NEVER } from "../../core/window.ts";
import { mapAtMost } from "../../util/groups.ts";
import type { Outbox } from "../actions/outbox.ts";
import type { Trigger } from "../actions/trigger.ts";
import type { Context } from "../context.ts";
import { TRIAL_MS } from "../coordination/clock-history.ts";
import { shardOf } from "../coordination/coordinator.ts";
import type { IdentityResolver, NamedPerson } from "../identity/identity-resolver.ts";
import { relink } from "../identity/relink.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import { dropExpired, removeExpired } from "../removal/expiry.ts";
import { Mark, type Marks } from "../storage/marks.ts";
import { workRequest } from "../storage/work-item.ts";
import { DirtySet, type Request } from "./dirty-set.ts";
import { awaitingErasure, publishErasure } from "./erasing.ts";
import type { Generations } from "./generations.ts";
import { blankVerdict, type Finding, type Publisher, publish, publishPointer, without } from "./publish.ts";
import { type Published, readPublished, writePublished } from "./published.ts";
import type { ShardTransaction } from "./shard-transaction.ts";
import { FOLLOW_UP } from "./timers.ts";

const PARALLEL_VISITS = 16;
/** What a request passes on to those that follow from it. */
const INHERITED = Mark.IMPORTED | Mark.UPGRADED | Mark.RESTORED;

export interface MembershipUpdateParts {
  context: Context;
  profiles: Profiles;
  generations: Generations;
  trigger: Trigger;
  log: WorkLog;
}

/**
 * Brings some keys' published rows up to date, in one step of their shard. A row that changes asks for a look at
 * every key that it has gained or lost, so a new link's effects spread exactly as far as they go.
 */
export class MembershipUpdate {
  readonly #parts: MembershipUpdateParts;
  readonly #draft: ShardTransaction;
  readonly #publisher: Publisher;
  readonly #shard: number;
  readonly #outbox: Outbox;
  readonly #people: IdentityResolver;
  readonly #lookedAt = new Set<string>();
  #next = new DirtySet();

  constructor(
    parts: MembershipUpdateParts,
    draft: ShardTransaction,
    shard: number,
    outbox: Outbox,
    people: IdentityResolver,
  ) {
    this.#outbox = outbox;
    this.#parts = parts;
    this.#draft = draft;
    this.#publisher = { ...parts, draft };
    this.#shard = shard;
    this.#people = people;
  }

  async run(first: DirtySet): Promise<void> {
    for (let wave = first; wave.size > 0; wave = this.#next) {
      this.#next = new DirtySet();
      const rows = await readPublished(this.#draft, [...wave.keys()]);
      const visits = [...wave].map(([key, request], index) => ({ key, request, row: rows[index] }));
      await mapAtMost(visits, PARALLEL_VISITS, ({ key, request, row }) => this.#visit(key, request, row));
    }
  }

  async #visit(key: string, request: Request, row: Published | undefined): Promise<void> {
    const { senders = [] } = request;
    const marks = await this.#withUpgrade(request.marks, row);
    if (this.#draft.isFull) {
      this.#draft.requests.push(workRequest(key, marks));
      for (const [sender, claim] of senders) this.#draft.requests.push(workRequest(key, claim, sender));
      return;
    }
    const { erased } = this.#parts.context;
    if (!erased.isEmpty && (await awaitingErasure(this.#draft, erased, [key])).length > 0) {
      if (marks & Mark.ERASED) await this.#erase(key, marks, row);
      return;
    }
    const isRecorded = ([sender, claim]: [string, Marks]): boolean =>
      claim === (row?.of === sender || row?.standing?.others.includes(sender) ? Mark.CLAIMS : Mark.DENIES);
    const isDisputed = !senders.every(isRecorded);
    if (!this.#lookedAt.has(key))
      await (isDisputed ? this.#look(key, marks, row) : this.#consider(key, marks, row));
    if (!this.#lookedAt.has(key)) return;
    for (const [sender, claim] of senders) {
      const person = await this.#people.find(key);
      const isTogether = person?.id === sender || (person?.id === key && person.keys.includes(sender));
      // The sender saw the links at another moment, which may have passed without any other sign.
      if (claim !== (isTogether ? Mark.CLAIMS : Mark.DENIES))
        this.#draft.requests.push(workRequest(sender, Mark.LOOK | (marks & INHERITED)));
    }
  }

  /** Most events can change no membership, and are passed over without reading the profile. */
  async #consider(key: string, marks: Marks, row: Published | undefined): Promise<void> {
    const { standing } = row ?? {};
    const { retention } = this.#parts.context.config;
    // An old event can expire sooner than the profile's timer rings.
    if (marks & Mark.LOOK || (marks & Mark.IMPORTED && retention.lengthMs))
      return this.#look(key, marks, row);
    if (standing) {
      const isDue = standing.timer !== undefined && standing.timer <= this.#draft.now;
      const isStale = standing.generation !== this.#parts.generations.current;
      return marks & standing.watched || isDue || isStale ? this.#look(key, marks, row) : undefined;
    }
    if (!(marks & ALL_NAMES)) return;
    // Passed on once already, it should have found a profile here.
    if (marks & Mark.CLAIMS) return this.#look(key, marks, row);
    if (row) return row.of ? this.#ask(row.of, (marks & (ALL_NAMES | INHERITED)) | Mark.CLAIMS) : undefined;

    const { audiences, outlook } = blankVerdict(this.#parts.context, key, this.#draft.now);
    if (marks & outlook.watched || audiences.length > 0) return this.#look(key, marks, row);
    outlook.changesAt = Math.min(outlook.changesAt, retention.expiryOf(this.#draft.now - DAY_MS));
    const alone: Finding = {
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

  async #look(key: string, marks: Marks, row: Published | undefined): Promise<void> {
    this.#lookedAt.add(key);
    const person = await this.#people.find(key);
    if (person?.id === key) return this.#lookAtProfile(person, marks, row);
    const isGone = !person && !(await this.#people.isKnown(key));
    if (isGone && marks & ALL_NAMES) await this.#mend(key);

    const id = person?.id ?? "";
    const inherited = marks & INHERITED;
    const look = Mark.LOOK | inherited;
    // Its events are the profile's, and a new link can change the profile of a key that stays where it is.
    if (id && marks & (ALL_NAMES | Mark.LOOK))
      this.#ask(id, inherited | (marks & (ALL_NAMES | Mark.LOOK)) | Mark.CLAIMS);
    if (id === (row?.of ?? "")) return;
    await publishPointer(this.#publisher, key, row, id, marks);
    if (isGone) writePublished(this.#draft, key, undefined);
    // Its latest events may have been passed over here, or sent on to its former profile.
    if (id) this.#ask(id, inherited | Mark.CLAIMS | (row ? ALL_NAMES : 0), key);
    if (row?.of && row.of !== key) this.#ask(row.of, inherited | Mark.DENIES, key);
    const { others = [], shared = [], tangled = [] } = row?.standing ?? {};
    for (const other of [...others, ...shared]) if (other !== id) this.#ask(other, look);
    if (tangled.length > 0) await this.#askAround(key, tangled, look);
  }

  async #lookAtProfile(person: NamedPerson, marks: Marks, row: Published | undefined): Promise<void> {
    const { context, profiles, trigger } = this.#parts;
    const { id } = person;
    // The look that follows the erasure asks for this one again.
    const { erased, config } = context;
    if (!erased.isEmpty && (await awaitingErasure(this.#draft, erased, person.keys)).length > 0) return;
    const observation = await profiles.observe(person, { now: this.#draft.now });
    const finding: Finding = {
      id,
      others: person.keys.filter((key) => key !== id).sort(),
      shared: person.shared.map(context.keyOf).sort(),
      tangled: person.tangled.map(context.keyOf).sort(),
      ...figuresOf(observation),
      purgedBefore: config.retention.lengthMs && (await this.#expire(person, observation, marks, row)),
    };
    const inherited = marks & INHERITED;
    const look = Mark.LOOK | inherited;
    const unheard = context.coordinator.shardCount > 1 ? await this.#unheardKeys(row, finding) : [];
    for (const key of unheard) this.#ask(key, look | Mark.CLAIMS, id);
    if (unheard.length > 0) return;
    const latestRow = marks & Mark.UPGRADED ? await this.#publishUpgrade(person, finding, marks, row) : row;
    for (const crossing of await publish(this.#publisher, latestRow, finding, marks))
      if (observation) await trigger.onTransition(this.#draft, this.#outbox, crossing, observation);

    const { others = [], shared = [], tangled = [] } = row?.standing ?? {};
    for (const key of without(finding.others, others)) this.#ask(key, inherited | Mark.CLAIMS, id);
    for (const key of without(others, finding.others)) this.#ask(key, inherited | Mark.DENIES, id);
    for (const key of eitherOnly(shared, finding.shared)) if (key !== id) this.#ask(key, look, id);
    if (row?.of && row.of !== id) this.#ask(row.of, inherited | Mark.DENIES, id);
    const retangled = eitherOnly(tangled, finding.tangled);
    if (retangled.length > 0) await this.#askAround(id, retangled, look);
  }

  /** A profile is due for its upgrade exactly while its row is from before it, whoever asks. */
  async #withUpgrade(marks: Marks, row: Published | undefined): Promise<Marks> {
    const { generations } = this.#parts;
    if (!row?.standing) return marks;
    const { generation } = row.standing;
    const isDue = generation !== generations.current && (await generations.predatesUpgrade(generation));
    return isDue ? marks | Mark.UPGRADED : marks & ~Mark.UPGRADED;
  }

  /**
   * Publishes what today's rules make of the profile as it stood before the upgrade, and fires nothing for that.
   * A timer or an event that has come since then still fires, when the profile is published again as it is now.
   */
  async #publishUpgrade(
    person: NamedPerson,
    finding: Finding,
    marks: Marks,
    row: Published | undefined,
  ): Promise<Published | undefined> {
    const { profiles, generations } = this.#parts;
    const { now } = this.#draft;
    const at = Math.min(now, generations.upgradedAt, (row?.standing?.timer ?? NEVER) - 1);
    await publish(
      this.#publisher,
      row,
      { ...finding, ...figuresOf(await profiles.observe(person, { now, at })) },
      marks,
    );
    return (await readPublished(this.#draft, [person.id]))[0];
  }

  /**
   * Another shard may be about to tell of a key's own entry into an audience. So before a webhook can fire, each
   * gained key must have let go. It then asks for this look again.
   */
  async #unheardKeys(row: Published | undefined, { id, others, audiences }: Finding): Promise<string[]> {
    const { coordinator, config } = this.#parts.context;
    const crossed = eitherOnly(row?.standing?.audiences ?? [], audiences);
    if (!config.actions.some(({ on }) => on.type !== "event" && crossed.includes(on.audience))) return [];
    const gained = without(others, row?.standing?.others ?? []).filter(
      (key) => shardOf(coordinator, key) !== this.#shard,
    );
    const rows = await readPublished(this.#draft, gained);
    return gained.filter((_, index) => rows[index]?.of !== id);
  }

  /** Resolves to the time before which the profile's events have been purged, if any have. */
  async #expire(
    person: NamedPerson,
    observation: ProfileSnapshot | undefined,
    marks: Marks,
    row: Published | undefined,
  ): Promise<number | undefined> {
    const { context, log, profiles } = this.#parts;
    const { retention } = context.config;
    if (observation && !observation.hasExpired) return undefined;
    const { now } = this.#draft;
    const confirmed = Math.min(context.clockHistory.confirmedNow(), now);
    const keptFrom = retention.keptFrom(confirmed);
    // What has expired only by a clock that may be wrong is kept for now.
    const isInDoubt = keptFrom < retention.keptFrom(now);
    if (isInDoubt) this.#draft.setTimer(now + Math.min(now - confirmed, TRIAL_MS), FOLLOW_UP + person.id);
    const hasEventsLeft = observation || (isInDoubt && (await profiles.observe(person, { now: confirmed })));
    const lookAt = (keys: string[]): Promise<void> =>
      log.post(keys.map((key) => workRequest(key, Mark.LOOK | (marks & INHERITED))));
    if (!hasEventsLeft && keptFrom > 0 && (await removeExpired(context, person, keptFrom, lookAt)))
      await lookAt(person.keys);
    if (!observation) return undefined;
    const isDue = row?.standing?.purgedBefore !== keptFrom || marks & (Mark.IMPORTED | Mark.LOOK);
    if (isDue) await dropExpired(context, person, keptFrom, latestArrival(observation.imports));
    return keptFrom;
  }

  async #erase(key: string, marks: Marks, row: Published | undefined): Promise<void> {
    const at = this.#parts.context.erased.toAnnounce(key) ?? 0;
    await publishErasure(
      this.#draft,
      this.#outbox,
      { key, at, isProfileId: Boolean(marks & Mark.CLAIMS) },
      row,
    );
    // A shared identifier is still there, and there may be new events.
    for (const each of new Set([key, row?.of || key, ...(row?.standing?.shared ?? [])]))
      this.#draft.requests.push(workRequest(each, Mark.LOOK));
  }

  /** An event without its name row has crossed with the removal of its profile. */
  async #mend(key: string): Promise<void> {
    await relink(this.#parts.context, key);
    if (await this.#people.isKnown(key)) this.#draft.requests.push(workRequest(key, Mark.LOOK));
  }

  /** A tangle forms or clears for a whole cluster at once, and may change profiles at its far end. */
  async #askAround(sender: string, keys: string[], look: Marks): Promise<void> {
    for (const key of keys)
      for (const neighbour of await this.#people.neighboursOf(key)) this.#ask(neighbour, look, sender);
  }

  #ask(key: string, marks: Marks, sender?: string): void {
    if (shardOf(this.#parts.context.coordinator, key) === this.#shard) this.#next.add(key, marks, sender);
    else
      this.#draft.requests.push(
        sender === undefined ? workRequest(key, marks) : workRequest(key, marks, sender),
      );
  }
}

function figuresOf(
  observation: ProfileSnapshot | undefined,
): Omit<Finding, "id" | "others" | "shared" | "tangled"> {
  return {
    exists: observation !== undefined,
    audiences: observation?.audiences ?? [],
    outlook: observation?.outlook ?? { watched: ALL_NAMES, changesAt: NEVER },
    imports: observation?.imports ?? [],
    eventCount: observation?.eventCount ?? 0,
    firstSeen: observation?.firstSeen,
  };
}

function eitherOnly(a: string[], b: string[]): string[] {
  return [...without(a, b), ...without(b, a)];
}
