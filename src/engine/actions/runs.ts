import type { Action } from "../../core/action.ts";
import { ownerOf } from "../../core/config/actions.ts";
import { shortHash } from "../../core/measure.ts";
import type { Store } from "../../core/store.ts";
import { groupBy, mapAtMost } from "../../util/groups.ts";
import { generationOf } from "../audiences/generations.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import { Conflict } from "../identity/corrections.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import type { WorkLog } from "../jobs/work-log.ts";
import type { ProfileSnapshot } from "../profiles/profile-snapshot.ts";
import type { Profiles } from "../profiles/profiles.ts";
import type { Erased } from "../storage/erasures.ts";
import { listMembers } from "../storage/members.ts";
import { readShardStates } from "../storage/shard-states.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import { areHandled, markHandled } from "../storage/verdicts.ts";
import type { FireItem } from "../storage/work-item.ts";
import type { FiringRules, Occasion } from "./firing-rules.ts";
import type { StepFirings } from "./step-firings.ts";

// A run is a one-off firing of an action for an audience's members. A request hands each member to their shard, which
// fires the action and notes in the same step that the run has seen to them.

const MEMBERS_PER_REQUEST = 500;
const PARALLEL_MEMBERS = 16;

export type Run = Omit<FireItem, "type" | "key">;

/** What a run comes to for some members. `skipped` ones fail the action's own conditions, and `done` ones have had this run. */
export type RunCounts = Record<"members" | "reached" | "heldOut" | "suppressed" | "skipped" | "done", number>;

interface RunParts extends IdentityParts {
  store: Store;
  coordinator: Coordinator;
  erased: Erased;
}

/** Starts runs, from any server. */
export class Runs {
  readonly #parts: RunParts;
  readonly #log: WorkLog;
  readonly #profiles: Profiles;
  readonly #rules: FiringRules;

  constructor(parts: RunParts, log: WorkLog, profiles: Profiles, rules: FiringRules) {
    this.#parts = parts;
    this.#log = log;
    this.#profiles = profiles;
    this.#rules = rules;
  }

  /** Takes the next members. The counts say what becomes of them if nothing changes before their shards get to them. */
  async advance(
    action: Action,
    run: Run,
    cursor: string | undefined,
    { isDry }: { isDry: boolean },
  ): Promise<RunCounts & { next: string | undefined }> {
    const { store, coordinator, erased } = this.#parts;
    if (!action.webhook || action.on.type === "erased")
      throw new Conflict("Only an action with a webhook can be fired, and not one that passes on erasures.");
    const { definitions } = this.#parts.config;
    const owner = ownerOf([], run.audience, definitions)?.name;
    if (owner !== action.entityType)
      throw new Conflict(
        `The action fires for a ${action.entityType ?? "person"}, and the audience's members are each a ${owner ?? "person"}.`,
      );
    const states = await readShardStates(store, coordinator.shardCount);
    if (states.some(({ sweptFor }) => sweptFor !== generationOf(this.#parts.config)))
      throw new Conflict("The member lists are being brought up to date. Try again when the backlog is 0.");

    const { items, next } = await listMembers(store, run.audience, { limit: MEMBERS_PER_REQUEST, cursor });
    const counts: RunCounts = { members: 0, reached: 0, heldOut: 0, suppressed: 0, skipped: 0, done: 0 };
    const due: FireItem[] = [];
    await mapAtMost(items, PARALLEL_MEMBERS, async ({ id }) => {
      const snapshot = await this.#profiles.snapshotOfMember(id);
      if (!snapshot?.audiences.includes(run.audience)) return;
      counts.members++;
      if (await hasHad(erased, store, run, snapshot)) return void counts.done++;
      const { outcome } =
        (await this.#rules.foresee(action, occasionOf(erased, action, run, snapshot))) ?? {};
      counts[outcome === "fired" ? "reached" : outcome === "held_out" ? "heldOut" : (outcome ?? "skipped")]++;
      due.push({ type: "fire", key: snapshot.person.id, ...run });
    });
    if (!isDry) await this.#log.post(due);
    return { ...counts, next };
  }
}

/** A shard's part in runs. */
export async function fireRuns(
  {
    config,
    erased,
    profiles,
    firings,
  }: Pick<RunParts, "config" | "erased"> & { profiles: Profiles; firings: StepFirings },
  transaction: ShardTransaction,
  items: FireItem[],
): Promise<void> {
  const once = [...groupBy(items, (item) => keyOf(erased, item.key, item)).values()].map(
    ([first]) => first as FireItem,
  );
  await mapAtMost(once, PARALLEL_MEMBERS, async (item) => {
    const action = config.actions.find(({ name }) => name === item.action);
    if (transaction.isFull) return void transaction.requests.push(item);
    const snapshot = action && (await profiles.snapshotOfMember(item.key));
    if (!action || !snapshot?.audiences.includes(item.audience)) return;
    const { id } = snapshot.person;
    // Only the shard of the profile's id may fire, or two members who have just merged could both be sent to.
    if (id !== item.key) return void transaction.requests.push({ ...item, key: id });
    if (await hasHad(erased, transaction, item, snapshot)) return;
    markHandled(transaction, keyOf(erased, id, item));
    await firings.add(transaction, { ...occasionOf(erased, action, item, snapshot), owner: id });
  });
}

async function hasHad(
  erased: Erased,
  source: Store | ShardTransaction,
  run: Run,
  { person }: ProfileSnapshot,
): Promise<boolean> {
  return (
    await areHandled(
      source,
      person.keys.map((key) => keyOf(erased, key, run)),
    )
  ).includes(true);
}

function occasionOf(erased: Erased, action: Action, run: Run, snapshot: ProfileSnapshot): Occasion {
  const trigger = { type: "manual", audience: run.audience, run: run.run } as const;
  return { actions: [action], trigger, idempotencyKey: keyOf(erased, snapshot.person.id, run), snapshot };
}

/** Someone who comes back after an erasure is a new person. */
function keyOf(erased: Erased, key: string, { action, run }: Run): string {
  return `${key}/run ${shortHash([action, run, erased.timeOf(key)])}`;
}
