import { quote, UserError } from "../../core/errors.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import type { Context } from "../context.ts";
import { tooSlow, type WorkLog } from "../jobs/work-log.ts";
import { type Correction, correctionRow } from "../storage/links.ts";
import { Mark } from "../storage/marks.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { workRequest } from "../storage/work-item.ts";
import { auditRow } from "./audit.ts";
import { IdentityResolver, type NamedPerson } from "./identity-resolver.ts";
import { Links } from "./link-reader.ts";

export type Pair = [Identifier, Identifier];

/** What the operator named is not there. */
export class Missing extends UserError {}
/** What the operator asked for cannot be done as things stand. */
export class Conflict extends UserError {}

/** Merges and unlinks. Each is a row at both identifiers, so undoing one leaves no trace in any profile. */
export class Corrections {
  readonly #context: Context;
  readonly #log: WorkLog;
  readonly #links: Links;

  constructor(context: Context, log: WorkLog) {
    this.#context = context;
    this.#log = log;
    this.#links = new Links(context.store, context.config.identity, context.keyOf);
  }

  async make(correction: Correction, pair: Pair): Promise<void> {
    await this.#check(correction, pair);
    await this.#write(correction, pair, true);
  }

  async undo(correction: Correction, pair: Pair): Promise<void> {
    const values = await this.#context.store.get(this.#rows(correction, pair));
    if (values.every((value) => value === undefined))
      throw new Missing(`There is no ${correction} of ${pair.map(quote).join(" and ")}.`);
    await this.#write(correction, pair, false);
  }

  /** Whose the two would be afterwards: one person's, or two. It throws what `make` would. */
  async foresee(correction: Correction, pair: Pair): Promise<NamedPerson[]> {
    await this.#check(correction, pair);
    const people = await Promise.all(pair.map((identifier) => this.#supposing(correction, pair, identifier)));
    return people[0]?.id === people[1]?.id ? people.slice(1) : people;
  }

  async #check(correction: Correction, pair: Pair): Promise<void> {
    for (const identifier of pair) {
      if ((await this.#links.nameOf(this.#context.keyOf(identifier))) === undefined)
        throw new Missing(`No event has carried ${quote(identifier)}.`);
    }
    if (correction === "merge") await this.#checkMerge(pair);
  }

  async #supposing(correction: Correction, pair: Pair, identifier: Identifier): Promise<NamedPerson> {
    const people = new IdentityResolver(this.#context);
    return (await people.find(identifier, { suppose: (graph) => graph[correction](...pair) })) as NamedPerson;
  }

  async #checkMerge([a, b]: Pair): Promise<void> {
    const { identity } = this.#context.config;
    const device = [a, b].find((identifier) => identity.typeOf(identifier).kind === "device");
    if (device)
      throw new Conflict(`Only accounts and contacts can be merged, and ${quote(device)} is a device.`);
    if ((await this.#supposing("merge", [a, b], a)).own.includes(b)) return;
    throw new Conflict(
      `A merge would not put ${quote(a)} and ${quote(b)} in one profile: they are unlinked, or a contact also belongs to another account. ` +
        "Undo the unlink, or merge the accounts.",
    );
  }

  async #write(correction: Correction, pair: Pair, stands: boolean): Promise<void> {
    const { keyOf, sequenceIds, coordinator } = this.#context;
    coordinator.checkReady();
    const keys = pair.map(keyOf);
    // A crowd that an unlink has thinned out lets all of its links count again.
    const others = await Promise.all(
      keys.map(async (key) => (await this.#links.around(key)).linked.map(keyOf)),
    );
    const audit = auditRow(this.#context, stands ? correction : `undo ${correction}`, keys);
    const sequenceId = sequenceIds.next();
    const rows = [
      audit,
      ...this.#rows(correction, pair).map((row) => ({ ...row, value: stands ? sequenceId : undefined })),
    ];
    const items = [...new Set([...keys, ...others.flat()])].map(
      (key): WorkItem => workRequest(key, Mark.LOOK),
    );
    if (!(await this.#log.commit({ sequenceId, rows, items, linking: [] }))) throw tooSlow();
  }

  #rows(correction: Correction, [a, b]: Pair): ReturnType<typeof correctionRow>[] {
    const { keyOf } = this.#context;
    return [correctionRow(keyOf(a), correction, b), correctionRow(keyOf(b), correction, a)];
  }
}
