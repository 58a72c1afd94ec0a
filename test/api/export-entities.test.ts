import { join } from "node:path";
import { DuckDBInstance } from "@duckdb/node-api";
import { parse } from "csv-parse/sync";
import { expect, onTestFinished, test } from "vitest";
import { COMPANIES, company, HISTORY, recordsIn, startCompanies, viewed } from "../support/companies.ts";
import { startReceiver } from "../support/receiver.ts";

test("entities are exported in every format, and profiles name theirs", async () => {
  const { printed, run, json, cwd } = await startCompanies();
  const exported = async (...words: string[]) => recordsIn(await printed("export", ...words));
  const acme = { id: "acme", ...(await json("/entities/company/acme")) };
  expect(await exported("entities", "--entity", "company")).toHaveLength(2);
  expect(await exported("entities", "--entity", "company", "--audience", "qualified")).toEqual([acme]);
  expect(await exported("entities", "--audience", "company.qualified")).toEqual([acme]);
  expect(await exported("entities", "--entity", "company", "--where", "seats > 1")).toEqual([acme]);
  expect(await exported("entities", "--entity", "product", "--at", "2024-02-15")).toMatchObject([
    { id: "hat", attributes: { views: 1 } },
  ]);

  const csv = await printed("export", "entities", "--audience", "company.qualified", "--format", "csv");
  expect(parse(csv)[0]).toEqual([
    "id",
    "traits",
    "audiences",
    "eventCount",
    "firstSeen",
    "lastSeen",
    "seats",
    "users",
  ]);
  const { stderr } = await run("export", "entities", "--audience", "company.qualified", "--out", "c.parquet");
  expect(stderr).toBe("Wrote c.parquet: 1 entity.\n");
  const database = await DuckDBInstance.create();
  onTestFinished(() => database.closeSync());
  const read = await (await database.connect()).runAndReadAll(`SELECT * FROM '${join(cwd, "c.parquet")}'`);
  expect(read.getRowObjectsJS()).toMatchObject([{ id: "acme", seats: 2n, audiences: ["qualified"] }]);

  const people = parse(await printed("export", "profiles", "--audience", "lead", "--format", "csv"), {
    columns: true,
  });
  expect(people).toMatchObject(Array(2).fill({ entities: '{"company":"acme","product":"hat"}' }));

  for (const [words, message] of [
    [["entities"], "Name the type"],
    [["entities", "--entity", "compnay"], 'no entity type "compnay"'],
    [["profiles", "--entity", "company"], 'only for "export entities"'],
  ] as const)
    expect(await run("export", ...words)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(message),
    });
});

test("unowned events are exported, and importing them again stores nothing", async () => {
  const { printed, write, json } = await startCompanies();
  const events = await printed("export", "events");
  const unowned = recordsIn(events).filter(({ profileId }) => profileId === null);
  expect(unowned.map(({ groupId }) => groupId).sort()).toEqual(["acme", "bolt"]);
  write("events.jsonl", events);
  expect(await printed("import", "events.jsonl")).toBe(`0 stored, ${HISTORY.length} repeated, 0 rejected.\n`);
  expect((await json("/entities/company/acme")).eventCount).toBe(3);
});

test("fire and the export of firings name the entity", async () => {
  const webhook = (await startReceiver()).webhook("crm");
  const actions = {
    tell: { on: { entered: "company.qualified" }, webhook },
    greet: { on: { entered: "lead" }, webhook },
  };
  const { printed, run, settled } = await startCompanies({ ...COMPANIES, actions });
  await settled();
  const fire = (action: string) => run("fire", action, "--audience", "company.qualified", "--run", "once");
  expect((await fire("tell")).stdout).toContain("tell will reach 1 of the 1 members of company.qualified.");
  expect((await fire("greet")).stderr).toContain(
    "fires for a person, and the audience's members are each a company",
  );
  await settled();
  const entity = { type: "company", key: "acme" };
  expect(recordsIn(await printed("export", "firings"))).toMatchObject([{ action: "tell", entity }]);
  expect(parse(await printed("export", "firings", "--format", "csv"), { columns: true })).toMatchObject([
    { entity: JSON.stringify(entity) },
  ]);
});

test("a person's export has their entities, and none of their colleagues", async () => {
  const on = { event: "Viewed" };
  const attributes = { ...company.attributes, spare: { value: "10 - seats" }, team: { value: "users" } };
  const config = {
    entities: { company: { ...company, attributes } },
    attributes: {
      spare: { value: "company.spare" },
      team: { value: "company.team" },
      owner: { value: "company.traits.owner" },
    },
    policies: { known: { when: "size(company.users) > 0" } },
    actions: {
      count: { on, payload: { value: "company.seats" } },
      copy: { on, payload: { value: "team" } },
      checked: { on, policy: "known" },
      edited: { on, payload: { value: "company.users" } },
    },
  };
  const { call, printed, write } = await startCompanies(config, [
    { type: "group", groupId: "acme", traits: { owner: "Robert Example" } },
    viewed("bob", "acme", "hat", "2024-01-01"),
  ]);
  expect((await (await call("/decide", viewed("ann", "acme", "hat"))).json()).actions).toHaveLength(4);
  write("backstitch.yaml", { ...config, actions: { ...config.actions, edited: { on } } });
  await printed("reload");

  const text = await printed("export", "person", "user_id:ann");
  expect(text).not.toMatch(/bob|Robert/);
  const { profile, firings } = JSON.parse(text);
  expect(profile).toMatchObject({
    entities: { company: "acme" },
    attributes: { spare: 8, team: "(withheld)", owner: "(withheld)" },
  });
  expect(firings).toHaveLength(4);
  expect(firings.filter(({ withheld }) => !withheld)).toMatchObject([{ action: "count", payload: 2 }]);
});
