import { mapAtMost } from "../../core/groups.ts";
import { type Identifier, valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { FiringLog } from "../actions/firing-log.ts";
import { identify } from "../admit.ts";
import type { Context } from "../context.ts";
import type { Filer } from "../filer.ts";
import { Links } from "../links.ts";
import { auditRow } from "../operator/audit.ts";
import { pause } from "../pause.ts";
import { People } from "../read/people.ts";
import type { Profiles } from "../read/profiles.ts";
import type { RejectedLog } from "../rejected.ts";
import { discardRollup } from "../rollup/roll-up.ts";
import { type Stamp, timeOfStamp } from "../stamps.ts";
import { Mark } from "../work/marks.ts";
import { type Touched, tooSlow, type WorkLog } from "../work/work-log.ts";
import { ERASURES, type Erasure, UNSCRUBBED } from "./erased.ts";
import { forgetFirings, purgeEvents, purgeLinks, purgeName, relink } from "./purge.ts";

const PARALLEL_KEYS = 8;
const MAX_CLOCK_WAIT_MS = 5000;

export interface EraserParts {
  context: Context;
  log: WorkLog;
  filer: Filer;
  rejected: RejectedLog;
  firings: FiringLog;
}

/** Removes a profile's rows before it answers, so reads need no way to hide them. */
export class Eraser {
  readonly #parts: EraserParts;

  constructor(parts: EraserParts) {
    this.#parts = parts;
  }

  /** Resolves to the profile's id, or to undefined if there is no such profile. */
  async erase(profiles: Profiles, ref: string): Promise<string | undefined> {
    const { context, log, filer } = this.#parts;
    const { keyOf, clock, stamps, fleet, erased } = context;
    fleet.checkReady();
    const person = await new People(context).find(ref);
    if (!person || !(await profiles.observe(person, {}))) return undefined;
    const shared = person.shared.map(keyOf).filter((key) => !person.keys.includes(key));
    // Another server's clock may have dated an event later than now.
    const all = await profiles.observe({ ...person, keys: [...person.keys, ...shared] }, {});
    const at = Math.max(clock(), Date.parse(all?.profile.lastSeen ?? "") || 0) + 1;

    const erasure: Erasure = { at, id: person.id, own: person.keys, shared };
    const audit = auditRow(context, "erase", [person.id]);
    const stamp = stamps.next();
    const rows = [audit, { ...ERASURES, key: stamp, value: JSON.stringify(erasure) }];
    if (!(await log.commit({ stamp, rows, touched: [], linking: [] }))) throw tooSlow();
    erased.add(erasure);
    await Promise.all([fleet.untilAllHaveLooked(), filer.flush()]);
    const lookedAt = await this.purge(erasure, { isLast: false });
    await log.post(lookedAt);
    if (at > clock() + 1) await pause(Math.min(at - clock(), MAX_CLOCK_WAIT_MS));
    return person.id;
  }

  /** Resolves to the requests that tell the shards. Events dated from the erasure on are left alone. */
  async purge({ at, id, own, shared }: Erasure, { isLast }: { isLast: boolean }): Promise<Touched[]> {
    const { context, log, rejected, firings } = this.#parts;
    const { store, config, keyOf } = context;
    const keys = [...own, ...shared];
    const links = new Links(store, config.identity, keyOf);
    const names = (await mapAtMost(own, PARALLEL_KEYS, (key) => links.nameOf(key))).flatMap(
      (name) => name ?? [],
    );
    const sharedNames = (await mapAtMost(shared, PARALLEL_KEYS, (key) => links.nameOf(key))).flatMap(
      (name) => name ?? [],
    );
    await rejected.forget([...names, ...sharedNames].map(valueOfIdentifier), at);
    await firings.forget(keys, at);

    // Events go before links, or whoever shared a device would be seen to gain them.
    const replayed = new Set<Identifier>();
    await mapAtMost(keys, PARALLEL_KEYS, async (key) => {
      await purgeEvents(context, key, ({ event, stamp }) => {
        // A server that had not heard yet took it in, and made its links again.
        if (event.time < at && timeOfStamp(stamp) >= at)
          for (const each of identify(event, config.identity)) replayed.add(each);
        return event.time < at ? "gone" : "kept";
      });
      await discardRollup(store, key, { leavesBlank: !isLast });
      await forgetFirings(context, key, at);
    });

    const neighbours = new Set<string>();
    const warn = async (others: string[]): Promise<void> => {
      for (const key of others) neighbours.add(key);
      if (store.scrub) await store.write(others.map((key) => ({ ...UNSCRUBBED, key, value: "" })));
      await log.post(others.filter((key) => !keys.includes(key)).map((key) => [key, 0, Mark.LOOK]));
    };
    for (const name of [...names, ...sharedNames]) {
      // A shared identifier keeps the links that other people's events have made.
      const isTheirs = (other: Identifier, sign: string): boolean =>
        names.includes(name) || (sign === "" && config.identity.compare(name, other) < 0);
      const isOld = (other: Identifier, madeIn: Stamp): boolean =>
        timeOfStamp(madeIn) < at || replayed.has(other);
      await purgeLinks(
        context,
        name,
        (other, madeIn, sign) => isTheirs(other, sign) && isOld(other, madeIn),
        warn,
      );
    }
    await mapAtMost([...new Set([...keys, ...neighbours])], PARALLEL_KEYS, (key) => purgeName(context, key));
    await mapAtMost(keys, PARALLEL_KEYS, (key) => relink(context, key));
    return keys.map((key) => [key, 0, Mark.LOOK | Mark.ERASED | (key === id ? Mark.CLAIMS : 0)]);
  }
}
