import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ask } from "../support/operator.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { consoleOpener, lacks, serverOpener, shows } from "./console-page.ts";

const openConsole = consoleOpener();
const open = serverOpener(openConsole);

const ODD_KEY = "a/b <b>50%</b> %2F?#";
const company = {
  key: "groupId != null ? groupId : context.groupId",
  traits_from: "group",
  attributes: { seats: { aggregate: "distinct", of: "ids.user_id" } },
  audiences: { qualified: 'seats >= 2 && traits.plan == "trial"' },
};
const CONFIG = { entities: { company }, audiences: { buyer: "company.qualified" } };

const group = (groupId: string, traits: object = { plan: "trial" }) => ({ type: "group", groupId, traits });
const used = (groupId: string, userId: string, timestamp?: string) => ({
  type: "track",
  event: "Used",
  userId,
  context: { groupId },
  timestamp,
});
const qualify = (key: string) => [group(key), used(key, "ann"), used(key, "bob")];

test("an entity's page has its figures, people and past, and is reached from a profile, a search and an audience", async () => {
  const { server, page, main, card, go, find, press, inspect, allowFailed } = await open(CONFIG);
  allowFailed(/404/);
  await server.send(
    used(ODD_KEY, "ann", "2026-01-05T10:00:00Z"),
    ...qualify(ODD_KEY),
    group(".."),
    group("cy"),
  );
  await server.send(used("..", "cy"));
  const heading = main.getByRole("heading", { level: 1 });

  await find("ann");
  await card("Entities").getByRole("link").click();
  await shows(heading, `company ${ODD_KEY}`);
  await shows(card("Attributes"), /seats\s+2/);
  await shows(card("Traits"), /plan\s+"trial"/);
  await shows(card("Audiences"), /company.qualified\s+Member\s+seats >= 2\s+2/);
  await shows(card("People"), /ann[\s\S]*bob|bob[\s\S]*ann/);
  await shows(card("Timeline"), /Jan 5, 2026[\s\S]*Used/);
  expect(await main.locator("b").count()).toBe(0);
  await inspect("entity");

  const address = page.url();
  await page.goto(`${address}&at=2026-02-01T00:00:00Z`);
  await shows(main, "1 event by then");
  await shows(card("Audiences"), /Not a member/);
  await lacks(card("Traits"), "trial");
  await page.goto(`${address}&at=2025-01-01T00:00:00Z`);
  await shows(main, "had not been seen yet");
  await press("Now");
  await card("People").getByRole("link", { name: "bob" }).click();
  await shows(card("Audiences"), /buyer\s+Member/);

  await find("..");
  await shows(card("People"), "cy");
  await find("cy");
  await shows(card("Results"), /user_id\s+cy[\s\S]*company\s+cy\s+1 event/);
  await inspect("entity-search");
  await find("nothing");
  await shows(card("Results"), "no entity has that key");

  await server.settled();
  for (const list of ["Members", "Recent entries and exits"]) {
    await go("Audiences");
    await card("All audiences").getByRole("link", { name: "company.qualified" }).click();
    await shows(card(list), ODD_KEY);
    if (list === "Members") await inspect("entity-audience");
    await card(list).getByRole("link", { name: "company" }).click();
    await shows(heading, `company ${ODD_KEY}`);
  }

  const [{ entityId }] = (await server.json("/audiences/company.qualified/members")).members;
  await go("Overview");
  await page.goto(`${server.url}/#/profiles/${entityId}`);
  await shows(heading, `company ${ODD_KEY}`);
  await go("Live events");
  await card("Stored").getByText("group ..").click();
  await card("Stored").getByRole("link", { name: "Open the entity" }).click();
  await shows(heading, "company ..");
  await go("Profiles");
  await shows(card("Seen lately"), "cy");
  expect(await card("Seen lately").getByRole("link").count()).toBe(3);
});

test("an empty page of an entity's people is not taken for the last", async () => {
  const { server, card, find } = await open(CONFIG);
  await server.send(used("acme", "early", "2026-01-05T10:00:00Z"));
  for (let batch = 0; batch < 5; batch++)
    await server.send(...Array.from({ length: 420 }, () => group("acme")));
  await find("acme");
  await shows(card("People"), "Nobody has been found yet");
  await card("People").getByRole("button", { name: "Show more" }).click();
  await shows(card("People"), "early");
});

test("an entity's firing opens its record, its action counts entities, and an erasure says what it takes", async () => {
  const receiver = await startReceiver({ gone: (response) => response.writeHead(410).end() });
  const webhook = receiver.webhook("gone");
  const { server, page, main, card, dialog, go, find, press, inspect, allowFailed } = await open({
    ...CONFIG,
    actions: {
      tell_sales: {
        on: { entered: "company.qualified" },
        when: "seats > 1",
        payload: { value: "seats" },
        webhook,
      },
      gift: { on: { event: "Used" }, cap: { count: 1, per: "company" }, webhook: receiver.webhook("ok") },
    },
    syncs: {
      crm: { audience: "company.qualified", record: { value: "key" }, add: webhook, remove: webhook },
    },
  });
  allowFailed(/404|ERR_FAILED/);
  await server.settled();
  await server.send(...qualify("acme"), group("lone", { plan: "pro", owner: "x" }));
  await expect.poll(async () => (await server.json("/deliveries")).deliveries, EVENTUALLY).toHaveLength(1);

  await go("Actions");
  await shows(card("Latest firings"), /Profile or entity[\s\S]*company\s+acme/);
  await card("Syncs").getByRole("link", { name: "crm" }).click();
  await shows(card("Refused records"), /company\s+acme/);
  await page.goBack();
  await card("Configured").getByRole("link", { name: "gift" }).click();
  await shows(card("Settings"), "1 firing for a person, and for each company, ever");
  await page.goBack();
  await card("Configured").getByRole("link", { name: "tell_sales" }).click();
  await shows(card("Funnel"), /Fired\s+1[\s\S]*Failed\s+1[\s\S]*Entities\s+Treated\s+1/i);
  await shows(card("Failed deliveries"), /company\s+acme/);
  expect(await card("Lift").count()).toBe(0);
  await inspect("entity-action");
  await card("Failed deliveries").getByRole("link", { name: "Record" }).click();
  await shows(card("What happened"), /company\s+acme[\s\S]*The entity entered company.qualified/);
  await shows(card("Conditions"), /seats > 1\s+2/);
  const record = page.url();
  await card("What happened").getByRole("link", { name: "acme" }).click();
  await shows(card("Messages"), /tell_sales\s+Fired\s+failed/);

  await press("Erase…");
  await shows(dialog, /company\s+acme\s+This removes 1 trait \(plan\), 1 event that belongs to no person/);
  await inspect("entity-erase");
  await press("Erase for good");
  await shows(main, /has been erased. People's events still name it/);
  await shows(card("Traits"), "No event has set any");
  await shows(card("Messages"), "No firing is recorded for this company");
  await lacks(card("Timeline"), "group");
  await page.goto(record);
  await shows(main, "There is no such record");

  // The erasure is made, and its answer is lost.
  await find("lone");
  await page.route("**/api/entities/company/lone", async (route) => {
    if (route.request().method() !== "DELETE") return route.continue();
    await ask(server, "DELETE", "/entities/company/lone");
    await route.abort();
  });
  await press("Erase…");
  await shows(dialog, "2 traits");
  await press("Erase for good");
  await shows(dialog, "It is not known whether this was done");
  await page.unrouteAll();
  await press("Erase for good");
  await shows(main, /The entity has been erased.\s+There is no such entity/);
  await go("Identity health");
  await shows(card("Merges, unlinks and erasures"), "An erased entity");
});

test("an entity's page waits while its type is being built, and a key that only reads cannot erase", async () => {
  const readKey = "a-key-that-only-reads";
  const { server, page, main, card, inspect, allowFailed } = await open(
    { ...CONFIG, read_keys: { support: readKey } },
    readKey,
  );
  allowFailed(/503/);
  await server.send(...qualify("acme"));
  // A real build of so few events ends before the page could load.
  const config = await server.json("/config");
  const entities = config.entities.map((type) => ({ ...type, isBuilding: true }));
  await page.route("**/api/config", (route) => route.fulfill({ json: { ...config, entities } }));
  await page.route("**/api/entities/company/**", (route) =>
    route.fulfill({ status: 503, json: { detail: "Building." } }),
  );
  await page.goto(`${server.url}/#/entities/company?key=acme`);
  await shows(main, "The type company is being built");
  expect(await page.getByRole("alert").count()).toBe(0);
  await inspect("entity-building");
  await page.unrouteAll();
  await shows(card("Attributes"), /seats\s+2/);
  await page.reload();
  expect(await page.getByRole("button", { name: "Erase…" }).isDisabled()).toBe(true);
});

test("the playground knows an entity's names, and leaves its audiences alone", async () => {
  const { server, page, main, card, go, press } = await open(CONFIG);
  await server.send(...qualify("acme"));
  await go("Playground");
  await shows(card("On a sample"), /buyer\s+2\s+2/);
  await card("Draft").getByRole("textbox").click();
  await page.keyboard.press("Control+End");
  await page.keyboard.insertText("attributes:\n  plan: { value: company.traits.plam }\n");
  await shows(
    card("Draft"),
    "No sampled entity has “company.traits.plam”. Did you mean “company.traits.plan”?",
  );
  await press("Count everyone");
  await shows(card("On everyone"), /buyer\s+2\s+2\s+none/);
  expect(await main.innerText()).not.toMatch(/removed|would delete/);
  await page.keyboard.insertText("  size: { value: ");
  await page.keyboard.type("company.s");
  await shows(page.getByRole("listbox"), "company.seats");
});

test("Explore asks about a type, or about people by their entity, and an entity's audience downloads", async () => {
  const { server, page, main, card, go, press, inspect } = await open(CONFIG);
  await server.send(
    ...qualify(ODD_KEY),
    group("small"),
    used("small", "cy"),
    group("paying", { plan: "pro" }),
  );
  const choose = (label: string, option: string) =>
    main.getByLabel(label, { exact: true }).selectOption({ label: option });
  const download = async (button: string) => {
    const [file] = await Promise.all([page.waitForEvent("download"), press(button)]);
    return readFileSync(await file.path(), "utf8");
  };

  await go("Explore");
  await press("Audience");
  await choose("Audience", "company.qualified");
  await choose("Add a column", "company.seats");
  await press("Count");
  await shows(card("Matches"), /2 profiles[\s\S]*ann\s+–\s+2\s+true/);

  await choose("Ask about", "Each company");
  expect(await main.getByRole("button", { name: "Consent" }).count()).toBe(0);
  await press("Trait");
  await choose("Trait", "plan");
  await main.getByLabel("Value").fill("trial");
  await press("Event");
  await choose("Event", "Used");
  await choose("Add a column", "qualified");
  await press("Count");
  await shows(card("Matches"), /2 entities[\s\S]*small\s+1\s+false\s+trial\s+1/);
  await inspect("explore-entities");
  expect(await download("Download CSV")).toMatch(
    /id,seats,qualified,plan,count_of_used\s[\s\S]*small,1,false,trial,1/,
  );
  await page.reload();
  await card("Matches").getByRole("link", { name: ODD_KEY }).click();
  await shows(card("Attributes"), /seats\s+2/);

  await server.settled();
  await go("Audiences");
  await card("All audiences").getByRole("link", { name: "company.qualified" }).click();
  await press("Export as CSV…");
  await shows(card("Export as CSV"), "each company's key");
  expect((await download("Download CSV")).trim().split(/\r?\n/)).toEqual(["id,seats", `${ODD_KEY},2`]);
  expect(JSON.parse(await download("Export as JSON Lines"))).toMatchObject({ key: ODD_KEY });
});
