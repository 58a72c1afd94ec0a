import { mapAtMost } from "../../core/groups.ts";
import { typeNameOf, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Context } from "../context.ts";
import type { Page } from "../page.ts";
import { StaleRollup } from "../rollup/nodes.ts";
import { Rollup } from "../rollup/rollup.ts";
import { withRightOfWay } from "../turns.ts";
import { Mark } from "../work/marks.ts";
import type { Nudges } from "../work/nudges.ts";
import { FigureReader, type Findings, type OnEntry, type ProfileFigures } from "./figures.ts";
import { type NamedPerson, People } from "./people.ts";
import { type ShownEvent, TimelineReader, type TimelineRequest } from "./timeline.ts";

const PARALLEL_ANCHORS = 32;
const ATTEMPTS_WITH_ROLLUPS = 3;

export interface Profile extends ProfileFigures {
  id: string;
  identifiers: { type: string; value: string; shared: boolean }[];
}

/** A profile, with what the background and the actions need to know besides. */
export interface Observation extends Omit<Findings, "figures"> {
  person: NamedPerson;
  profile: Profile;
  now: number;
}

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
  readonly #people: People;
  readonly #nudges: Nudges;

  constructor(context: Context, nudges: Nudges) {
    this.#context = context;
    this.#people = new People(context);
    this.#nudges = nudges;
  }

  /** `ref` is `type:value`, or an identifier's key. */
  read(ref: string, at?: number): Promise<Profile | undefined> {
    const reading = this.#find(ref).then(
      async ({ person, early }) => person && (await this.observe(person, { at, early }))?.profile,
    );
    return this.urgently(reading);
  }

  /** For a read that someone waits for. Across a network it mostly waits, and bulk work would stand aside for nothing. */
  urgently<Result>(reading: Promise<Result>): Promise<Result> {
    return this.#context.store.sharing ? reading : withRightOfWay(reading);
  }

  async events(ref: string, page: TimelineRequest): Promise<Page<ShownEvent> | undefined> {
    const { person, early } = await this.#find(ref);
    const { config, clock } = this.#context;
    return (
      person &&
      this.#gather(person, early, () => new TimelineReader(page, config.retention.keptFrom(clock())))
    );
  }

  /** Undefined if the person has no events. */
  async observe(
    person: NamedPerson,
    { at, onEntry, early, ...given }: Observing,
  ): Promise<Observation | undefined> {
    const { config, clock } = this.#context;
    const { id } = person;
    const now = at ?? given.now ?? clock();
    const subject = {
      profileId: id,
      now,
      isPast: at !== undefined,
      onEntry,
      keptFrom: config.retention.keptFrom(given.now ?? clock()),
    };
    const result = await this.#gather(person, early, () => new FigureReader(config.definitions, subject));
    if (!result) return undefined;
    const shared = new Set(person.shared);
    const identifiers = [...new Set([...person.own, ...shared])]
      .sort(config.identity.compare)
      .map((identifier) => ({
        type: typeNameOf(identifier),
        value: valueOfIdentifier(identifier),
        shared: shared.has(identifier),
      }));
    const { figures, ...rest } = result;
    rest.outlook.changesAt = Math.min(
      rest.outlook.changesAt,
      config.retention.expiryOf(Date.parse(figures.firstSeen)),
    );
    return { person, profile: { id, identifiers, ...figures }, now, ...rest };
  }

  async #find(ref: string): Promise<{ person: NamedPerson | undefined; early: EarlyHeads }> {
    const { store, fleet } = this.#context;
    fleet.checkReady();
    const early: EarlyHeads = new Map();
    const fetchEarly = (key: string): void => {
      if (early.size < PARALLEL_ANCHORS)
        early.set(
          key,
          Rollup.load(store, key).catch(() => undefined),
        );
    };
    return { person: await this.#people.find(ref, store.sharing && fetchEarly), early };
  }

  async #gather<Result>(
    person: NamedPerson,
    early: EarlyHeads | undefined,
    newReader: () => Reader<Result>,
  ): Promise<Result> {
    const { store, tuning } = this.#context;
    const missed = new Set<string>();
    for (let attempt = 1; ; attempt++) {
      const reader = newReader();
      try {
        await mapAtMost(person.keys, PARALLEL_ANCHORS, async (anchorKey) => {
          const rollup =
            attempt > ATTEMPTS_WITH_ROLLUPS
              ? Rollup.empty(store, anchorKey)
              : ((await early?.get(anchorKey)) ?? (await Rollup.load(store, anchorKey)));
          const tailSize = await reader.addAnchor(rollup);
          if (tailSize >= rollup.longTail(tuning.longTailEvents)) this.#nudges.nudge(anchorKey, Mark.LONG);
        });
        return await reader.result();
      } catch (error) {
        if (!(error instanceof StaleRollup)) throw error;
        // Had the row been replaced, the head read since then would not need it.
        if (missed.has(error.row.key)) this.#nudges.nudge(error.row.partition, Mark.BROKEN);
        missed.add(error.row.key);
        early?.clear();
      }
    }
  }
}
