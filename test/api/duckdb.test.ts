import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { DuckDBInstance } from "@duckdb/node-api";
import { parse } from "csv-parse/sync";
import { describe, expect, onTestFinished, test } from "vitest";
import { readEnrichedRow, trackerPayloadOf } from "../../src/protocols/snowplow-enriched.ts";
import { IS_FULL } from "../support/scale.ts";
import { runCli, startServer } from "../support/server.ts";
import { sharedFile } from "../support/shared-data.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";

// Each attribute is written twice: for Backstitch, and in SQL over the exported events.

type Server = Awaited<ReturnType<typeof startServer>>;
type Twins = Record<string, [settings: object, sql: string]>;

const BATCH_SIZE = 2_500;

async function load(server: Server, file: string) {
  const bytes = readFileSync(file);
  const text = String(file.endsWith(".gz") ? gunzipSync(bytes) : bytes);
  const csv = file.includes("CDNOW") ? text.replace(/^ +/gm, "").replace(/ +/g, ",") : text;
  const rows = parse<Record<string, string>>(csv, { columns: true });
  if (file.includes("snowplow")) {
    const origin = { now: Date.now(), position: 0, contentId: () => "none" };
    const data = rows
      .map((row) => ({ row, event: readEnrichedRow(row, origin).event }))
      .sort((a, b) => a.event.receivedAt - b.event.receivedAt)
      .map(({ row, event }) => ({
        ...trackerPayloadOf(row),
        tnuid: row.network_userid,
        ttm: `${event.time}`,
      }));
    expect((await server.post("/com.snowplowanalytics.snowplow/tp2", { data })).status).toBe(200);
    return;
  }
  const messages = rows
    .map(({ customer_id, date, CustomerID, InvoiceDate, ...properties }) => ({
      ...{ type: "track", event: "Purchase", properties },
      ...{ userId: customer_id ?? CustomerID, timestamp: date ?? InvoiceDate },
    }))
    .filter(({ userId }) => userId);
  while (messages.length > 0) await server.send(...messages.splice(0, BATCH_SIZE));
}

async function openDuckDb() {
  const offline = { autoinstall_known_extensions: "false", autoload_known_extensions: "false" };
  const database = await DuckDBInstance.create(":memory:", offline);
  onTestFinished(() => database.closeSync());
  const connection = await database.connect();
  return async (sql: string) => (await connection.runAndReadAll(sql)).getRowObjectsJS();
}

const ACTIVITY: Twins = {
  events: [{ aggregate: "count" }, "count(*)"],
  first_at: [{ aggregate: "first", of: "time" }, "min(timestamp)"],
  last_at: [{ aggregate: "max", of: "time" }, "max(timestamp)"],
  days: [{ aggregate: "distinct", of: "date" }, "count(DISTINCT epoch_ms(timestamp) // 86400000)"],
  sessions: [{ aggregate: "sessions" }, "count(*) FILTER (gap IS NULL OR gap > 30 * 60000)"],
  latest: [{ aggregate: "list", of: "time", limit: 3 }, "list(timestamp ORDER BY timestamp DESC)[:3]"],
};

const decimal = (column: string, path: string) => `(${column}->>'${path}')::DECIMAL(18, 4)`;

function amounts(of: string, sql: string): Twins {
  return {
    total: [{ aggregate: "sum", of }, `coalesce(sum(${sql}), 0)::VARCHAR::DOUBLE`],
    smallest: [{ aggregate: "min", of }, `min(${sql})::VARCHAR::DOUBLE`],
    large: [{ aggregate: "count", where: `${of} > 20` }, `count(*) FILTER (${sql} > 20)`],
  };
}

const DATA_SETS: { file: string; twins: Twins; known: object }[] = [
  {
    file: "cdnow/CDNOW_master.txt.gz",
    twins: amounts("properties.dollar_value", decimal("properties", "dollar_value")),
    known: { profiles: 23_570, events: 69_659, total: 2500315.63 },
  },
  {
    file: "online-retail/online_retail_2010-12_2011-01.csv.gz",
    twins: {
      ...amounts(
        "properties.Quantity * properties.UnitPrice",
        `${decimal("properties", "Quantity")}::DECIMAL(19, 4) * ${decimal("properties", "UnitPrice")}`,
      ),
      invoices: [
        { aggregate: "count", once_per: "properties.InvoiceNo" },
        "count(DISTINCT properties->>'InvoiceNo')",
      ],
    },
    known: { profiles: 1_369, events: 48_762, total: 1029678.4 },
  },
  {
    file: "snowplow-web/snowplow_web_events.csv",
    twins: { total: [{ event: "page", aggregate: "count" }, "count(*) FILTER (event = 'page')"] },
    known: { profiles: 25, events: 157, sessions: 42 },
  },
  {
    file: "snowplow-ecommerce/snowplow_ecommerce_events.csv.gz",
    twins: {
      total: [
        {
          where: 'properties.type == "transaction"',
          aggregate: "sum",
          of: "context.entities.transaction[0].revenue",
        },
        `coalesce(sum(${decimal("context", "$.entities.transaction[0].revenue")})
           FILTER ((properties->>'type') = 'transaction'), 0)::VARCHAR::DOUBLE`,
      ],
    },
    known: { profiles: 5, events: 834, sessions: 9, total: 1466107.89 },
  },
];

describe.runIf(IS_EMBEDDED)("DuckDB, over the exported Parquet, agrees for every profile", () => {
  // The purchase histories are large, so only the full matrix loads them.
  test.for(DATA_SETS.filter(({ known }) => IS_FULL || known.events < 10_000))(
    "$file",
    async ({ file, twins, known }, context) => {
      const path = sharedFile(context, `data/${file}`);
      const all = Object.entries({ ...ACTIVITY, ...twins });
      const attributes = Object.fromEntries(all.map(([name, [settings]]) => [name, settings]));
      const server = await startServer({ config: { attributes } });
      await load(server, path);
      const [events, profiles] = await Promise.all(
        ["events", "profiles"].map(async (what) => {
          const out = join(server.cwd, `${what}.parquet`);
          const { code, stderr } = await runCli(["export", what, "--out", out, "--url", server.url], {
            cwd: server.cwd,
          });
          expect(code, stderr).toBe(0);
          return `'${out}'`;
        }),
      );

      const query = await openDuckDb();
      const differences = await query(`
      WITH timed AS (
        SELECT *, epoch_ms(timestamp) - lag(epoch_ms(timestamp)) OVER (PARTITION BY profileId ORDER BY timestamp) AS gap
        FROM ${events}
      ), theirs AS (
        SELECT profileId AS id, ${all.map(([name, [, sql]]) => `${sql} AS ${name}`)} FROM timed GROUP BY profileId
      )
      SELECT * FROM ${profiles} ours FULL JOIN theirs USING (id)
      WHERE ${all.map(([name]) => `ours.${name} IS DISTINCT FROM theirs.${name}`).join(" OR ")}
      LIMIT 5`);
      expect(differences).toEqual([]);
      expect(
        await query(`
        SELECT count(*)::INTEGER AS profiles, sum(eventCount)::INTEGER AS events,
          sum(sessions)::INTEGER AS sessions, round(sum(total), 2)::DOUBLE AS total
        FROM ${profiles}`),
      ).toMatchObject([known]);
    },
  );
});

test.runIf(IS_EMBEDDED)(
  "DuckDB, over the retailer's own file, agrees with a query and with training rows",
  async (context) => {
    const path = sharedFile(context, "data/online-retail/online_retail_2010-12_2011-01.csv.gz");
    const server = await startServer();
    await load(server, path);
    const amount = "properties.Quantity * properties.UnitPrice";
    const attributes = {
      spend: { aggregate: "sum", of: amount, window: "14d" },
      invoices: { aggregate: "count", once_per: "properties.InvoiceNo" },
      country: { aggregate: "last", of: "string(properties.Country)" },
      customer: { aggregate: "first", of: "string(ids.user_id)" },
    };
    writeFileSync(join(server.cwd, "draft.yaml"), JSON.stringify({ attributes }));
    const run = async (name: string, ...words: string[]) => {
      const out = join(server.cwd, `${name}.parquet`);
      const options = ["--define", "draft.yaml", "--out", out, "--url", server.url];
      const { code, stderr } = await runCli([...words, ...options], { cwd: server.cwd });
      expect(code, stderr).toBe(0);
      return `'${out}'`;
    };
    const query = await openDuckDb();
    await query(`CREATE TABLE lines AS
    SELECT CustomerID AS customer, InvoiceNo, Country, InvoiceDate::TIMESTAMP AS time,
      Quantity::DECIMAL(19, 4) * UnitPrice::DECIMAL(18, 4) AS amount
    FROM read_csv('${path}', all_varchar = true) WHERE CustomerID IS NOT NULL`);
    const spendAt = (at: string) =>
      `coalesce(sum(amount) FILTER (time > ${at} - INTERVAL 14 DAY), 0)::VARCHAR::DOUBLE`;

    const top = await run(
      "top",
      ...["query", "--at", "2011-01-15", "--where", 'country == "Germany" && spend > 100'],
      ...["--select", "customer", "--select", "spend", "--sort=-spend"],
    );
    const expected = await query(`
    SELECT customer, ${spendAt("TIMESTAMP '2011-01-15'")} AS spend FROM lines WHERE time <= '2011-01-15'
    GROUP BY customer HAVING arg_max(Country, time) = 'Germany' AND spend > 100 ORDER BY spend DESC`);
    expect(expected.length).toBeGreaterThan(3);
    expect(await query(`SELECT customer, spend FROM ${top}`)).toEqual(expected);

    // One row at each purchase, and one a second before it, which must know nothing of that purchase.
    await query(`COPY (
    SELECT DISTINCT customer AS buyer, time - to_seconds(early) AS moment FROM lines, (VALUES (0), (1)) shifts(early)
  ) TO '${join(server.cwd, "labels.csv")}'`);
    const rows = await run(
      "rows",
      "export",
      "profiles",
      "--rows",
      "labels.csv",
      "--id",
      "user_id=buyer",
      "--time",
      "moment",
    );
    const [compared] = await query(`
    SELECT count(*)::INTEGER AS rows, count(*) FILTER (spend <> their_spend OR invoices <> their_invoices)::INTEGER AS wrong
    FROM (
      SELECT spend, invoices, ${spendAt("moment::TIMESTAMP")} AS their_spend, count(DISTINCT InvoiceNo) AS their_invoices
      FROM ${rows} ours LEFT JOIN lines ON lines.customer = buyer AND time <= moment::TIMESTAMP
      GROUP BY buyer, moment, spend, invoices
    )`);
    expect(compared.wrong).toBe(0);
    expect(compared.rows).toBeGreaterThan(5000);
  },
);
