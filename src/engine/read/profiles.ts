import { type Identifier, typeNameOf, UUID, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Person } from "../../core/identity/stitcher.ts";
import type { Context } from "../context.ts";
import { mapInGroups } from "../groups.ts";
import { Links } from "../links.ts";
import type { Page, PageRequest } from "../page.ts";
import { StaleRollup } from "../rollup/nodes.ts";
import { Rollup } from "../rollup/rollup.ts";
import { withRightOfWay } from "../turns.ts";
import { FigureReader, type ProfileFigures } from "./figures.ts";
import { type ShownEvent, TimelineReader } from "./timeline.ts";

const PARALLEL_ANCHORS = 16;
const ATTEMPTS_WITH_ROLLUPS = 3;

export interface Profile extends ProfileFigures {
  id: string;
  identifiers: { type: string; value: string; shared: boolean }[];
}

/** What reads tell the worker. */
export interface Hints {
  noteLongTail(anchorKey: string): void;
  noteBroken(anchorKey: string): void;
}

interface Reader<Result> {
  addAnchor(rollup: Rollup): Promise<number>;
  result(): Promise<Result>;
}

/** Works out a profile when it is asked for: first whose identifiers, then what their events add up to. */
export class Profiles {
  readonly #context: Context;
  readonly #links: Links;
  readonly #hints: Hints;

  constructor(context: Context, hints: Hints) {
    this.#context = context;
    this.#links = new Links(context.store, context.config.identity, context.keyOf);
    this.#hints = hints;
  }

  /** `ref` is `type:value`, or an identifier's key. */
  read(ref: string, at?: number): Promise<Profile | undefined> {
    return withRightOfWay(this.#read(ref, at));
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
    return { id: this.#idOf(person), identifiers, ...figures };
  }

  async events(ref: string, page: PageRequest): Promise<Page<ShownEvent> | undefined> {
    return (await this.#gather(ref, () => new TimelineReader(page))).result;
  }

  #idOf({ own }: Person): string {
    const { config, keyOf } = this.#context;
    const strongest = typeNameOf(own.toSorted(config.identity.compare)[0] as Identifier);
    const keys = own.filter((identifier) => typeNameOf(identifier) === strongest).map(keyOf);
    return keys.sort()[0] as string;
  }

  async #gather<Result>(
    ref: string,
    newReader: () => Reader<Result>,
  ): Promise<{ person?: Person; result?: Result }> {
    const { store, config, keyOf, tuning } = this.#context;
    const identifier = UUID.test(ref)
      ? await this.#links.identifierWithKey(ref.toLowerCase())
      : config.identity.parse(ref);
    if (identifier === undefined) return {};
    const person = await this.#links.ask((stitcher) => stitcher.personOf(identifier));

    const missed = new Set<string>();
    for (let attempt = 1; ; attempt++) {
      const reader = newReader();
      try {
        await mapInGroups(person.own.map(keyOf), PARALLEL_ANCHORS, async (anchorKey) => {
          const rollup =
            attempt > ATTEMPTS_WITH_ROLLUPS
              ? Rollup.empty(store, anchorKey)
              : await Rollup.load(store, anchorKey);
          const tailSize = await reader.addAnchor(rollup);
          if (tailSize >= rollup.longTail(tuning.longTailEvents)) this.#hints.noteLongTail(anchorKey);
        });
        return { person, result: await reader.result() };
      } catch (error) {
        if (!(error instanceof StaleRollup)) throw error;
        // Had the node been replaced, the head read since then would not name it.
        if (missed.has(error.node.key)) this.#hints.noteBroken(error.node.partition);
        missed.add(error.node.key);
      }
    }
  }
}
