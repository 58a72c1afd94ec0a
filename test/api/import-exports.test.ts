import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runCli, startServer } from "../support/server.ts";
import { sharedFile } from "../support/shared-data.ts";

// How each kind of cell and time is read is tested in src/cli/import/exports.test.ts.

async function importingServer() {
  const server = await startServer({ config: { timezone: "America/Los_Angeles" } });
  const run = (...args: string[]) => runCli(["import", "--url", server.url, ...args], { cwd: server.cwd });
  const oldestFirst = async (ref: string) => (await server.events(ref)).reverse();
  return { ...server, run, oldestFirst };
}

test("the options for other products' exports reach the profile", async () => {
  const server = await importingServer();
  const load = async (name: string, content: string | Buffer, options: string) => {
    writeFileSync(join(server.cwd, name), content);
    return server.run(name, ...options.split(" "));
  };
  const live =
    '{"type":"track","event":"Paid","userId":"7001","messageId":"m1","timestamp":1710496800000000,"properties":{"tip":NaN}}';
  expect((await server.post("/v1/batch", `{"batch":[${live}]}`)).status).toBe(200);

  const events = [
    "id,customer,what,day,clock,gift",
    "m1,'7001,Paid,2024-03-15,10:00,true",
    "m2,'7001,Refunded,2024-03-16,11:00,false",
  ];
  const table = [
    "event,collector_tstamp,user_id,event_vendor,contexts_com_acme_shop_product_1",
    'page_view,2024-03-15 10:00:00,cy,com.snowplowanalytics.snowplow,"[{""list_price"":3}]"',
    "page_view,2024-03-15 10:01:00,cy,com.acme.shop,null",
  ];
  const outcomes = await Promise.all([
    load(
      "events",
      events.join("\n"),
      "--event-column what --message-id id --id user_id=customer --time day --time clock --timezone UTC",
    ),
    load(
      "people",
      Buffer.from("customer,name,budget\n7002,Andr\xe9,\x8012", "latin1"),
      "--traits --id user_id=customer --encoding windows-1252",
    ),
    load("table", table.join("\n"), "--format snowplow"),
  ]);
  expect(outcomes.map(({ stdout, stderr }) => stdout + stderr)).toEqual([
    "1 stored, 1 repeated, 0 rejected.\n",
    "1 stored, 0 repeated, 0 rejected.\n",
    "2 stored, 0 repeated, 0 rejected.\n",
  ]);
  expect(await server.oldestFirst("user_id:7001")).toMatchObject([
    { event: "Paid", time: "2024-03-15T10:00:00.000Z", properties: { tip: null } },
    { event: "Refunded", time: "2024-03-16T11:00:00.000Z", properties: { gift: false } },
  ]);
  expect((await server.profile("user_id:7002")).traits).toEqual({ name: "André", budget: 12 });
  expect((await server.oldestFirst("user_id:cy")).map(({ context }) => context.entities)).toEqual([
    { product: [{ list_price: 3, listPrice: 3 }] },
    {},
  ]);
});

test("the shared cases give the results in their README", async (context) => {
  const cases = sharedFile(context, "cases");
  const server = await importingServer();
  const { oldestFirst, profile } = server;
  await server.send({
    ...{ type: "track", event: "Order Completed", userId: "seg-u1", messageId: "seg-m1" },
    timestamp: "2026-03-15T14:00:00Z",
  });
  const paid = (id: string, time: string) => ["--event", "Paid", "--id", id, "--time", time];
  const loads = [
    ["null-markers.csv", ...paid("user_id=customer", "date"), "--id", "email=email"],
    ["apostrophe-id.csv", ...paid("user_id=Customer ID", "Created at")],
    ["snowplow-snake-case.csv", join(cases, "snowplow-long-vendor.csv"), "--format", "snowplow"],
    ["utc-header.csv", ...paid("user_id=Customer ID", "Created date (UTC)")],
    ["microseconds.csv", ...paid("anonymous_id=user_pseudo_id", "event_timestamp")],
    [
      "booleans-and-json.csv",
      ..."--event-column event_text --id user_id=user_id --time timestamp --message-id id".split(" "),
    ],
    [
      "event-column.csv",
      ..."--event-column event_type --id device_id=device_id --time event_time --timezone UTC".split(" "),
    ],
    ["date-and-time.csv", ...paid("email=From Email Address", "Date"), "--time", "Time"],
    ["contacts.csv", "--traits", "--id", "email=Email Address"],
    ["json-array.json"],
  ];
  const outcomes = await Promise.all(
    loads.map(([name, ...options]) => server.run(join(cases, name), ...options)),
  );
  for (const [index, { stdout, stderr }] of outcomes.entries())
    expect(stdout + stderr, loads[index][0]).toMatch(/^\d stored, \d repeated, 0 rejected.\n$/);
  const answer = await server.post("/v1/batch", readFileSync(join(cases, "python-nan.json")));
  expect(await answer.json()).toMatchObject({ accepted: 3 });

  for (const name of ["una", "vic", "wes", "xia", "yan", "zed", "abe"])
    expect(await profile(`email:${name}@example.com`)).toMatchObject({ eventCount: 1, identifiers: [{}] });
  expect(await profile("user_id:7300112233445")).toMatchObject({ eventCount: 1 });
  expect(await oldestFirst("user_id:mob-user_id")).toMatchObject([{ properties: { unitPrice: 12 } }, {}, {}]);
  expect((await oldestFirst("user_id:uk-1"))[0].context.entities).toEqual({ product: [{ sku: "S1" }] });
  expect((await profile("user_id:cus_P1")).firstSeen).toBe("2026-04-01T03:30:00.000Z");
  expect((await profile("anonymous_id:1234567890.1773500000")).firstSeen).toBe("2026-03-15T14:00:00.123Z");
  expect(await oldestFirst("user_id:seg-u1")).toMatchObject([
    { id: "seg-m1" },
    { id: "seg-m2", properties: { gift: false, products: [{ sku: "A", quantity: 1 }] } },
  ]);
  expect(await oldestFirst("device_id:amp-d1")).toMatchObject([
    { event: "Order Completed", time: "2026-03-15T14:00:00.123Z" },
    ...Array(2).fill({ event: "Viewed Item" }),
  ]);
  expect(await oldestFirst("email:rae@example.com")).toMatchObject([
    { time: "2026-03-20T15:05:00.000Z", properties: { Gross: 25 } },
    { time: "2026-03-21T04:10:00.000Z", properties: { Gross: 1500 } },
  ]);
  expect((await profile("email:mc@example.com")).traits).toMatchObject({
    "First Name": "Kim",
    LONGITUDE: -122.293,
  });
  expect([(await profile("user_id:c-17")).eventCount, (await profile("user_id:c-23")).eventCount]).toEqual([
    2, 1,
  ]);
  expect((await oldestFirst("user_id:py-b"))[0].properties).toEqual({ total: 20, discount: null });
});
