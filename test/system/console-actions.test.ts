import { expect, test } from "vitest";
import { ask, erase } from "../support/operator.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { consoleOpener, lacks, reload, serverOpener, shows } from "./console-page.ts";

const openConsole = consoleOpener();
const open = serverOpener(openConsole);

const MARKUP = "<img src=x onerror=alert(1)>";
const READ_KEY = "a-key-that-only-reads";
const read_keys = { support: READ_KEY };
const goal = { event: "Order Completed", of: "properties.total", within: "14d" };
const policies = { marketing: { when: "consent.email == true", cap: { count: 1, window: "7d" } } };

const track = (event: string, userId: string, properties = {}) => ({
  type: "track",
  event,
  userId,
  properties,
});
const consent = (server, userId: string, granted: boolean, purpose = "email") =>
  ask(server, "POST", "/consent", { identifier: `user_id:${userId}`, purpose, granted });
const people = (count: number) => Array.from({ length: count }, (_, index) => `person-${index}`);

test("an action's page counts firings and people apart, once, and says what its lift does not show", async () => {
  const receiver = await startReceiver();
  const webhook = receiver.webhook("mail");
  const { server, page, main, card, go, press, inspect } = await open({
    identity: { namespace: "6d0f6b0e-8a3c-4f5e-9d27-5b1c0de3d0a2" },
    policies,
    actions: {
      nudge: { on: { event: "Left" }, policy: "marketing", holdout: 40, goal, expires: "6h", webhook },
      no_holdout: { on: { event: "Left" }, goal, webhook },
      all_held: { on: { event: "Left" }, holdout: 100, goal, webhook },
      no_goal: { on: { event: "Never" }, webhook },
    },
  });
  const results = () => server.json("/actions/nudge/results");
  for (const id of people(20)) await consent(server, id, true);
  await server.send(...[...people(20), ...people(20), "unasked"].map((id) => track("Left", id)));
  await expect
    .poll(async () => (await results()).firings, EVENTUALLY)
    .toMatchObject({ triggered: 41, pending: 0 });
  const treated = (await results()).treated.people;
  const held = 20 - treated;

  let reads = 0;
  page.on("request", (request) => request.url().endsWith("/results") && reads++);
  await go("Actions");
  await card("Configured").getByRole("link", { name: "nudge" }).click();
  await shows(
    card("Settings"),
    /consent.email == true[\s\S]*1 firing for a person in 7d[\s\S]*40%[\s\S]*14 days[\s\S]*6 hours/,
  );
  const counts = (name: string) =>
    main
      .getByRole("list", { name })
      .locator("li > .strong")
      .allInnerTexts()
      .then((all) => all.map(Number));
  await shows(card("Funnel"), /Triggered\s+41/);
  expect(await counts("Firings")).toEqual([41, treated + 1, 1, treated, 2 * held, treated, 0, 0, 0, treated]);
  expect(await counts("People")).toEqual([treated, treated, 0]);
  await shows(
    card("Lift"),
    /interval includes zero[\s\S]*counts are small[\s\S]*20 people can still convert/,
  );

  const buyers = receiver.at("mail").filter(({ message }) => JSON.stringify(message).includes("nudge"));
  await server.send(
    ...buyers.map(({ message }) =>
      track("Order Completed", /person-\d+/.exec(JSON.stringify(message))[0], { total: 12.5 }),
    ),
  );
  await page.waitForResponse(/\/api\/firings/);
  await shows(main, "Results counted");
  expect(reads).toBe(1);
  await press("Count again");
  await shows(card("Lift"), /\+100 percentage points[\s\S]*converted more often[\s\S]*\(100%\)\s+12.5/);
  expect(await counts("People")).toEqual([treated, 0, treated]);
  await card("Lift")
    .getByRole("img", { name: "A lift of +100 points, with a 95% interval from +" })
    .waitFor();
  await inspect("action-small");

  for (const [name, text] of [
    ["no_holdout", "has no holdout"],
    ["all_held", "Nobody has been treated."],
    ["no_goal", /No firing is recorded[\s\S]*has no goal/],
    ["missing", "There is no such action"],
  ] as const) {
    await page.goto(`${server.url}/#/actions/${name}`);
    await shows(main, text);
  }
});

test("a record keeps what was so then, a profile lists its consent and messages, and an erasure ends both", async () => {
  const receiver = await startReceiver();
  const webhook = receiver.webhook("mail");
  const configWith = (vip: string) => ({
    attributes: { spend: { event: "Order Completed", aggregate: "sum", of: "properties.total" } },
    audiences: { vip },
    policies,
    actions: {
      greet: {
        on: { entered: "vip" },
        policy: "marketing",
        payload: { name: { value: "traits.note" } },
        webhook,
      },
      remind: { on: { event: "Left" }, policy: "marketing", webhook },
      forget: { on: "erased", webhook },
    },
  });
  const { server, page, main, card, go, find, inspect, allowFailed } = await open(configWith("spend >= 100"));
  allowFailed(/404/);
  await consent(server, "ada", true);
  await consent(server, "ada", false, "sms");
  await server.send(
    { type: "identify", userId: "ada", traits: { note: MARKUP } },
    track("Order Completed", "ada", { total: 120 }),
  );
  await expect.poll(() => receiver.at("mail").length, EVENTUALLY).toBe(1);
  await reload(server, configWith("spend >= 5000"));
  await server.send(
    track("Order Completed", "ada", { total: 30 }),
    ...people(23).map(() => track("Left", "ada")),
  );
  await expect
    .poll(async () => (await server.json("/profiles/user_id:ada/firings")).suppressed, EVENTUALLY)
    .toEqual({ remind: 23 });

  await find("ada");
  await shows(card("Consent"), /email\s+Granted\s+sms\s+Refused/);
  await shows(card("Messages"), /remind 23 times[\s\S]*Suppressed\s+The cap that the policy/);
  await inspect("messages");
  for (const rows of [10, 15, 20, 21]) {
    await card("Messages").getByRole("button", { name: "Show more" }).click();
    await expect.poll(() => card("Messages").locator("tbody tr").count(), EVENTUALLY).toBe(rows);
  }
  await card("Messages").getByRole("link", { name: "Record" }).first().click();
  await shows(main, /The event “Left”[\s\S]*Suppressed[\s\S]*None was made/);

  await go("Actions");
  await card("Latest firings").getByRole("link", { name: "Record" }).click();
  await shows(card("What happened"), /The person entered vip[\s\S]*Fired[\s\S]*delivered/);
  await shows(
    card("Conditions"),
    /audience vip\s+spend >= 100\s+120\s+The policy marketing\s+consent.email == true\s+true/,
  );
  await shows(card("Payload"), MARKUP);
  await inspect("record");

  await erase(server, "user_id:ada");
  await shows(main, "gone for good once its person or entity is erased");
  await lacks(main, MARKUP);
  await go("Actions");
  await card("Configured").getByRole("link", { name: "forget" }).click();
  await shows(card("Funnel"), "An erasure leaves no record");
  await shows(card("Latest firings"), /forget\s+Erased\s+delivered[\s\S]*No record/);
  expect(await page.getByRole("button", { name: "Count again" }).count()).toBe(0);
});

test("a retry after a refusal of consent is cancelled, and its record says why", async () => {
  const receiver = await startReceiver({ mail: (response) => response.writeHead(410).end() });
  const remind = { on: { event: "Left" }, policy: "marketing", goal, webhook: receiver.webhook("mail") };
  const { server, page, card, go, press } = await open({ policies, actions: { remind } });
  await consent(server, "ada", true);
  await server.send(track("Left", "ada"));
  await go("Actions");
  await shows(card("Failed deliveries"), "1 delivery");
  await consent(server, "ada", false);
  await press("Retry now");
  await shows(card("Latest firings"), "cancelled");
  await card("Latest firings").getByRole("link", { name: "Record" }).click();
  await shows(card("What happened"), /Cancelled\s+The policy's condition no longer held/);
  await shows(card("Conditions"), /consent.email == true\s+true/);
  await page.getByRole("link", { name: "remind" }).click();
  await shows(card("Funnel"), /Cancelled\s+1[\s\S]*Delivered\s+0[\s\S]*Treated\s+1/);
  expect(receiver.at("mail")).toHaveLength(1);
});

test("failed deliveries have a total and a filter, and Retry all sends only those that match", async () => {
  let status = 410;
  const answer = (response) => response.writeHead(status).end();
  const receiver = await startReceiver({ crm: answer, mail: answer });
  const { server, page, card, dialog, go, press } = await open({
    read_keys,
    actions: {
      tell_crm: { on: { event: "Signed Up" }, webhook: receiver.webhook("crm") },
      mail: { on: { event: "Left" }, webhook: receiver.webhook("mail") },
    },
  });
  await server.send(...people(22).map((id) => track("Signed Up", id)), track("Left", "ada"));
  await go("Actions");
  const failed = card("Failed deliveries");
  await shows(failed, "23 deliveries");
  await failed.getByLabel("State").selectOption("retrying");
  await shows(failed, "No failed delivery matches the filter");
  await failed.getByLabel("State").selectOption("failed");
  await failed.getByLabel("Action", { exact: true }).selectOption("tell_crm");
  await page.reload();
  await shows(failed, "22 deliveries");

  status = 200;
  await press("Retry all…");
  await shows(dialog, /22 deliveries will be sent again[\s\S]*given up, of tell_crm/);
  await press("Retry all");
  await shows(failed, /You asked to retry 22 deliveries[\s\S]*No failed delivery matches/);
  expect([receiver.at("crm").length, receiver.at("mail").length]).toEqual([44, 1]);

  const reader = await openConsole(`${server.url}/#key=${READ_KEY}`);
  await reader.go("Actions");
  await shows(reader.card("Failed deliveries"), /1 delivery[\s\S]*lacks the right “send”/);
  for (const name of ["Retry all…", "Retry now"])
    expect(await reader.page.getByRole("button", { name }).isDisabled()).toBe(true);
});

test("a sync shows an outage, then a refused record, and is retried from both", async () => {
  let answer: [number, object?] = [429, { "retry-after": "600" }];
  const receiver = await startReceiver({ list: (response) => response.writeHead(...answer).end() });
  const webhook = receiver.webhook("list");
  const { server, main, card, go, press, inspect } = await open({
    audiences: { members: "traits.member == true" },
    syncs: {
      to_ads: {
        audience: "members",
        record: { note: { value: "traits.note" } },
        add: webhook,
        remove: webhook,
      },
    },
  });
  await server.send({ type: "identify", userId: "ada", traits: { member: true, note: MARKUP } });
  await go("Actions");
  await shows(card("Syncs"), /to_ads\s+members\s+Waiting to retry\s+0\s+1\s+0/);
  await card("Syncs").getByRole("link", { name: "to_ads" }).click();
  await shows(card("State"), /Last error.*\s.*429[\s\S]*Next attempt\s+in \d+ minutes/);

  answer = [422];
  await press("Retry now");
  await shows(card("State"), "Some refused");
  await shows(card("Refused records"), /Add\s+\{note: "<img[^}]*\}\s+user_id\s+ada\s.*422/);
  await inspect("sync");

  answer = [200];
  await press("Retry now");
  await shows(main, /Records there\s+1[\s\S]*Up to date[\s\S]*No record is refused/);
  await lacks(main, "422");
});
