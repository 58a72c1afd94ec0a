import { expect, test } from "vitest";
import {
  COMPANIES,
  company,
  group,
  HISTORY,
  product,
  recordsIn,
  startCompanies,
  viewed,
} from "../support/companies.ts";
import { syncOf } from "../support/list-stand-in.ts";
import { runCli } from "../support/server.ts";

const valuesIn = (rows: object[]) => rows.map(({ id, ...values }: { id?: string }) => Object.values(values));

test("a query about entities counts, sorts, looks back and takes drafts", async () => {
  const { ask, call, printed, run } = await startCompanies();
  const trending = { entity: "product", select: { views: "views" }, sort: "-views" };
  const rows = [
    { id: "hat", views: 3 },
    { id: "mug", views: 1 },
  ];
  expect(await ask(trending)).toEqual({ entity: "product", count: 2, rows });
  expect((await ask({ entity: "product", sort: "-id" })).rows).toEqual([{ id: "mug" }, { id: "hat" }]);
  expect((await ask({ ...trending, at: "2024-02-15" })).rows).toEqual([{ id: "hat", views: 1 }]);
  expect((await ask({ ...trending, percentiles: [50] })).percentiles).toEqual({ views: { 50: 1 } });
  for (const asked of [
    { audience: "company.qualified" },
    { entity: "company", audience: "qualified" },
    { entity: "company", audience: "company.qualified" },
    { entity: "company", where: 'traits.plan == "trial" && key != ""' },
    {
      entity: "company",
      definitions: "attributes: { n: { aggregate: count } }\naudiences: { busy: n > 2 }",
      audience: "busy",
    },
  ])
    expect((await ask(asked)).rows).toEqual([{ id: "acme" }]);

  const doubling = Array.from({ length: 40 }, (_, n) => `  a${n + 1}: { value: "a${n} + a${n}" }`).join("\n");
  for (const [asked, detail] of [
    [{ entity: "prodcut" }, /no entity type "prodcut".*product/],
    [{ entity: "product", audience: "company.qualified" }, /no audience/],
    [{ entity: "company", audience: "qualifed" }, /"qualified"/],
    [{ entity: "company", where: "colleagues > 0" }, /colleagues/],
    [{ entity: "company", definitions: "audiences:\n  a: seats > 1\n  b: nope > 1" }, /definitions:3/],
    [
      {
        entity: "company",
        definitions: `attributes:\n  a0: { value: "[key]" }\n${doubling}`,
        select: { a: "a40" },
      },
      /too costly/,
    ],
  ] as const) {
    const response = await call("/query", asked);
    expect([response.status, (await response.json()).detail]).toEqual([400, expect.stringMatching(detail)]);
  }

  const words = ["query", "--entity", "product", "--select", "views", "--sort=-views"];
  expect(recordsIn(await printed(...words))).toEqual(rows);
  expect((await run(...words)).stderr).toContain("2 entities match.");
  const csv = await (
    await call("/export/query?format=csv", { entity: "product", select: trending.select, where: "views > 1" })
  ).text();
  expect(csv.trim().split(/\r?\n/)).toEqual(["id,views", "hat,3"]);
  const [header, ...whole] = recordsIn(
    await (await call("/export/query", { audience: "company.qualified" })).text(),
  );
  expect(header).toMatchObject({ entity: "company", attributes: [{ name: "seats" }, { name: "users" }] });
  expect(whole).toMatchObject([{ id: "acme", key: "acme", audiences: ["qualified"] }, { rows: 1 }]);
});

test("questions about people read their entities, and no later event", async () => {
  // Eve's history is too long to be held in memory, so she is read in the other way.
  const long = Array.from({ length: 150 }, () => ({
    ...viewed("eve", "bolt", "pen", "2024-05-01"),
    properties: { pad: "x".repeat(1000) },
  }));
  const { ask, call, send } = await startCompanies();
  await send(...long);
  const select = {
    company: "company",
    seats: "company.seats",
    plan: "company.traits.plan",
    colleagues: "colleagues",
  };
  expect(valuesIn((await ask({ select, sort: "company" })).rows)).toEqual([
    ...[
      ["acme", 2, "trial", 1],
      ["acme", 2, "trial", 1],
      ["bolt", 2, "paid", 1],
      ["bolt", 2, "paid", 1],
    ],
    [null, null, null, null],
  ]);
  expect(valuesIn((await ask({ select, at: "2024-02-15" })).rows)).toEqual([["acme", 1, "trial", 0]]);
  expect((await ask({ audience: "lead" })).count).toBe(2);
  expect((await ask({ audience: "lead", at: "2024-02-15" })).count).toBe(0);
  expect((await ask({ where: "product.views == 3" })).count).toBe(3);
  expect(
    (await ask({ definitions: 'attributes: { n: { value: "product.views" } }', where: "n == 1" })).count,
  ).toBe(1);

  const exported = async (path: string, body?: object) =>
    recordsIn(await (await call(path, body)).text()).slice(1, -1);
  const ann = { attributes: { colleagues: 0 }, entities: { company: "acme" }, audiences: [] };
  expect(await exported("/export/query", { where: "true", at: "2024-02-15" })).toMatchObject([ann]);
  expect(await exported("/export/profiles?at=2024-02-15")).toMatchObject([ann]);

  await send(group("acme", { plan: "paid" }, "2024-06-01"));
  const rows = ["2024-07-01", "2024-01-15", "2024-02-15", "2024-03-01"].map((at) => ({
    identifiers: ["user_id:ann"],
    at,
  }));
  const training = await exported("/export/rows", { rows, select: { ...select, lead: "lead" } });
  expect(training.map(({ values }) => Object.values(values))).toEqual([
    ["acme", 2, "paid", 1, false],
    [null, null, null, null, false],
    ["acme", 1, "trial", 0, false],
    ["acme", 2, "trial", 1, true],
  ]);

  const definitions = "audiences: { paying: company == 'acme' && !company.qualified }";
  const { sample } = await (await call("/preview", { definitions })).json();
  expect(sample.audiences).toEqual([{ name: "paying", members: 2, membersNow: null }]);
});

test("check --against names the types that change, and counts only what it can", async () => {
  const ignoring = { ...COMPANIES, identity: { ignore: ["bolt"] } };
  const { url, cwd, write } = await startCompanies(ignoring, HISTORY.toSpliced(1, 1));
  const against = async (changes: object) => {
    write("next.yaml", { ...ignoring, ...changes });
    const { stdout, stderr } = await runCli(["check", "next.yaml", "--against", url], { cwd });
    expect(stderr).toBe("");
    return stdout;
  };
  const stricter = { ...company, audiences: { qualified: "seats >= 3", any: "true" } };
  const edited = await against({ entities: { company: stricter } });
  expect(edited).toMatch(/entity types: +company\n/);
  expect(edited).toContain("  entities edited: company\n  entities removed: product\n");
  expect(edited).not.toContain("settings");
  expect(edited).toMatch(/lead +2 +0 +2 +0\ncompany.qualified +1 +0 +1 +0\ncompany.any +0 +1 +0 +1/);

  const rekeyed = await against({
    entities: { product, company: { ...company, key: "groupId" }, device: { key: "ids.device_id" } },
    audiences: { ...COMPANIES.audiences, shopper: "product != null" },
  });
  expect(rekeyed).toContain("  entities added: device\n  entities rekeyed: company\n");
  expect(rekeyed).toMatch(
    /after\nshopper +0 +4 +0 +4\n\nlead cannot be counted until .* company .*\ncompany.qualified cannot/,
  );
});

test("a dry run works for a sync of entities, and for one of people that reads them", async () => {
  const { printed, run, write } = await startCompanies();
  const syncs = {
    accounts: syncOf("company.qualified", { record: { value: "[key, seats]" } }),
    leads: syncOf("lead", { record: { value: "company" } }),
  };
  const dryRun = (name: string) => ["sync", name, "--dry-run", "--config", "next.yaml"];
  // The new type is not built, but neither sync depends on it.
  const entities = { company, device: { key: "ids.device_id", audiences: { any: "true" } } };
  write("next.yaml", { entities, audiences: { ...COMPANIES.audiences, known: "device.any" }, syncs });
  expect(await printed(...dryRun("accounts"))).toBe('add ["acme",2]\n');
  expect(await printed(...dryRun("leads"))).toBe('add "acme"\n');

  write("next.yaml", { ...COMPANIES, entities: { company: { ...company, key: "groupId" } }, syncs });
  for (const name of Object.keys(syncs))
    expect(await run(...dryRun(name))).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("has not built it"),
    });
});

test("a company whose events have expired is still found by its traits, from when it had them", async () => {
  const { ask, call, send, settled } = await startCompanies(
    { ...COMPANIES, retention: "30d" },
    HISTORY.slice(0, 2),
  );
  await settled();
  const asked = { entity: "company", select: { seats: "seats" } };
  expect((await ask(asked)).rows).toEqual([
    { id: "acme", seats: 0 },
    { id: "bolt", seats: 0 },
  ]);
  expect((await ask({ ...asked, at: "2023-12-31" })).count).toBe(0);

  await send(viewed("ann", "acme", "hat"));
  const rows = [{ identifiers: ["user_id:ann"], at: new Date().toISOString() }];
  const answer = await call("/export/rows", { rows, select: { plan: "company.traits.plan" } });
  expect(recordsIn(await answer.text())[1].values).toEqual({ plan: "trial" });
});
