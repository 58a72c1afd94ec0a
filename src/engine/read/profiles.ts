import { type Identifier, typeNameOf, UUID, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Person } from "../../core/identity/stitcher.ts";
import type { Context } from "../context.ts";
import { mapInGroups } from "../groups.ts";
import { Links } from "../links.ts";
import type { Page, PageRequest } from "../page.ts";
import { StaleRollup } from "../rollup/nodes.ts";
import { Rollup } from "../rollup/rollup.ts";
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
  async read(ref: string, at?: number): Promise<Profile | undefined> {
    const { config, clock } = this.#context;
    const person = await this.#personOf(ref);
    const figures =
      person && (await this.#gather(person, () => new FigureReader(config.definitions, clock(), at)));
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
    const person = await this.#personOf(ref);
    return person && this.#gather(person, () => new TimelineReader(page));
  }

  async #personOf(ref: string): Promise<Person | undefined> {
    const identifier = UUID.test(ref)
      ? await this.#links.identifierWithKey(ref.toLowerCase())
      : this.#context.config.identity.parse(ref);
    return identifier === undefined
      ? undefined
      : this.#links.ask((stitcher) => stitcher.personOf(identifier));
  }

  #idOf({ own }: Person): string {
    const { config, keyOf } = this.#context;
    const strongest = typeNameOf(own.toSorted(config.identity.compare)[0] as Identifier);
    const keys = own.filter((identifier) => typeNameOf(identifier) === strongest).map(keyOf);
    return keys.sort()[0] as string;
  }

  async #gather<Result>(person: Person, newReader: () => Reader<Result>): Promise<Result> {
    const { store, keyOf, tuning } = this.#context;
    const missed = new Set<string>();
    for (let attempt = 1; ; attempt++) {
      const reader = newReader();
      try {
        await mapInGroups(person.own.map(keyOf), PARALLEL_ANCHORS, async (anchorKey) => {
          const rollup =
            attempt <= ATTEMPTS_WITH_ROLLUPS
              ? await Rollup.load(store, anchorKey)
              : Rollup.empty(store, anchorKey);
          if ((await reader.addAnchor(rollup)) >= rollup.longTail(tuning.longTailEvents))
            this.#hints.noteLongTail(anchorKey);
        });
        return await reader.result();
      } catch (error) {
        if (!(error instanceof StaleRollup)) throw error;
        // Had the node been replaced, the head read since then would not name it.
        if (missed.has(error.node.key)) this.#hints.noteBroken(error.node.partition);
        missed.add(error.node.key);
      }
    }
  }
}
