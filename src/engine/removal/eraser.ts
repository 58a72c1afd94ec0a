import { quote } from "../../core/errors.ts";
import { type Identifier, UUID, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { Mutation } from "../../core/store.ts";
import { groupsOf, mapAtMost } from "../../util/groups.ts";
import { pause } from "../../util/sleep.ts";
import type { FiringLog } from "../actions/firing-log.ts";
import type { Context } from "../context.ts";
import { auditRow } from "../identity/audit.ts";
import { Conflict } from "../identity/corrections.ts";
import { IdentityResolver, type NamedPerson } from "../identity/identity-resolver.ts";
import { relink } from "../identity/relink.ts";
import type { EventWriter } from "../ingest/event-writer.ts";
import type { RejectedLog } from "../ingest/rejected.ts";
import { tooSlow, type WorkLog } from "../jobs/work-log.ts";
import type { Profile } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import { ERASURES, type Erasure } from "../storage/erasures.ts";
import { type LinkRow, nameRowKey } from "../storage/links.ts";
import { Mark } from "../storage/marks.ts";
import { type SequenceId, timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { WorkItem } from "../storage/work-item.ts";
import { workRequest } from "../storage/work-item.ts";
import { forgetFirings, purgeEvents, purgeLinks, purgeName } from "./purge.ts";
import { pastLimits, strongerNeighbours, usedByOthers } from "./scope.ts";
import { forgetPayloads } from "./verdict-payloads.ts";

const PARALLEL_KEYS = 8;
const MAX_CLOCK_WAIT_MS = 5000;
/** A person can have any number of identifiers past a limit, so those are recorded in rows of their own. */
const KEYS_PER_ROW = 1000;

/** The identifier that was to be erased is not one person's. */
export class AmbiguousErasure extends Conflict {
  readonly profiles: Profile[];

  constructor(ref: string, profiles: Profile[]) {
    const ids = profiles.map(({ id }) => id).join(", ");
    super(
      `${quote(ref)} does not name one person, so nobody was erased. Erase by id any of the profiles that use it: ${ids}.`,
    );
    this.profiles = profiles;
  }
}

export interface EraserParts {
  context: Context;
  log: WorkLog;
  eventWriter: EventWriter;
  rejected: RejectedLog;
  firings: FiringLog;
}

/** Removes a profile's rows before it answers, so reads need no way to hide them. */
export class Eraser {
  readonly #parts: EraserParts;

  constructor(parts: EraserParts) {
    this.#parts = parts;
  }

  /** Resolves to the profile's id, or to undefined if there is no such profile. Throws `AmbiguousErasure`. */
  async erase(profiles: Profiles, ref: string): Promise<string | undefined> {
    const { context, log, eventWriter } = this.#parts;
    const { store, keyOf, clock, coordinator, erased } = context;
    coordinator.checkReady();
    const person = await new IdentityResolver(context).find(ref);
    if (!person) return undefined;
    const common = await usedByOthers(context, person);
    if (!(await this.#isOnePerson(profiles, ref, person, common))) return undefined;
    const own = person.own.filter((identifier) => !common.includes(identifier)).map(keyOf);
    const shared = [...new Set([...common, ...person.shared])].map(keyOf);
    const beyond = (await pastLimits(context, person)).map(keyOf);

    const at = await this.#timeOfErasure(profiles, { ...person, keys: [...own, ...shared] });
    const record = { at, serial: erased.nextSerial([...own, ...shared, ...beyond], at), id: person.id };
    // The profile's own row goes last, so a request that fails before it can be sent again and finds the same person.
    const erasures: Recorded[] = [];
    for (const keys of groupsOf(beyond, KEYS_PER_ROW))
      erasures.push(await this.#record({ ...record, own: [], shared: keys }, []));
    erasures.push(await this.#record({ ...record, own, shared }, [auditRow(context, "erase", [person.id])]));
    await Promise.all([coordinator.untilErasuresAreKnown(), eventWriter.flush()]);
    for (const erasure of erasures) {
      const requests = await this.purge(erasure, { isLast: false });
      await Promise.all([log.post(requests), store.write([rowOf({ ...erasure, deletedAt: clock() })])]);
    }
    if (at > clock() + 1) await pause(Math.min(at - clock(), MAX_CLOCK_WAIT_MS));
    return person.id;
  }

  /** Resolves to the requests that tell the shards. What has come since the erasure is left alone. */
  async purge(erasure: Erasure, { isLast }: { isLast: boolean }): Promise<WorkItem[]> {
    const { context, log, rejected, firings } = this.#parts;

    const { at, id, own, shared, madeIn = "", deletedAt = Number.POSITIVE_INFINITY } = erasure;
    const keys = [...own, ...shared];
    const [names, sharedNames] = [await this.#namesOf(own), await this.#namesOf(shared)];
    // SequenceIds never go back, so this also covers what was recorded while the clock was ahead.
    const before = isLast ? at : Math.max(at, timeOfSequenceId(madeIn) + 1);
    await rejected.forget([...names, ...sharedNames].map(valueOfIdentifier), before);
    await firings.forget(keys, before);

    // Events go before links, or whoever shared a device would be seen to gain them.
    await mapAtMost(keys, PARALLEL_KEYS, async (key) => {
      await purgeEvents(context, key, ({ event, sequenceId }) =>
        event.time < at || sequenceId < madeIn ? "gone" : "kept",
      );
      await context.rollups.discard(key, { leavesBlank: !isLast });
      await forgetFirings(context, key, before);
    });
    await forgetPayloads(context, { keys, through: deletedAt, isLast });

    const touched = new Set(keys);
    const warn = async (others: string[]): Promise<void> => {
      await log.post(others.filter((key) => !touched.has(key)).map((key) => workRequest(key, Mark.LOOK)));
      for (const key of others) touched.add(key);
    };
    const isOld = (link: LinkRow): boolean => link.madeIn < madeIn || timeOfSequenceId(link.madeIn) < at;
    // It goes with its event, even one that came again to a server that had not yet heard of the erasure.
    const isOfErasedEvent = (link: LinkRow): boolean =>
      link.kind === "outgoing" && (isOld(link) || (link.time as number) < at);
    // A server with a fast clock gives a later stamp to a correction that it made just before the erasure.
    const isEarlierCorrection = ({ kind }: LinkRow): boolean =>
      !isLast && (kind === "merge" || kind === "unlink");
    const isDoomed = (link: LinkRow): boolean =>
      isOld(link) || isOfErasedEvent(link) || isEarlierCorrection(link);
    for (const name of names) await purgeLinks(context, name, isDoomed, warn);
    for (const name of sharedNames) await purgeLinks(context, name, isOfErasedEvent, warn);
    await mapAtMost([...touched], PARALLEL_KEYS, (key) => purgeName(context, key));
    // The purge may have crossed with a new event, and taken its links.
    await mapAtMost(keys, PARALLEL_KEYS, (key) => relink(context, key));
    return keys.map((key) => workRequest(key, Mark.LOOK | Mark.ERASED | (key === id ? Mark.CLAIMS : 0)));
  }

  /** Resolves to false if there is nobody, and throws if `ref` could mean several people. */
  async #isOnePerson(
    profiles: Profiles,
    ref: string,
    person: NamedPerson,
    common: Identifier[],
  ): Promise<boolean> {
    const { context } = this.#parts;
    const { identity } = context.config;
    const isKey = UUID.test(ref);
    const named = (
      isKey ? person.own[person.keys.indexOf(ref.toLowerCase())] : identity.parse(ref)
    ) as Identifier;
    const itself = (await profiles.observe(person, {}))?.profile;
    // Whoever asks by an address means its owners, even if the address also has a few events of its own.
    const isCommonContact = !isKey && common.includes(named) && identity.typeOf(named).kind === "contact";
    if (itself && !isCommonContact) return true;
    const users = await mapAtMost(await strongerNeighbours(context, named), PARALLEL_KEYS, (each) =>
      profiles.read(each),
    );
    const byId = new Map(
      [...users, itself].flatMap((profile) => (profile ? [[profile.id, profile] as const] : [])),
    );
    if ([...byId.keys()].some((id) => id !== person.id)) throw new AmbiguousErasure(ref, [...byId.values()]);
    return itself !== undefined;
  }

  /** It is after the person's last event, which another server's clock may have dated a little later than now. */
  async #timeOfErasure(profiles: Profiles, person: NamedPerson): Promise<number> {
    const { clock, clockHistory, coordinator } = this.#parts.context;
    const lastSeen = Date.parse((await profiles.observe(person, {}))?.profile.lastSeen ?? "") || 0;
    coordinator.checkReady();
    const now = clock();
    const isPlausible =
      lastSeen <=
      Math.max(now, clockHistory.surelyPassed) + Math.max(MAX_CLOCK_WAIT_MS, coordinator.settlingMs);
    return Math.max(now, isPlausible ? lastSeen : 0) + 1;
  }

  async #record(draft: Erasure, otherRows: Mutation[]): Promise<Recorded> {
    const { context, log } = this.#parts;
    const erasure = { ...draft, madeIn: context.sequenceIds.next() };
    const rows = [...otherRows, rowOf(erasure)];
    if (!(await log.commit({ sequenceId: erasure.madeIn, rows, items: [], linking: [] }))) throw tooSlow();
    context.erased.add(erasure);
    return erasure;
  }

  async #namesOf(keys: string[]): Promise<Identifier[]> {
    const names = await this.#parts.context.store.get(keys.map(nameRowKey));
    return names.filter((name) => name !== undefined);
  }
}

type Recorded = Erasure & { madeIn: SequenceId };

function rowOf(erasure: Recorded): Mutation {
  return { ...ERASURES, key: erasure.madeIn, value: JSON.stringify(erasure) };
}
