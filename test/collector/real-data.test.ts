import { readFileSync, writeFileSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { parse } from "csv-parse/sync";
import { describe, expect, type TestContext, test } from "vitest";
import { readEnrichedRow } from "../../src/protocols/snowplow-enriched.ts";
import { IS_FULL } from "../support/scale.ts";
import { runCli, SECRET_KEY, startServer } from "../support/server.ts";
import { sharedFile } from "../support/shared-data.ts";

// The expected figures are those in the README beside the data.

type Server = Awaited<ReturnType<typeof startServer>>;
type Row = Record<string, string>;

const READERS = 16;
const WEEK = 7 * 86_400_000;

function readText(context: TestContext, path: string) {
  const bytes = readFileSync(sharedFile(context, `data/${path}`));
  return String(path.endsWith(".gz") ? gunzipSync(bytes) : bytes);
}

const readCsv = (context: TestContext, path: string) =>
  parse<Row>(readText(context, path), { columns: true });

const readColumns = (context: TestContext, path: string) =>
  readText(context, path)
    .trim()
    .split("\n")
    .map((line) => line.trim().split(/ +/));

/** Resolves to what it printed. */
async function runImport({ url, cwd }: Server, ...args: string[]) {
  const { code, stdout, stderr } = await runCli(["import", "--url", url, ...args], { cwd });
  expect(code, stderr).toBe(0);
  return { stdout, stderr };
}

/** Not with `fetch`, which is too slow for tens of thousands of reads. */
async function readProfile(url: string) {
  const headers = { authorization: `Bearer ${SECRET_KEY}` };
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    get(url, { headers }, resolve).on("error", reject);
  });
  const body = await json(response);
  if (response.statusCode === 200) return body;
  expect(response.statusCode, url).toBe(404);
}

/** The profile of each ref, undefined where there is none. */
async function readProfiles(server: Server, refs: string[], query = "") {
  const profiles = [];
  const work = refs.entries();
  const reader = async () => {
    for (const [index, ref] of work) {
      profiles[index] = await readProfile(`${server.url}/api/profiles/${encodeURIComponent(ref)}${query}`);
    }
  };
  await Promise.all(Array.from({ length: READERS }, reader));
  return profiles;
}

/** Each profile that one of the refs leads to, once. */
async function allProfiles(server: Server, refs: string[]) {
  const found = (await readProfiles(server, [...new Set(refs)])).filter(Boolean);
  return [...new Map(found.map((profile) => [profile.id, profile])).values()];
}

/** Adds in whole cents, and fails on a figure that has drifted off one. */
function exactTotal(amounts: number[]) {
  expect(amounts.filter((amount) => Number(amount.toFixed(2)) !== amount)).toEqual([]);
  return amounts.reduce((cents, amount) => cents + Math.round(amount * 100), 0) / 100;
}

const eventTotal = (profiles) => exactTotal(profiles.map(({ eventCount }) => eventCount));
const total = (profiles, name: string) => exactTotal(profiles.map(({ attributes }) => attributes[name]));

// These read tens of thousands of profiles, so only the full matrix runs them.
describe.runIf(IS_FULL)("purchases", () => {
  const config = (amount: string) => ({
    attributes: {
      count: { event: "Purchase", aggregate: "count" },
      sum: { event: "Purchase", aggregate: "sum", of: amount },
      first: { event: "Purchase", aggregate: "first", of: "time" },
      last: { event: "Purchase", aggregate: "last", of: "time" },
      days: { event: "Purchase", aggregate: "distinct", of: "date" },
    },
  });
  const options = (id: string, time: string) =>
    `--format csv --event Purchase --id user_id=${id} --time ${time}`.split(" ");

  async function checkCustomers(server: Server, customers: [string, number, number, string, string][]) {
    for (const [customer, count, sum, ...times] of customers) {
      const [first, last] = times.map((time) => new Date(time).toISOString());
      expect(await server.profile(`user_id:${customer}`), customer).toMatchObject({
        attributes: { count, sum, first, last },
        eventCount: count,
        firstSeen: first,
        lastSeen: last,
      });
    }
  }

  test("CDNOW gives the known totals, and every row of the published summary", async (context) => {
    const [_header, ...rows] = readColumns(context, "cdnow/CDNOW_master.txt.gz");
    const sample = readColumns(context, "cdnow/CDNOW_sample.txt");
    const summary = readCsv(context, "cdnow/cdnow_customers_summary.csv");
    const server = await startServer({ config: config("properties.dollar_value") });
    const file = join(server.cwd, "cdnow.csv");
    writeFileSync(file, readText(context, "cdnow/CDNOW_master.txt.gz").replace(/ +/g, ","));
    const { stdout } = await runImport(server, file, ...options("customer_id", "date"));
    expect(stdout).toBe("69,659 stored, 0 repeated, 0 rejected.\n");

    const profiles = await allProfiles(
      server,
      rows.map(([customer]) => `user_id:${customer}`),
    );
    expect(profiles.length).toBe(23_570);
    expect(eventTotal(profiles)).toBe(69_659);
    expect(total(profiles, "count")).toBe(69_659);
    expect(total(profiles, "sum")).toBe(2500315.63);
    await checkCustomers(server, [
      ["00004", 4, 100.5, "1997-01-01", "1997-12-12"],
      ["00499", 110, 4378.55, "1997-01-02", "1998-06-21"],
      ["14048", 217, 8976.33, "1997-02-19", "1998-06-30"],
    ]);

    const end = "1997-09-30T00:00:00Z";
    const customerOf = new Map(sample.map(([customer, id]) => [Number(id), `user_id:${customer}`]));
    const refs = summary.map(({ ID }) => String(customerOf.get(Number(ID))));
    const weeks = (from: string, to: string) =>
      Number(((Date.parse(to) - Date.parse(from)) / WEEK).toFixed(2));
    const ours = (await readProfiles(server, refs, `?at=${end}`)).map(
      ({ attributes: { days, first, last } }) => [days - 1, weeks(first, last), weeks(first, end)],
    );
    expect(ours.length).toBe(2_357);
    expect(ours).toEqual(summary.map(({ frequency, recency, T }) => [frequency, recency, T].map(Number)));
  });

  test("Online Retail gives the known totals, and its rows with no customer are rejected", async (context) => {
    const path = "online-retail/online_retail_2010-12_2011-01.csv.gz";
    const rows = readCsv(context, path);
    const server = await startServer({ config: config("properties.Quantity * properties.UnitPrice") });
    const args = [sharedFile(context, `data/${path}`), ...options("CustomerID", "InvoiceDate")];
    const { stdout, stderr } = await runImport(server, ...args);
    expect(stdout).toBe("48,762 stored, 0 repeated, 28,866 rejected.\n");
    const firstBlankLine = rows.findIndex(({ CustomerID }) => CustomerID === "") + 2;
    expect(stderr).toContain(`line ${firstBlankLine}: The row has no identifier: CustomerID is blank.`);

    const refs = rows.filter(({ CustomerID }) => CustomerID).map(({ CustomerID }) => `user_id:${CustomerID}`);
    const profiles = await allProfiles(server, refs);
    expect(profiles.length).toBe(1_369);
    expect(eventTotal(profiles)).toBe(48_762);
    expect(total(profiles, "sum")).toBe(1029678.4);
    await checkCustomers(server, [
      ["17850.0", 297, 5391.21, "2010-12-01T08:26Z", "2010-12-02T15:27Z"],
      ["12346.0", 2, 0, "2011-01-18T10:01Z", "2011-01-18T10:17Z"],
      ["14911.0", 465, 11653.93, "2010-12-01T14:05Z", "2011-01-27T10:43Z"],
    ]);

    // The background work changes how a figure is reached, and must not change the figure.
    await server.settled();
    expect((await runImport(server, ...args)).stdout).toBe("0 stored, 48,762 repeated, 28,866 rejected.\n");
    const byId = (a, b) => a.id.localeCompare(b.id);
    expect((await allProfiles(server, refs)).sort(byId)).toEqual(profiles.sort(byId));
  });
});

describe("Snowplow warehouse tables", () => {
  const origin = { now: Date.now(), position: 0, contentId: () => "none" };

  async function load(context: TestContext, path: string, config: object) {
    const rows = readCsv(context, path);
    const server = await startServer({ config });
    const { stdout } = await runImport(server, sharedFile(context, `data/${path}`), "--format", "snowplow");
    const refs = rows.flatMap((row) =>
      Object.entries(readEnrichedRow(row, origin).event.ids).flatMap(([type, values]) =>
        [values].flat().map((value) => `${type}:${value}`),
      ),
    );
    return { server, rows, summary: stdout.trim(), profiles: await allProfiles(server, refs) };
  }

  const sessions = { aggregate: "sessions" };

  test("web: repeats count once, and ten people on one cookie stay ten", async (context) => {
    const path = "snowplow-web/snowplow_web_events.csv";
    const pages = { event: "page", aggregate: "count" };
    const { server, rows, summary, profiles } = await load(context, path, {
      attributes: { sessions, pages },
    });

    expect(summary).toBe("157 stored, 3 repeated, 0 rejected.");
    expect([eventTotal(profiles), profiles.length, total(profiles, "sessions")]).toEqual([157, 25, 42]);
    expect(await server.profile("user_id:No edge cases")).toMatchObject({
      eventCount: 13,
      attributes: { sessions: 3, pages: 4 },
    });
    const cookie = rows.find(({ user_id }) => user_id.startsWith("user stitch"))?.domain_userid;
    const sharers = profiles.filter(({ identifiers }) =>
      identifiers.some(({ value, shared }) => value === cookie && shared),
    );
    expect(sharers.map(({ eventCount }) => eventCount)).toEqual(Array(10).fill(1));
  });

  const ECOMMERCE = "snowplow-ecommerce/snowplow_ecommerce_events.csv.gz";
  const transaction = { event: "snowplow_ecommerce_action", where: 'properties.type == "transaction"' };
  const revenue = { ...transaction, aggregate: "sum", of: "context.entities.transaction[0].revenue" };
  const attributes = {
    sessions,
    transactions: { ...transaction, aggregate: "count" },
    revenue,
    revenue_by_order: { ...revenue, once_per: "context.entities.transaction[0].transaction_id" },
  };

  test("ecommerce: one network id joins 55 cookies", async (context) => {
    const { summary, profiles } = await load(context, ECOMMERCE, { attributes });

    expect(summary).toBe("834 stored, 0 repeated, 0 rejected.");
    expect([eventTotal(profiles), profiles.length, total(profiles, "sessions")]).toEqual([834, 5, 9]);
    const cookies = profiles.map(({ identifiers }) =>
      identifiers.filter(({ type }) => type === "anonymous_id"),
    );
    expect(Math.max(...cookies.map(({ length }) => length))).toBe(55);
    expect([total(profiles, "transactions"), total(profiles, "revenue")]).toEqual([15, 1466107.89]);
    // Snowplow's own figure: one order was sent under two event ids.
    expect(total(profiles, "revenue_by_order")).toBe(1466094.89);
  });

  test("ecommerce: without network ids, visitors and sessions are Snowplow's own", async (context) => {
    const identity = { types: [{ name: "user_id" }, { name: "anonymous_id" }] };
    const { summary, profiles } = await load(context, ECOMMERCE, { identity, attributes });

    expect(summary).toBe("833 stored, 0 repeated, 1 rejected.");
    expect([eventTotal(profiles), profiles.length, total(profiles, "sessions")]).toEqual([833, 60, 63]);
  });
});
