import type { Config } from "../../core/config/config.ts";
import { type EntityFigures, qualified, shortNameOf } from "../../core/entities/entity.ts";
import { idOfEntity, isEntityId } from "../../core/entities/ids.ts";
import type { KeyOf } from "../../core/identity/identifier.ts";
import { NEVER } from "../../core/window.ts";
import { NONE } from "../../util/groups.ts";
import type { ReadEntity } from "../profiles/entity-facts.ts";

import type { Cause } from "../storage/changes.ts";
import { type EntityTable, followerRow } from "../storage/entity-table.ts";
import type { Followed, Past, PublishedProfile, Recorded } from "../storage/published.ts";
import { timeOfSequenceId } from "../storage/sequence-ids.ts";
import type { ShardTransaction } from "../storage/shard-transaction.ts";
import type { FollowersItem } from "../storage/work-item.ts";
import type { ProfileCache } from "./profile-cache.ts";
import type { Reading } from "./reading.ts";
import type { RecomputeParts, StepView } from "./recompute.ts";

// A person follows an entity if their audiences have read its audiences. When those change, the entity has its followers
// updated. Each notes what it has seen of the entity, and so can tell what is news, and why that happened.

const FOLLOWERS_PER_STEP = 256;
const LIVE_CAUSES: Cause[] = ["event", "time"];

interface FollowingPlan {
  config: Config;
  keyOf: KeyOf;
  cache: ProfileCache;
  readEntity: ReadEntity;
  /** What the feed last said of the person's earlier profiles. */
  records: Recorded[];
  /** For an entity that they did not follow then, only the changes after this time are news. */
  unseenSince: number;
}

interface EntityNews {
  id: string;
  /** The audiences of its type that anyone follows, and those of them that its published row has. */
  wanted: string[];
  published: string[];
  hasRow: boolean;
  /** The cause of each change that the person has not seen, by audience. */
  news: Map<string, Cause>;
}

/** What one update of a person knows of their entities. */
export class Following {
  /** What the person's audiences have now read. */
  readonly followed: Followed = {};
  /** The causes of the entities' changes since the person's last update. */
  readonly causes = new Set<Cause>();
  /** The entities whose published rows have yet to show what the person has read. Only they can say why it changed. */
  readonly behind: string[] = [];
  readonly #plan: FollowingPlan;

  private constructor(plan: FollowingPlan) {
    this.#plan = plan;
  }

  /** Undefined if nobody's audiences read an entity's, or the reading is not of a person. */
  static async of(
    {
      config,
      keyOf,
      generations,
      entities,
    }: Pick<RecomputeParts, "config" | "keyOf" | "generations" | "entities">,
    { cache, readEntity, takeover: { restoredAsOf = 0 } }: StepView,
    pasts: Map<string, Past>,
    { current, firstHistory }: Reading,
  ): Promise<Following | undefined> {
    if (!current || current.definitions.followed.length === 0) return undefined;
    const records = [...pasts.values()].flatMap(({ recorded }) => recorded ?? []);
    const isRestored = records.length === 0 && current.firstSeen < restoredAsOf;
    // History, an edit or a restore can lead to an entity, and must not hide what has happened to it since.
    const quietTimes = [
      ...(firstHistory ? [timeOfSequenceId(firstHistory)] : []),
      ...(records.some(({ generation }) => generation !== generations.current) ? [generations.since] : []),
      ...(isRestored ? [restoredAsOf] : []),
    ];
    const unseenSince =
      quietTimes.length > 0 ? Math.max(...quietTimes, ...records.map(({ at }) => at)) : NEVER;
    const following = new Following({ config, keyOf, cache, readEntity, records, unseenSince });
    for (const { type, key, audiences } of current.consultedEntities) {
      const { id, wanted, published, hasRow, news } = await following.#newsOf(type, key);
      const read = wanted.filter((name) => audiences.includes(shortNameOf(name)));
      following.followed[id] = read;
      if (read.join() !== published.join() || (isRestored && !hasRow)) following.behind.push(id);
      for (const cause of news.values()) following.causes.add(cause);
    }
    // The baseline may still have the person at an entity that they have just left.
    const left = records
      .flatMap(({ followed }) => Object.keys(followed ?? NONE))
      .filter((id) => !following.followed[id]);
    for (const name of await entities.namesOf(left)) {
      if (!name) continue;
      const { news } = await following.#checkedNewsOf(name.type, name.key);
      for (const cause of news.values()) following.causes.add(cause);
    }
    return following;
  }

  get isLive(): boolean {
    return LIVE_CAUSES.some((cause) => this.causes.has(cause));
  }

  get quietCause(): Cause | undefined {
    return [...this.causes].find((cause) => !LIVE_CAUSES.includes(cause));
  }

  /** An entity as a baseline has it, which is without the news that live events or time have caused. */
  readonly baselineOf = async (type: string, key: string): Promise<EntityFigures> => {
    const { wanted, published, news } = await this.#checkedNewsOf(type, key);
    const isUndone = (name: string): boolean => LIVE_CAUSES.some((cause) => cause === news.get(name));
    const audiences = wanted.filter((name) => published.includes(name) !== isUndone(name));
    return { traits: {}, attributes: {}, audiences: audiences.map(shortNameOf) };
  };

  /** The same as `#newsOf`, and it notes the entity if its published row is behind. */
  async #checkedNewsOf(type: string, key: string): Promise<EntityNews> {
    const [found, figures] = await Promise.all([this.#newsOf(type, key), this.#plan.readEntity(type, key)]);
    const { id, wanted, published } = found;
    const read = wanted.filter((name) => figures?.audiences.includes(shortNameOf(name)));
    if (read.join() !== published.join() && !this.behind.includes(id)) this.behind.push(id);
    return found;
  }

  async #newsOf(type: string, key: string): Promise<EntityNews> {
    const { config, keyOf, cache, records, unseenSince } = this.#plan;
    const id = idOfEntity(keyOf, type, key);
    const wanted = [...new Set(config.definitions.followed)]
      .filter((name) => name.startsWith(qualified(type, "")))
      .sort();
    const [row] = await cache.read([id]);
    const published = wanted.filter((name) => row?.profile?.audiences.includes(name));
    const seen = records.find(({ followed }) => followed?.[id])?.followed?.[id];
    const news = new Map<string, Cause>();
    for (const [name, [cause, at]] of Object.entries(row?.profile?.lastChanges ?? {})) {
      const isNews = seen ? seen.includes(name) !== published.includes(name) : at > unseenSince;
      if (isNews && wanted.includes(name)) news.set(name, cause);
    }
    return { id, wanted, published, hasRow: row !== undefined, news };
  }
}

/** Keeps the entities' lists of followers in line with a person's published row. */
export function noteFollowed(
  transaction: ShardTransaction,
  personId: string,
  before: Followed | undefined,
  after: Followed | undefined,
): void {
  for (const id in before) if (!after?.[id]) transaction.set(followerRow(id, personId), undefined);
  const gained = Object.keys(after ?? NONE).filter((id) => !before?.[id]);
  for (const id of gained) transaction.set(followerRow(id, personId), "");
  // The entity may change, and list its followers, before this step is committed. So the person looks once more.
  if (gained.length > 0) transaction.requests.push({ type: "recompute", key: personId, isFollower: true });
}

/** Notes why an entity's audiences have changed, and has its followers told. */
export function noteEntityChanges(
  transaction: ShardTransaction,
  { definitions }: Config,
  id: string,
  old: PublishedProfile | undefined,
  changes: { audience: string | null; cause: Cause }[],
): PublishedProfile["lastChanges"] {
  if (!isEntityId(id)) return undefined;
  const followed = changes.filter(({ audience }) => definitions.followed.some((name) => name === audience));
  if (followed.length === 0) return old?.lastChanges;
  transaction.requests.push({ type: "followers", key: id });
  const latest = followed.map(({ audience, cause }) => [audience, [cause, transaction.now]]);
  return { ...old?.lastChanges, ...Object.fromEntries(latest) };
}

/** Asks for updates of an entity's next followers. The rest are left to a later step. */
export async function tellFollowers(
  entities: EntityTable,
  { requests }: ShardTransaction,
  item: FollowersItem,
): Promise<void> {
  const ids = await entities.followers(item.key, item.after, FOLLOWERS_PER_STEP);
  for (const key of ids) requests.push({ type: "recompute", key, isFollower: true });
  if (ids.length === FOLLOWERS_PER_STEP) requests.push({ ...item, after: ids.at(-1) });
}
