import { mapAtMost } from "../../util/groups.ts";
import type { Context } from "../context.ts";
import { IdentityResolver, type NamedPerson } from "../identity/identity-resolver.ts";
import { Mark } from "../storage/marks.ts";
import type { Page } from "../storage/page.ts";
import { AttributeReader, type OnEntry } from "./attribute-reader.ts";
import { type Profile, ProfileSnapshot } from "./profile-snapshot.ts";
import { StaleRollup } from "./rollups/nodes.ts";
import { Rollup } from "./rollups/rollup.ts";
import type { RollupRequests } from "./rollups/rollup-requests.ts";
import { type ShownEvent, TimelineReader, type TimelineRequest } from "./timeline.ts";

const PARALLEL_ANCHORS = 32;
const ATTEMPTS_WITH_ROLLUPS = 3;

interface Observing {
  now?: number;
  at?: number | undefined;
  onEntry?: OnEntry;
  early?: EarlyHeads;
}

/** Heads fetched beside the links, which saves a round trip. Some turn out to be other people's. */
type EarlyHeads = Map<string, Promise<Rollup | undefined>>;

interface Reader<Result> {
  addAnchor(rollup: Rollup): Promise<number>;
  result(): Promise<Result>;
}

/** Works out a profile when it is asked for: first whose identifiers, then what their events add up to. */
export class Profiles {
  readonly #context: Context;
  readonly #people: IdentityResolver;
  readonly #rollupRequests: RollupRequests;

  constructor(context: Context, rollupRequests: RollupRequests) {
    this.#context = context;
    this.#people = new IdentityResolver(context);
    this.#rollupRequests = rollupRequests;
  }

  /** `ref` is `type:value`, or an identifier's key. */
  async read(ref: string, at?: number): Promise<Profile | undefined> {
    const { person, early } = await this.#find(ref);
    return person && (await this.observe(person, { at, early }))?.profile;
  }

  /** For a key that is shared, the ids of the profiles next to it that list it. */
  async sharersOf(key: string): Promise<string[]> {
    const { keyOf } = this.#context;
    const sharesIt = (person: NamedPerson | undefined): person is NamedPerson =>
      person?.shared.some((identifier) => keyOf(identifier) === key) ?? false;
    if (!sharesIt(await this.#people.find(key))) return [];
    const neighbours = await this.#people.neighboursOf(key);
    const people = await mapAtMost(neighbours, PARALLEL_ANCHORS, (each) => this.#people.find(each));
    return people.filter(sharesIt).map(({ id }) => id);
  }

  async events(ref: string, page: TimelineRequest): Promise<Page<ShownEvent> | undefined> {
    const { person, early } = await this.#find(ref);
    return person && this.#timeline(person.keys, early, page);
  }

  /** Only the events that are anchored on one key. */
  eventsAt(anchorKey: string, page: TimelineRequest): Promise<Page<ShownEvent> | undefined> {
    return this.#timeline([anchorKey], undefined, page);
  }

  /** Undefined if the person has no events. */
  async observe(
    person: NamedPerson,
    { at, onEntry, early, now = this.#context.clock() }: Observing,
  ): Promise<ProfileSnapshot | undefined> {
    const { config } = this.#context;
    const keptFrom = config.retention.keptFrom(now);
    const reading = { profileId: person.id, now: at ?? now, isPast: at !== undefined, onEntry, keptFrom };
    const findings = await this.#gather(
      person.keys,
      early,
      () => new AttributeReader(config.definitions, reading),
    );
    return findings && new ProfileSnapshot(config, person, findings);
  }

  #timeline(
    keys: string[],
    early: EarlyHeads | undefined,
    page: TimelineRequest,
  ): Promise<Page<ShownEvent> | undefined> {
    const { config, clock } = this.#context;
    return this.#gather(keys, early, () => new TimelineReader(page, config.retention.keptFrom(clock())));
  }

  async #find(ref: string): Promise<{ person: NamedPerson | undefined; early: EarlyHeads }> {
    const { store, coordinator } = this.#context;
    coordinator.checkReady();
    const early: EarlyHeads = new Map();
    const fetchEarly = (key: string): void => {
      if (early.size < PARALLEL_ANCHORS)
        early.set(
          key,
          Rollup.load(store, key).catch(() => undefined),
        );
    };
    return { person: await this.#people.find(ref, { onVisit: store.sharing && fetchEarly }), early };
  }

  async #gather<Result>(
    keys: string[],
    early: EarlyHeads | undefined,
    newReader: () => Reader<Result>,
  ): Promise<Result> {
    const { store, tuning } = this.#context;
    const missed = new Set<string>();
    for (let attempt = 1; ; attempt++) {
      const reader = newReader();
      try {
        await mapAtMost(keys, PARALLEL_ANCHORS, async (anchorKey) => {
          const rollup =
            attempt > ATTEMPTS_WITH_ROLLUPS
              ? Rollup.empty(store, anchorKey)
              : ((early && (await early.get(anchorKey))) ?? (await Rollup.load(store, anchorKey)));
          const tailSize = await reader.addAnchor(rollup);
          if (tailSize >= rollup.longTail(tuning.longTailEvents))
            this.#rollupRequests.request(anchorKey, Mark.LONG);
        });
        return await reader.result();
      } catch (error) {
        if (!(error instanceof StaleRollup)) throw error;
        // Had the row been replaced, the head read since then would not need it.
        if (missed.has(error.row.key)) this.#rollupRequests.request(error.row.partition, Mark.BROKEN);
        missed.add(error.row.key);
        early?.clear();
      }
    }
  }
}
