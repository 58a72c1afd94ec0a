import { mapAtMost } from "../../core/groups.ts";
import { typeNameOf, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Context } from "../context.ts";
import type { Page, PageRequest } from "../page.ts";
import { StaleRollup } from "../rollup/nodes.ts";
import { Rollup } from "../rollup/rollup.ts";
import { withRightOfWay } from "../turns.ts";
import type { Nudges } from "../work/nudges.ts";
import { FigureReader, type ProfileFigures } from "./figures.ts";
import { type NamedPerson, People } from "./people.ts";
import { type ShownEvent, TimelineReader } from "./timeline.ts";

const PARALLEL_ANCHORS = 32;
const ATTEMPTS_WITH_ROLLUPS = 3;

export interface Profile extends ProfileFigures {
  id: string;
  identifiers: { type: string; value: string; shared: boolean }[];
}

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
    const reading = this.#read(ref, at);
    // Across a network a read mostly waits, and bulk work would stand aside for nothing.
    return this.#context.store.sharing ? reading : withRightOfWay(reading);
  }

  async #read(ref: string, at: number | undefined): Promise<Profile | undefined> {
    const { config, clock } = this.#context;
    const { person, result: figures } = await this.#gather(
      ref,
      () => new FigureReader(config.definitions, clock(), at),
    );
    if (!person || !figures) return undefined;
    const shared = new Set(person.shared);
    const identifiers = [...new Set([...person.own, ...shared])]
      .sort(config.identity.compare)
      .map((identifier) => ({
        type: typeNameOf(identifier),
        value: valueOfIdentifier(identifier),
        shared: shared.has(identifier),
      }));
    return { id: person.id, identifiers, ...figures };
  }

  async events(ref: string, page: PageRequest): Promise<Page<ShownEvent> | undefined> {
    return (await this.#gather(ref, () => new TimelineReader(page))).result;
  }

  async #gather<Result>(
    ref: string,
    newReader: () => Reader<Result>,
  ): Promise<{ person?: NamedPerson; result?: Result }> {
    const { store, keyOf, tuning, fleet } = this.#context;
    fleet.checkReady();
    // Heads fetched beside the links save a round trip. Some turn out to be other people's.
    const early = new Map<string, Promise<Rollup | undefined>>();
    const fetchEarly = (key: string): void => {
      if (early.size < PARALLEL_ANCHORS)
        early.set(
          key,
          Rollup.load(store, key).catch(() => undefined),
        );
    };
    const person = await this.#people.find(ref, store.sharing && fetchEarly);
    if (!person) return {};

    const missed = new Set<string>();
    for (let attempt = 1; ; attempt++) {
      const reader = newReader();
      try {
        await mapAtMost(person.own.map(keyOf), PARALLEL_ANCHORS, async (anchorKey) => {
          const rollup =
            attempt > ATTEMPTS_WITH_ROLLUPS
              ? Rollup.empty(store, anchorKey)
              : ((await early.get(anchorKey)) ?? (await Rollup.load(store, anchorKey)));
          const tailSize = await reader.addAnchor(rollup);
          if (tailSize >= rollup.longTail(tuning.longTailEvents)) this.#nudges.nudge(anchorKey, "long");
        });
        return { person, result: await reader.result() };
      } catch (error) {
        if (!(error instanceof StaleRollup)) throw error;
        // Had the row been replaced, the head read since then would not need it.
        if (missed.has(error.row.key)) this.#nudges.nudge(error.row.partition, "broken");
        missed.add(error.row.key);
        early.clear();
      }
    }
  }
}
