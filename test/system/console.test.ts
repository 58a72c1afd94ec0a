import { execSync } from "node:child_process";
import { expect, test } from "vitest";
import { erase } from "../support/operator.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { consoleOpener, lacks, serverOpener, shows } from "./console-page.ts";

const openConsole = consoleOpener();

const READ_KEY = "a-key-that-only-reads";
const config = {
  read_keys: { support: READ_KEY },
  attributes: {
    spend: { event: "Order Completed", aggregate: "sum", of: "properties.total" },
    skus: { event: "Product Viewed", aggregate: "list", of: "properties.sku", unique: true },
  },
  audiences: { vip: 'spend >= 100 && traits.plan == "pro"', lapsed: "spend == 0" },
};

const open = serverOpener(openConsole);

test("a new user signs in by keyboard, and sends the snippet's event", async () => {
  const server = await startServer();
  const { page, main, card, press, go, inspect, faults } = await openConsole(server.url);
  await page.getByLabel("Secret key").waitFor();
  await page.keyboard.type("wrong");
  await page.keyboard.press("Enter");
  await shows(page.getByRole("alert"), "The secret key is wrong.");
  expect(faults.splice(0)).toEqual([expect.stringContaining("401")]);
  await inspect("sign-in");
  await page.getByLabel("Secret key").fill(SECRET_KEY);
  await page.keyboard.press("Enter");

  for (const [view, text] of [
    ["Live events", "Waiting for events"],
    ["Profiles", "Nobody has been seen lately"],
    ["Audiences", "No audiences yet"],
    ["Playground", "No profiles are stored yet"],
    ["Actions", "Nothing has fired yet"],
    ["Identity health", "No crowds"],
    ["Overview", "Send your first event"],
  ]) {
    await go(view);
    await shows(main, text);
  }
  await press("Snowplow, browser");
  await shows(main, `newTracker("sp", "${server.url}"`);
  await inspect("first-event");
  await press("curl");
  await shows(main, "curl -u");
  execSync(await main.locator("pre").innerText(), {
    stdio: "ignore",
    env: { ...process.env, no_proxy: "*" },
  });
  await card("Events a second").waitFor();
  await main.getByRole("link", { name: "Send events" }).click();
  await shows(card("Snippets"), "curl -u");

  await main.focus();
  await page.keyboard.type("/42");
  await page.keyboard.press("Enter");
  await shows(card("Timeline"), "Order Completed");
  await press("Sign out");
  await page.reload();
  await page.getByLabel("Secret key").waitFor();
  expect(await page.getByRole("alert").count()).toBe(0);

  for (const key of ["wrong", "%E6%97%A5"]) {
    await page.goto("about:blank");
    await page.goto(`${server.url}/#key=${key}`);
    await shows(page.getByRole("alert"), "The secret key is wrong.");
  }
  expect(faults.splice(0)).toEqual([expect.stringContaining("401")]);
  expect(server.output.stderr).not.toContain(SECRET_KEY);
});

test("a profile shows its links, sessions and past, and is merged, unlinked and erased", async () => {
  const { server, page, main, card, find, press, inspect } = await open(config);
  const at = (time: string) => ({ timestamp: `2026-03-${time}:00Z` });
  const ada = (anonymousId: string) => ({ userId: "ada", anonymousId });
  const viewed = (sku: string) => ({ type: "track", event: "Product Viewed", properties: { sku } });
  const ordered = (total: number) => ({ type: "track", event: "Order Completed", properties: { total } });
  await server.send(
    { ...viewed("sencha"), anonymousId: "phone", ...at("01T09:00") },
    {
      type: "identify",
      ...ada("laptop"),
      traits: { name: "Ada", email: "ada@example.com", plan: "pro" },
      ...at("01T09:10"),
    },
    { ...ordered(40), ...ada("phone"), ...at("01T09:20") },
    { ...viewed("kyusu"), ...ada("family-tablet"), ...at("05T20:00") },
    { ...ordered(70), ...ada("kiosk"), ...at("09T12:00") },
    { ...viewed("yokan"), userId: "bob", anonymousId: "family-tablet", ...at("06T08:00") },
    { ...ordered(5), userId: "ada-old", ...at("02T08:00") },
    ...[...Array(10).keys()].map((user) => ({ type: "page", userId: `guest-${user}`, anonymousId: "kiosk" })),
  );
  await find("family-tablet");
  await shows(card("Results"), /(ada[\s\S]*bob|bob[\s\S]*ada)/);
  await inspect("search");
  await find("ADA@example.com");
  await shows(card("Audiences"), /vip\s+Member\s+spend >= 100\s+110/);
  await shows(card("Timeline"), /3 events in 20 min on 2 devices/);
  await press("Show all 6 links");
  const link = (text: string) => card("Identity").getByRole("listitem").filter({ hasText: text }).first();
  await shows(link("kiosk"), /ignored: crowd\s+Made by Order Completed on Mar 9, 2026/);
  await shows(link("family-tablet"), "shared");
  const edges = (kind: string) => card("Identity").locator(`.edge.${kind}`).count();
  expect(await Promise.all(["counts", "shared", "ignored"].map(edges))).toEqual([3, 2, 1]);
  await page.evaluate(() => scrollTo(0, 0));
  await inspect("profile");

  await page.getByLabel("As of").fill("2026-03-02T00:00");
  await shows(card("Audiences"), /vip\s+Not a member\s+spend >= 100\s+40/);
  await page.reload();
  await shows(card("Attributes"), /spend\s+40\s+skus\s+\["sencha"\]/);
  await lacks(card("Timeline"), "kyusu");
  await press("Now");

  const dialog = page.getByRole("dialog");
  await press("Merge…");
  await dialog.getByRole("textbox").fill("ada-old");
  await shows(dialog, /one profile[\s\S]*6 events/);
  await inspect("merge");
  expect((await server.profile("user_id:ada")).eventCount).toBe(5);
  await press("Merge");
  await shows(card("Attributes"), /spend\s+115/);

  await press("Show all 7 links");
  await link("phone").getByRole("button", { name: "Unlink…" }).click();
  await shows(dialog, /There will be 2 profiles[\s\S]*5 events[\s\S]*1 event/);
  await press("Unlink");
  await lacks(card("Attributes"), "sencha");
  await link("phone").getByRole("button", { name: "Undo…" }).click();
  await press("Undo");
  await shows(card("Attributes"), "sencha");

  await press("Erase…");
  await shows(dialog, /removes 6 events[\s\S]*2 shared identifiers[\s\S]*family-tablet[\s\S]*kiosk/);
  await page.keyboard.press("Escape");
  expect(await server.profile("user_id:ada")).toBeDefined();
  await press("Erase…");
  await press("Erase for good");
  await shows(main, "The profile has been erased.");
  expect([await server.profile("user_id:ada"), (await server.profile("user_id:bob")).eventCount]).toEqual([
    undefined,
    1,
  ]);
});

test("an open list stops naming a person who is erased elsewhere", async () => {
  const { server, card, go } = await open(config);
  await server.send({ type: "page", userId: "alice" });
  await go("Audiences");
  await card("All audiences").getByRole("link", { name: "lapsed" }).click();
  await shows(card("Recent entries and exits"), /alice\s+entered/);
  await erase(server, "user_id:alice");
  await shows(card("Recent entries and exits"), "Erased");
  await lacks(card("Recent entries and exits"), "alice");
});

test("a failed delivery shows its error, and is retried", async () => {
  const receiver = await startReceiver({
    crm: (response, attempt) => response.writeHead(attempt === 1 ? 410 : 200).end(),
  });
  const tell_crm = { on: { event: "Signed Up" }, cap: { count: 1 }, webhook: receiver.webhook("crm") };
  const { server, card, go, press, inspect } = await open({ actions: { tell_crm } });
  await server.send({ type: "track", event: "Signed Up", userId: "ada" });
  await go("Actions");
  await shows(card("Failed deliveries"), /tell_crm\s+user_id\s+ada\s+failed\s+The endpoint answered 410/);
  await shows(card("Latest firings"), /ada\s+failed/);
  await inspect("actions");
  await press("Retry now");
  await shows(card("Latest firings"), /ada\s+delivered/);
  await shows(card("Failed deliveries"), "No webhook is failing");
  expect(receiver.at("crm")).toHaveLength(2);
});

test("a read-only key can look and not change, and a lost server is reported until it is back", async () => {
  const { server, page, main, card, find, go, press, faults, inspect } = await open(config, READ_KEY);
  await server.send({ type: "page", userId: "ada", anonymousId: "laptop" });
  await find("laptop");
  await shows(card("Identity"), "Made by page");
  await page.clock.setSystemTime("2040-01-01T12:00:00Z");
  await press("Refresh");
  await expect.poll(() => page.getByLabel("As of").inputValue(), EVENTUALLY).toContain("2040-01-01");
  expect(await page.getByRole("button", { name: /Merge|Erase|Unlink/, disabled: false }).count()).toBe(0);

  await shows(page.getByRole("banner"), /Signed in as\s+support/);
  await shows(
    main,
    /Merge…\s+Your key lacks the right “correct”\s+Erase…\s+Your key lacks the right “erase”/,
  );
  await shows(card("Identity"), /Unlink…\s+Your key lacks the right “correct”/);
  await inspect("read-only");

  await go("Live events");
  await shows(card("Stored"), "ada");
  expect(faults).toEqual([]);
  await page.context().setOffline(true);
  await shows(main.getByRole("alert"), "The server cannot be reached.");
  await lacks(card("Stored"), "Live");
  expect(await main.getByRole("alert").count()).toBe(1);
  await inspect("unreachable");
  await page.context().setOffline(false);
  await shows(card("Stored"), "Live");
  expect(await main.getByRole("alert").count()).toBe(0);

  // The first has nothing that polls, and the second's code has not been fetched yet.
  for (const [view, text] of [
    ["Profiles", /Seen lately\s+user_id\s+ada/],
    ["Audiences", "Size over time"],
  ] as const) {
    await page.context().setOffline(true);
    await go(view);
    await shows(main.getByRole("alert"), "The server cannot be reached.");
    await page.context().setOffline(false);
    await shows(main, text);
    expect(await main.getByRole("alert").count()).toBe(0);
  }
  await shows(main, /Export as JSON Lines\s+Your key lacks the right “export”/);
  await go("Playground");
  await shows(card("On a sample"), "Your key lacks the right “query”");
  expect(new Set(faults.splice(0))).toEqual(new Set([expect.stringContaining("ERR_INTERNET_DISCONNECTED")]));
});

test("markup anywhere in an event shows as text, and the policy stops what is not ours", async () => {
  const markup = (place: string) => `<img src=x onerror=alert(1)>${place}</b>#?%`;
  const { server, page, main, card, find, go, faults, inspect } = await open({
    attributes: { names: { aggregate: "list", of: "event" } },
    audiences: { [markup("audience")]: "size(names) > 0" },
  });
  const ids = { userId: markup("user"), anonymousId: markup("cookie") };
  const batch = [
    {
      type: "track",
      event: markup("event"),
      ...ids,
      properties: { [markup("key")]: markup("value"), long: "x".repeat(5000) },
    },
    { type: "identify", ...ids, traits: { [markup("trait")]: markup("value"), name: markup("name") } },
    { type: markup("type"), ...ids },
  ];
  await server.post("/v1/batch", { batch });
  const showsAsText = async (...places: string[]) => {
    for (const place of places)
      await expect.poll(() => main.textContent(), EVENTUALLY).toContain(markup(place));
    expect(await page.locator("img, b").count()).toBe(0);
  };

  await find(markup("cookie"));
  await showsAsText("name", "user", "cookie", "event", "key", "trait", "value", "audience");
  await card("Timeline").locator("summary").last().click();
  await inspect("markup");
  await go("Live events");
  await showsAsText("event", "user", "key");
  await go("Rejected");
  await main.locator("summary").click();
  await showsAsText("type", "cookie");
  await go("Audiences");
  await showsAsText("audience", "user");
  await go("Playground");
  await showsAsText("audience", "user");
  expect(faults).toEqual([]);

  const policy = (await fetch(server.url)).headers.get("content-security-policy");
  expect(policy).toMatch(
    /^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'$/,
  );
  await expect(page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>"))).rejects.toThrow(
    "TrustedHTML",
  );
  await expect.poll(() => faults.splice(0)).toEqual([expect.stringContaining("TrustedHTML")]);
  expect((await fetch(`${server.url}/shop`)).status).toBe(404);
});
