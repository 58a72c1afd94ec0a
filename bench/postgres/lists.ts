// Member lists for the audiences of live.yaml, kept up incrementally. The statement that stores events also queues
// what the audiences need of them, and one worker adds the queue to a summary of each person. No event is read twice.
import { setTimeout } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import type pg from "pg";
import { HISTORY, INSERT_EVENTS, INSERT_LINKS } from "./sql.ts";

const AUDIENCES = ["recent_buyer", "big_spender", "browser"];
const RECENTLY = "now() - interval '480 hours'";
const BIG_SPEND = 500;
/** No audience tells more SKUs than this apart, so a summary keeps no more. */
const BROWSED_SKUS = 5;
/** While events are arriving, the worker waits this long between steps, since larger steps cost less for each event. */
const STEP_INTERVAL_MS = 500;
const POLL_MS = 10;

/**
 * A row of a queue holds a whole statement's events or links, which is much cheaper than a row for each. A member list
 * is a partial index of `people`, so an update that changes no membership and adds no order touches no index.
 */
export const LISTS_SCHEMA = `
  CREATE TABLE queued_events (anchors text[] COLLATE "C", skus text[] COLLATE "C", totals float8[], order_times timestamptz[]);
  ALTER TABLE queued_events ALTER anchors SET STORAGE EXTERNAL, ALTER skus SET STORAGE EXTERNAL;
  CREATE AGGREGATE concatenated(anycompatiblearray) (SFUNC = array_cat, STYPE = anycompatiblearray);
  CREATE TABLE queued_links (anchors text[] COLLATE "C");
  CREATE TABLE aliases (identifier text COLLATE "C" PRIMARY KEY, person text COLLATE "C" NOT NULL);
  CREATE TABLE people (
    id text COLLATE "C" PRIMARY KEY, skus text[] COLLATE "C" NOT NULL, spend float8 NOT NULL, last_order timestamptz,
    recent_buyer boolean NOT NULL, big_spender boolean NOT NULL, browser boolean NOT NULL) WITH (fillfactor = 70);
  CREATE INDEX ON people (last_order) WHERE recent_buyer;
  ${AUDIENCES.map((name) => `CREATE INDEX ON people (id) WHERE ${name};`).join("\n")}`;

/** Only new rows are queued, so an event that is sent twice counts once. */
export const INSERT_AND_QUEUE = `
  WITH linked AS (${INSERT_LINKS} RETURNING a),
  queued AS (INSERT INTO queued_links SELECT array_agg(a) FROM linked HAVING count(*) > 0),
  stored AS (${INSERT_EVENTS} RETURNING anchor,
    CASE WHEN event = 'Product Viewed' THEN properties->>'sku' END AS sku,
    CASE WHEN event = 'Order Completed' THEN (properties->'total')::float8 END AS total,
    CASE WHEN event = 'Order Completed' THEN time END AS order_time)
  INSERT INTO queued_events
  SELECT array_agg(anchor), array_agg(sku), array_agg(total), array_agg(order_time) FROM stored HAVING count(*) > 0`;

/**
 * A person's id is the greatest of their linked identifiers, and the others are its aliases. The summary of an
 * identifier that becomes an alias goes back in the queue, from where it is added to the person's.
 */
const APPLY_LINKS = `
  WITH RECURSIVE taken AS (DELETE FROM queued_links RETURNING anchors),
  reached(start, identifier) AS (
    SELECT anchor, anchor FROM taken, unnest(anchors) AS anchor
    UNION SELECT start, other FROM reached, LATERAL (
      SELECT b FROM links WHERE a = identifier UNION ALL SELECT a FROM links WHERE b = identifier) AS linked(other)),
  resolved AS (SELECT DISTINCT identifier, max(identifier) OVER (PARTITION BY start) AS person FROM reached),
  aliased AS (
    INSERT INTO aliases SELECT * FROM resolved WHERE identifier <> person
    ON CONFLICT (identifier) DO UPDATE SET person = excluded.person RETURNING identifier),
  merged AS (DELETE FROM people WHERE id = ANY (ARRAY(SELECT identifier FROM aliased)) RETURNING *)
  INSERT INTO queued_events
  SELECT array_fill(id, ARRAY[cardinality(skus) + 1]), skus, ARRAY[spend], ARRAY[last_order] FROM merged`;

const MEMBERSHIPS = `recent, new.spend >= ${BIG_SPEND}, cardinality(new.skus) >= ${BROWSED_SKUS} AND NOT recent`;

/** Writes each person at most once, and not at all if their summary is unchanged. */
const APPLY_EVENTS = `
  WITH taken AS (DELETE FROM queued_events RETURNING *),
  by_anchor AS (
    SELECT anchor, array_agg(sku) FILTER (WHERE sku IS NOT NULL) AS skus, sum(total) AS spend, max(order_time) AS last_order
    FROM (SELECT unnest(anchors), unnest(skus), unnest(totals), unnest(order_times) FROM taken) AS event(anchor, sku, total, order_time)
    GROUP BY anchor),
  added AS (
    SELECT coalesce((SELECT person FROM aliases WHERE identifier = anchor), anchor) AS id,
      concatenated(skus) AS skus, coalesce(sum(spend), 0) AS spend, max(last_order) AS last_order
    FROM by_anchor GROUP BY 1),
  new AS MATERIALIZED (
    SELECT id, old.id IS NULL AS is_first,
      CASE WHEN cardinality(old.skus) >= ${BROWSED_SKUS} THEN old.skus
        ELSE ARRAY(SELECT DISTINCT unnest(old.skus || added.skus) LIMIT ${BROWSED_SKUS}) END AS skus,
      coalesce(old.spend, 0) + added.spend AS spend, greatest(old.last_order, added.last_order) AS last_order,
      coalesce(greatest(old.last_order, added.last_order) > ${RECENTLY}, false) AS recent, old.ctid AS place
    FROM added LEFT JOIN people AS old USING (id)
    WHERE old.id IS NULL OR cardinality(old.skus) < ${BROWSED_SKUS} OR added.last_order IS NOT NULL),
  updated AS (
    UPDATE people SET (skus, spend, last_order, ${AUDIENCES}) = (new.skus, new.spend, new.last_order, ${MEMBERSHIPS})
    FROM new WHERE NOT is_first AND people.ctid = place)
  INSERT INTO people SELECT id, skus, spend, last_order, ${MEMBERSHIPS} FROM new WHERE is_first`;

const EXPIRE_ORDERS = `
  UPDATE people SET recent_buyer = false, browser = cardinality(skus) >= ${BROWSED_SKUS}
  WHERE recent_buyer AND last_order <= ${RECENTLY}`;

/**
 * The worker runs each step as one transaction. A queue's rows hide how many events they hold, so the planner is told
 * to use the indexes instead of scanning whole tables.
 */
const STEP = `SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_hashjoin = off;
  ${APPLY_LINKS}; ${APPLY_EVENTS}; ${EXPIRE_ORDERS}`;

export const BACKLOG =
  "SELECT ((SELECT count(*) FROM queued_events) + (SELECT count(*) FROM queued_links))::int AS backlog";

/** Worked out from the events and not from the summaries, so that the lists can be checked against it. */
export const LIVE_PROFILE = `${HISTORY},
  attributes AS (SELECT
    count(*) FILTER (WHERE event = 'Order Completed' AND time > ${RECENTLY}) AS orders_20d,
    coalesce(sum((properties->'total')::float8) FILTER (WHERE event = 'Order Completed'), 0) AS spend,
    count(DISTINCT properties->>'sku') FILTER (WHERE event = 'Product Viewed') AS distinct_skus FROM history)
  SELECT json_build_object(
    'id', (SELECT max(identifier) FROM person),
    'eventCount', (SELECT count(*) FROM history),
    'attributes', to_json(attributes),
    'audiences', array_remove(ARRAY[
      CASE WHEN orders_20d > 0 THEN 'recent_buyer' END,
      CASE WHEN spend >= ${BIG_SPEND} THEN 'big_spender' END,
      CASE WHEN distinct_skus >= ${BROWSED_SKUS} AND orders_20d = 0 THEN 'browser' END], NULL)) AS profile
  FROM attributes`;

export async function keepLists(pool: pg.Pool, isWriting: () => boolean): Promise<never> {
  for (;;) {
    const due = performance.now() + STEP_INTERVAL_MS;
    do await setTimeout(POLL_MS);
    while (isWriting() && performance.now() < due);
    await pool.query(STEP);
  }
}

export function listRoutes(app: FastifyInstance, pool: pg.Pool): void {
  app.get("/api/audiences", async () => {
    const sizes = AUDIENCES.map(
      (name) => `SELECT '${name}' AS name, count(*)::int AS size FROM people WHERE ${name}`,
    );
    return { audiences: (await pool.query(sizes.join(" UNION ALL "))).rows };
  });
  for (const name of AUDIENCES) {
    app.get<{ Querystring: { limit: string; cursor?: string } }>(
      `/api/audiences/${name}/members`,
      async ({ query: { limit, cursor = "" } }) => {
        const page = `SELECT id FROM people WHERE ${name} AND id > $1 ORDER BY id LIMIT $2`;
        const { rows } = await pool.query(page, [cursor, limit]);
        return { members: rows, next: rows.at(-1)?.id ?? null };
      },
    );
  }
}
