import { groupBy, mapAtMost } from "../../util/groups.ts";
import { type FiringRecord, recordRows } from "../storage/firing-records.ts";
import type { SequenceIds } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import type { Fired } from "../storage/verdicts.ts";
import { type FiringRules, type Occasion, sharesCap } from "./firing-rules.ts";
import type { Outbox } from "./outbox.ts";
import { makeRoomFor } from "./suppressions.ts";

const PARALLEL_PEOPLE = 16;

export interface StepOccasion extends Occasion {
  /** The key whose shard looks after the deliveries. */
  owner: string;
  onFired?(fired: Fired[]): void;
}

export function firedAmong(records: FiringRecord[]): Fired[] {
  return records
    .filter(({ outcome }) => outcome === "fired")
    .map(({ action, payload }) => ({ name: action, payload }));
}

/** Fires actions within a shard's steps. Their records and deliveries are committed with whatever caused them. */
export class StepFirings {
  readonly #rules: FiringRules;
  readonly #outbox: Outbox;
  readonly #sequenceIds: SequenceIds;
  readonly #rivals = new WeakMap<ShardTransaction, StepOccasion[]>();

  constructor(rules: FiringRules, outbox: Outbox, sequenceIds: SequenceIds) {
    this.#rules = rules;
    this.#outbox = outbox;
    this.#sequenceIds = sequenceIds;
  }

  /** Actions that share a cap wait for the end of the step, when all that the step has for each person is known. */
  async add(transaction: ShardTransaction, occasion: StepOccasion): Promise<void> {
    if (!occasion.actions.some(sharesCap)) return this.#fire(transaction, [occasion]);
    if (!this.#rivals.get(transaction)?.push(occasion)) this.#rivals.set(transaction, [occasion]);
  }

  async endStep(transaction: ShardTransaction): Promise<void> {
    const byPerson = groupBy(this.#rivals.get(transaction) ?? [], ({ snapshot }) => snapshot.person.id);
    await mapAtMost([...byPerson.values()], PARALLEL_PEOPLE, (occasions) =>
      this.#fire(transaction, occasions),
    );
  }

  async #fire(transaction: ShardTransaction, occasions: StepOccasion[]): Promise<void> {
    for (const [index, records] of (await this.#rules.fire(occasions)).entries()) {
      const occasion = occasions[index] as StepOccasion;
      const { id } = occasion.snapshot.person;
      for (const record of records) {
        await makeRoomFor(transaction.store, id, record);
        for (const row of recordRows(id, this.#sequenceIds.next(), record)) transaction.prepare(row);
      }
      const fired = firedAmong(records);
      occasion.onFired?.(fired);
      await this.#outbox.post(transaction, occasion.owner, occasion, fired);
    }
  }
}
