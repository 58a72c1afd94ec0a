// The "C" collation makes the indexes cheaper, and `json` is cheaper to write than `jsonb` for what is never read.
export const SCHEMA = `
  CREATE TABLE events (
    anchor text COLLATE "C", id text COLLATE "C", event text COLLATE "C",
    time timestamptz NOT NULL, properties jsonb, context json,
    PRIMARY KEY (anchor, id, event));
  CREATE TABLE links (a text COLLATE "C", b text COLLATE "C", PRIMARY KEY (a, b));
  CREATE INDEX ON links (b);`;

/** Links go in order, so that two writers cannot deadlock. */
export const INSERT_LINKS = `
  INSERT INTO links SELECT * FROM json_to_recordset($2) AS link(a text, b text) ORDER BY a, b ON CONFLICT DO NOTHING`;

export const INSERT_EVENTS = `
  INSERT INTO events
  SELECT * FROM json_to_recordset($1) AS sent(anchor text, id text, event text, time timestamptz, properties jsonb, context json)
  ON CONFLICT DO NOTHING`;

export const INSERT = `WITH linked AS (${INSERT_LINKS}) ${INSERT_EVENTS}`;

/** Begins a query about the person who has the identifier `$1`. */
export const HISTORY = `
  WITH RECURSIVE person(identifier) AS (
    SELECT $1::text COLLATE "C"
    UNION SELECT CASE WHEN a = identifier THEN b ELSE a END FROM person JOIN links ON a = identifier OR b = identifier),
  history AS MATERIALIZED (
    SELECT event, time, properties FROM events WHERE anchor = ANY (ARRAY(SELECT identifier FROM person)))`;

/** The traits and attributes of backstitch.yaml. */
export const PROFILE = `${HISTORY},
  orders AS (
    SELECT time, properties->>'order_id' AS id, (properties->>'total')::numeric AS total FROM history WHERE event = 'Order Completed'),
  week AS (SELECT date_trunc('week', now(), 'Asia/Tokyo') AS start)
  SELECT json_build_object(
    'eventCount', (SELECT count(*) FROM history),
    'traits', (SELECT json_object_agg(key, value) FROM (
      SELECT DISTINCT ON (key) key, value FROM history, jsonb_each(properties) WHERE event = 'identify' ORDER BY key, time DESC) latest),
    'attributes', json_build_object(
      'avg_order_1y', (SELECT avg(total) FROM orders WHERE time > now() - interval '8760 hours'),
      'orders_30d', (SELECT count(*) FROM orders WHERE time > now() - interval '720 hours'),
      'spend', (SELECT coalesce(sum(total), 0) FROM (SELECT DISTINCT ON (id) total FROM orders ORDER BY id, time) once),
      'sessions_last_week', (SELECT count(*) FROM (
        SELECT time - lag(time) OVER (ORDER BY time) AS pause FROM history, week WHERE time >= start - interval '168 hours' AND time < start) paused
        WHERE pause IS NULL OR pause > interval '30 minutes'),
      'recently_viewed', ARRAY(
        SELECT properties->>'sku' FROM history WHERE event = 'Product Viewed' GROUP BY 1 ORDER BY max(time) DESC LIMIT 5),
      'top_categories', ARRAY(
        SELECT item->>'category' FROM history, jsonb_array_elements(properties->'products') AS item
        WHERE event IN ('Order Completed', 'Checkout Started') AND (item->>'price')::numeric > 0
        GROUP BY 1 ORDER BY count(*) DESC, max(time) DESC LIMIT 3),
      'onboarding', (SELECT coalesce(max(CASE WHEN EXISTS (
        SELECT FROM history WHERE event = 'Project Created' AND properties->'template' IS DISTINCT FROM 'true'
          AND time BETWEEN signed.time AND signed.time + interval '168 hours') THEN 2 ELSE 1 END), 0)
        FROM history signed WHERE event = 'Signed Up'))) AS profile`;
