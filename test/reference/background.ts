import { type Change, changesOf } from "./feed.ts";
import type { Reference } from "./reference.ts";
import { type State, stateOf, type Update } from "./states.ts";
import { type Transition, transitionsOf } from "./transitions.ts";
import type { Config } from "./types.ts";

export interface Outcome {
  changes: Change[];
  transitions: Transition[];
}

/**
 * The plainest reading of "Which changes fire actions". Things happen to a `Reference` while the background is
 * stopped, and then `catchUp` says what one update of every profile must report. It knows nothing of `retention`.
 */
export class Background {
  private readonly reference: Reference;
  private recorded: State;
  private readonly editedAt = new Map<string, number>();

  constructor(reference: Reference, now: number) {
    this.reference = reference;
    this.recordSilently(now);
  }

  /** Takes every profile as it is at this instant to be recorded, as a restore does with the backup's start. */
  recordSilently(now: number): void {
    this.recorded = stateOf(this.reference.contents(), now);
    this.editedAt.clear();
  }

  reconfigure(config: Config, now: number): void {
    for (const name of Object.keys(config.audiences ?? {}))
      if (definitionOf(name, config) !== definitionOf(name, this.reference.config))
        this.editedAt.set(name, now);
    this.reference.config = config;
  }

  catchUp(now: number): Outcome {
    const before = this.recorded;
    const editedAt = new Map(this.editedAt);
    this.recordSilently(now);
    const after = this.recorded;
    const counted = new Set(before.copies.map(({ arrival }) => arrival));
    const update: Update = {
      before,
      after,
      editedAt,
      erased: [...after.erasedAt.keys()].filter(
        (name) => after.erasedAt.get(name) !== before.erasedAt.get(name),
      ),
      hasNewRules: JSON.stringify(before.config.identity) !== JSON.stringify(after.config.identity),
      isNew: ({ arrival }) => !counted.has(arrival),
    };
    const transitions = after.subjects
      .filter(({ events }) => events.length > 0)
      .flatMap((profile) => transitionsOf(profile, update));
    return { transitions, changes: changesOf(update, transitions) };
  }
}

/** An audience's condition, with every attribute that it reads. */
function definitionOf(audience: string, { audiences = {}, attributes = {} }: Config): string {
  const expand = (expression = "") => [
    expression,
    (expression.match(/\w+/g) ?? [])
      .filter((word) => Object.hasOwn(attributes, word))
      .map((name) => [attributes[name], expand(attributes[name].value)]),
  ];
  return JSON.stringify(expand(audiences[audience]));
}
