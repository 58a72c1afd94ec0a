import { expect, test, vi } from "vitest";
import { keptText } from "../../src/engine/ingest/rejected.ts";
import { Harness } from "../support/harness.ts";

const EMAIL = "ann@example.com";
const asJson = JSON.stringify({ email: EMAIL, note: "???>>>" });

test("an erasure finds a value in rejected events however it is wrapped, and only as a whole word", async () => {
  const { engine, now } = await Harness.start();
  const mentions = [
    `e=ue&ue_pr=${encodeURIComponent(asJson)}`,
    `e=ue&ue_px=${encodeURIComponent(btoa(asJson))}`,
    { url: `https://shop.example/?next=${encodeURIComponent(`/join?email=${encodeURIComponent(EMAIL)}`)}` },
    { text: `100% sure:\n${EMAIL.toUpperCase()}` },
    '{"email":"ann\\u0040example.com"',
    "uid=Ann+Lee&e=none",
  ];
  const others = [`jo${EMAIL}`, `email%3Djo${encodeURIComponent(EMAIL)}`];
  await engine.rejected.add(
    [...mentions, ...others].map((raw) => ({ reason: "Bad.", receivedAt: now, raw })),
  );
  await engine.rejected.forget([EMAIL, "Ann Lee"], now + 1);
  const { items } = await engine.rejected.list({ limit: 100 });
  expect(items.map(({ raw }) => raw).sort()).toEqual(others.sort());
});

/** Resolves to those that are left after the erasure. */
async function leftOf(raws: unknown[], values: string[], config = {}) {
  const { engine, now } = await Harness.start(config);
  await engine.rejected.add(raws.map((raw) => ({ reason: "Bad at position 1.", receivedAt: now, raw })));
  await engine.rejected.forget(values, now + 1);
  return (await engine.rejected.list({ limit: 100 })).items.map(({ raw }) => raw).reverse();
}

test("a short id takes the events that it identifies, and not those that hold it by chance", async () => {
  const theirs = [
    { userId: "1" },
    { anonymousId: "cookie", userId: 1 },
    { anonymousId: "cookie", traits: { user_id: " 1 " } },
    { userId: "null", properties: { customer: 1 } },
    { userId: ["2", "1"] },
    '{"event": "5" nails", "userId" : "1"',
    "{'userId': '1'}",
    '{"batch":[{"userId":"bob"},{"userId":"\\u0031"}',
    "e=none&duid=cookie&uid=1",
    { e: "ue", duid: "cookie", cx: btoa(JSON.stringify({ data: { userId: "1" } })) },
    "shop\tweb\t1\thttps://shop.example/?uid=other",
  ];
  const others = [
    '{"context":{"library":{"version":"4.1.0"}},"timestamp":"2026-01-01T01:1:00Z","event":"Step 1 of 1"}',
    '{"userId":"bob","properties":{"quantity":1,"sizes":[1,2],"step":"1"}}',
    '{"userId":"11","anonymousId":"a-1"}',
    "e=none&duid=cookie&vid=1&cookie=1&tv=js-4.1.0",
    "shop\tweb\t4.1.0\t21",
  ];
  expect(await leftOf([...theirs, ...others], ["1"])).toEqual(others);
});

test("the identifiers of configured types count, also where they are worked out from several fields", async () => {
  const types = [
    { name: "user_id" },
    { name: "member", kind: "account", from: "properties.card" },
    { name: "phone", kind: "contact", from: 'traits.dial + "-" + traits.number' },
  ];
  const theirs = [
    '{"userId":"bob","properties":{"card":7',
    { userId: "bob", traits: { dial: "+44", number: "7700" } },
  ];
  const others = ['{"userId":"bob","properties":{"total":7}}', "null"];
  expect(await leftOf([...theirs, ...others], ["7", "+44-7700"], { identity: { types } })).toEqual(others);
});

test("an event that was cut before its id is found too, wherever the cut falls", async () => {
  const lengths = [...Array.from({ length: 40 }, (_, index) => 8140 + index), 6130, 100_000];
  const raws = lengths.flatMap((length) => [
    { properties: { note: "n".repeat(length) }, userId: "ann" },
    // A sorting thread cuts it first.
    keptText(`e=none&page=${"n".repeat(length)}&uid=ann&p=${"w".repeat(3000)}`),
  ]);
  const left = await leftOf([...raws, { note: "n".repeat(9000), userId: "bob" }], ["ann"]);
  expect(left).toEqual([`{"note":"${"n".repeat(8166)}… "userId":"bob" …`]);
});

test("erasures that follow each other read the log once, and still find what came between them", async () => {
  const { engine, now, store } = await Harness.start();
  const reject = (ids: string[]) =>
    engine.rejected.add(ids.map((userId) => ({ reason: "Bad.", receivedAt: now, raw: { userId } })));
  const ids = Array.from({ length: 300 }, (_, index) => String(index + 1));
  await reject(ids);
  const scan = vi.spyOn(store, "scan");
  const get = vi.spyOn(store, "get");
  for (const id of ids.slice(0, 20)) await engine.rejected.forget([id], now + 1);
  const rowsRead = [...scan.mock.settledResults, ...get.mock.settledResults].flatMap(({ value }) =>
    value.flat(),
  );
  // On a shared store the latest rows are read again, as more may land among them.
  if (!store.sharing) expect(rowsRead).toHaveLength(300 + 20);

  await Promise.all([reject(["late"]), engine.rejected.forget(["late"], now + 1)]);
  await engine.rejected.forget(["21"], now);
  const { items } = await engine.rejected.list({ limit: 1000 });
  expect(items.map(({ raw }) => JSON.parse(raw).userId).reverse()).toEqual(ids.slice(20));
});
