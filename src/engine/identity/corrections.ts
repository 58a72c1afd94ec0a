import { quote, UserError } from "../../core/errors.ts";
import type { Identifier } from "../../core/identity/identifier.ts";
import { shortHash } from "../../core/measure.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { tooSlow, type WorkLog } from "../jobs/work-log.ts";
import type { End } from "../storage/links.ts";
import { type Correction, correctionChange } from "../storage/links.ts";
import type { Clock, SequenceIds } from "../storage/sequence-ids.ts";
import { recomputeItem } from "../storage/work-item.ts";
import { auditRow } from "./audit.ts";
import type { IdentityParts } from "./identity-resolver.ts";
import { IdentityResolver, type NamedPerson } from "./identity-resolver.ts";
import { LinkReader } from "./link-reader.ts";

export interface CorrectionParts extends IdentityParts {
  sequenceIds: SequenceIds;
  clock: Clock;
  coordinator: Coordinator;
}

export type Pair = [Identifier, Identifier];

/** What a correction would lead to. */
export interface Foresight {
  /** The one or two people whom the pair would belong to. */
  people: NamedPerson[];
  changesNothing: boolean;
  /** It changes whenever those people's identifiers do. */
  version: string;
}

/** What the operator named is not there. */
export class Missing extends UserError {}
/** What the operator asked for cannot be done as things stand. */
export class Conflict extends UserError {}

/** Merges and unlinks. Each is a row at both identifiers, so undoing one leaves no trace in any profile. */
export class Corrections {
  readonly #parts: CorrectionParts;
  readonly #log: WorkLog;
  readonly #reader: LinkReader;

  constructor(parts: CorrectionParts, log: WorkLog) {
    this.#parts = parts;
    this.#log = log;
    this.#reader = new LinkReader(parts.links, parts.config.identity, parts.keyOf);
  }

  /** If `version` is given, nothing is done unless `foresee` would still give it. */
  async make(correction: Correction, pair: Pair, actor?: string, version?: string): Promise<void> {
    await this.#check(correction, pair);
    if (version !== undefined && version !== versionOf(await this.#peopleAfter(correction, pair)))
      throw new Conflict(
        "The profiles' identifiers have changed since they were shown, so nothing was done.",
      );
    await this.#write(correction, pair, true, actor);
  }

  async undo(correction: Correction, pair: Pair, actor?: string): Promise<void> {
    if (!(await this.#stands(correction, pair)))
      throw new Missing(`There is no ${correction} of ${pair.map(quote).join(" and ")}.`);
    await this.#write(correction, pair, false, actor);
  }

  /** It throws whatever `make` would. */
  async foresee(correction: Correction, pair: Pair): Promise<Foresight> {
    await this.#check(correction, pair);
    const resolver = new IdentityResolver(this.#parts);
    const before = (await Promise.all(pair.map((identifier) => resolver.find(identifier)))) as NamedPerson[];
    const after = await this.#peopleAfter(correction, pair);
    const version = versionOf(after);
    const people = after[0]?.id === after[1]?.id ? after.slice(1) : after;
    return { people, changesNothing: version === versionOf(before), version };
  }

  #peopleAfter(correction: Correction, pair: Pair): Promise<NamedPerson[]> {
    return Promise.all(pair.map((identifier) => this.#supposing(correction, pair, identifier)));
  }

  async #check(correction: Correction, pair: Pair): Promise<void> {
    for (const identifier of pair) {
      if ((await this.#parts.links.nameOf(this.#parts.keyOf(identifier))) === undefined)
        throw new Missing(`No event has carried ${quote(identifier)}.`);
    }
    if (correction === "merge") await this.#checkMerge(pair);
  }

  async #supposing(correction: Correction, pair: Pair, identifier: Identifier): Promise<NamedPerson> {
    const people = new IdentityResolver(this.#parts);
    return (await people.find(identifier, { suppose: (graph) => graph[correction](...pair) })) as NamedPerson;
  }

  async #checkMerge([a, b]: Pair): Promise<void> {
    const { identity } = this.#parts.config;
    const device = [a, b].find((identifier) => identity.typeOf(identifier).kind === "device");
    if (device)
      throw new Conflict(`Only accounts and contacts can be merged, and ${quote(device)} is a device.`);
    if ((await this.#supposing("merge", [a, b], a)).own.includes(b)) return;
    throw new Conflict(
      `A merge would not put ${quote(a)} and ${quote(b)} in one profile: they are unlinked, or a contact also belongs to another account. ` +
        "Undo the unlink, or merge the accounts.",
    );
  }

  async #write(correction: Correction, pair: Pair, stands: boolean, actor?: string): Promise<void> {
    const { keyOf, sequenceIds, coordinator } = this.#parts;
    coordinator.checkReady();
    const keys = pair.map(keyOf);
    // An unlink can bring a crowd back under its limit. All of its links then count again, so its neighbours change too.
    const others = await Promise.all(
      keys.map(async (key) => (await this.#reader.around(key)).linked.map(keyOf)),
    );
    const isRepeat = (stands && (await this.#stands(correction, pair))) || undefined;
    const audit = auditRow(this.#parts, stands ? correction : `undo ${correction}`, keys, actor, {
      isRepeat,
    });
    const sequenceId = sequenceIds.next();
    const madeIn = stands ? sequenceId : undefined;
    const [a, b] = pair;
    const rows = [
      audit,
      correctionChange(keyOf(a), correction, b, madeIn),
      correctionChange(keyOf(b), correction, a, madeIn),
    ];
    const items = [...new Set([...keys, ...others.flat()])].map(recomputeItem);
    if (!(await this.#log.commit({ sequenceId, rows, items, linking: [] }))) throw tooSlow();
  }

  #stands(correction: Correction, [a, b]: Pair): Promise<boolean> {
    return this.#parts.links.hasCorrection(correction, this.#endOf(a), this.#endOf(b));
  }

  #endOf(identifier: Identifier): End {
    return { identifier, key: this.#parts.keyOf(identifier) };
  }
}

/** Events are left out, because an active person could otherwise never be confirmed. So is the order of the pair. */
function versionOf(people: NamedPerson[]): string {
  return shortHash(
    people.map(({ own, shared }) => JSON.stringify([own.toSorted(), shared.toSorted()])).sort(),
  );
}
