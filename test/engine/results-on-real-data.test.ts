import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { DEFAULT_TUNING } from "../../src/engine/profiles/rollups/advance-rollup.ts";
import { sharedFile } from "../support/shared-data.ts";
import { DAY, iso, Stage } from "../support/stage.ts";

const SENT_AT = Date.parse("2011-01-03T00:00:00Z");
const WITHIN_MS = 14 * DAY;

test("a campaign's results on a real shop's orders are those of a plain calculation", async (context) => {
  const file = sharedFile(context, "data/online-retail/online_retail_2010-12_2011-01.csv.gz");
  const invoices = new Map();
  for (const row of parse(gunzipSync(readFileSync(file)), { columns: true })) {
    if (!row.CustomerID) continue;
    const invoice = invoices.get(row.InvoiceNo) ?? {
      userId: row.CustomerID,
      time: Date.parse(`${row.InvoiceDate.replace(" ", "T")}Z`),
      pence: 0,
    };
    invoice.pence += Math.round(row.Quantity * row.UnitPrice * 100);
    invoices.set(row.InvoiceNo, invoice);
  }
  const orders = [...invoices.values()];
  const messagesOf = (some) =>
    some.map(({ userId, time, pence }) => ({
      type: "track",
      event: "Order",
      userId,
      timestamp: iso(time),
      properties: { total: pence / 100 },
    }));
  const goal = { event: "Order", where: "properties.total > 0", of: "properties.total", within: "14d" };
  const webhook = { url: "http://127.0.0.1/", secret: "c2VjcmV0" };
  const config = compileConfig({
    audiences: { all: "true" },
    actions: { offer: { on: "manual", holdout: 20, goal, webhook } },
  });
  const stage = await Stage.start(config, DEFAULT_TUNING, SENT_AT);
  const earlier = orders.filter(({ time }) => time < SENT_AT);
  await stage.send(...messagesOf(earlier));
  const [action] = config.actions;
  let cursor: string | undefined;
  do
    cursor = (
      await stage.engine.runs.advance(action, { action: "offer", audience: "all", run: "new year" }, cursor, {
        isDry: false,
      })
    ).next;
  while (cursor);
  await stage.settle();

  const treated = new Set(stage.webhooks().map(({ user }) => user));
  const heldOut = new Set(earlier.map(({ userId }) => userId).filter((user) => !treated.has(user)));
  // The responses are made up: every fifth person who got the offer places one more order.
  const responses = [...treated]
    .filter((_, index) => index % 5 === 0)
    .map((userId, index) => ({ userId, time: SENT_AT + DAY + index * 7_200_000, pence: 1999 }));
  const later = [...orders.filter(({ time }) => time >= SENT_AT), ...responses];
  stage.now = SENT_AT + 40 * DAY;
  await stage.send(...messagesOf(later));

  const armOf = (people: Set<string>) => {
    const counted = later.filter(
      ({ userId, time, pence }) => people.has(userId) && time <= SENT_AT + WITHIN_MS && pence > 0,
    );
    const pence = counted.reduce((total, order) => total + order.pence, 0);
    return {
      people: people.size,
      converted: new Set(counted.map(({ userId }) => userId)).size,
      value: pence / 100,
    };
  };
  const [a, b] = [armOf(treated), armOf(heldOut)];
  const results = await stage.engine.results(action, new AbortController().signal);
  expect(results).toMatchObject({
    treated: a,
    heldOut: b,
    lift: { estimate: a.converted / a.people - b.converted / b.people },
  });
  expect(b.people / (a.people + b.people)).toBeCloseTo(0.2, 1);
  expect(results.lift.low).toBeGreaterThan(0);
});
