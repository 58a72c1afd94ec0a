import { isRefusal, latestOf, type Statement } from "../../core/consent/statements.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { Store } from "../../core/store.ts";
import { type Coordinator, maxSkewMs } from "../coordination/coordinator.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { Erased } from "../storage/erasures.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import { changeStatements } from "../storage/statements.ts";
import { recomputeItem } from "../storage/work-item.ts";
import { Conflict } from "./corrections.ts";
import type { IdentityParts } from "./identity-resolver.ts";

/** Older statements matter only to reads of the past, and are dropped once an identifier has this many. */
const MAX_HISTORY = 200;
const MAX_PURPOSES = 100;

interface ConsentParts extends IdentityParts {
  store: Store;
  clock: Clock;
  coordinator: Coordinator;
  erased: Erased;
}

/** Stores the consent statements that are sent to the API. */
export class Consent {
  readonly #parts: ConsentParts;
  readonly #log: WorkLog;

  constructor(parts: ConsentParts, log: WorkLog) {
    this.#parts = parts;
    this.#log = log;
  }

  /** Once it resolves, every read on every server counts the statement. */
  async state(identifier: Identifier, purpose: string, isGranted: boolean): Promise<void> {
    const { store, clock, coordinator, erased, keyOf } = this.#parts;
    coordinator.checkReady();
    const key = keyOf(identifier);
    // A grant is dated a little early, so that a fast clock cannot put it after a refusal that another server takes later.
    const now = clock() - (isGranted ? maxSkewMs(coordinator) : 0);
    const add = (): Promise<void> =>
      changeStatements(store, key, (earlier) => {
        const sent = earlier.filter(({ source }) => source === "api");
        if (new Set([purpose, ...sent.map((each) => each.purpose)]).size > MAX_PURPOSES)
          throw new Conflict(`An identifier can have statements for at most ${MAX_PURPOSES} purposes.`);
        const time = Math.max(
          now,
          // The second purge of an erasure would delete a statement that was dated before it.
          erased.timeOf(key),
          ...sent.filter((each) => each.purpose === purpose).map((each) => each.time + 1),
        );
        return withStatements(earlier, [{ purpose, isGranted, source: "api", time }]);
      });
    // The background is told before as well as after, so that it looks again even if this server dies in between.
    await this.#tell(identifier, { isEarly: true });
    await add();
    await this.#tell(identifier, { isEarly: false });
  }

  async #tell(identifier: Identifier, { isEarly }: { isEarly: boolean }): Promise<void> {
    const { config, keyOf } = this.#parts;
    const key = keyOf(identifier);
    const ask = (keys: string[]): Promise<void> =>
      this.#log.post(keys.map((each) => (isEarly ? { type: "followUp", key: each } : recomputeItem(each))));
    await ask([key]);
    if (config.identity.typeOf(identifier).kind === "contact")
      for await (const keys of linkedKeys(this.#parts, key)) await ask(keys);
  }
}

/** The keys of all that an identifier is linked to, whatever the limits say, some at a time. */
export async function* linkedKeys(
  { links, keyOf }: { links: LinkTable; keyOf: KeyOf },
  key: string,
): AsyncGenerator<string[]> {
  for await (const rows of links.pages(key)) yield [...new Set(rows.map(({ other }) => keyOf(other)))];
}

/** Keeps the statements of a key's events that are about to be deleted, or that a backup has brought. */
export async function keepStatements(store: Store, key: string, statements: Statement[]): Promise<void> {
  if (statements.length > 0) await changeStatements(store, key, (own) => withStatements(own, statements));
}

/** Removes a key's statements from before an erasure. An identifier that others use keeps its refusals. */
export function forgetStatements(
  store: Store,
  key: string,
  before: number,
  { isShared }: { isShared: boolean },
): Promise<void> {
  return changeStatements(store, key, (own) =>
    own.filter((each) => each.time >= before || (isShared && isRefusal(each))),
  );
}

function withStatements(own: Statement[], more: Statement[]): Statement[] {
  const all = [...new Map([...own, ...more].map((each) => [JSON.stringify(each), each])).values()];
  return all.length > MAX_HISTORY ? latestOf(all) : all;
}
