import { EventEmitter, once } from "node:events";
import { expect, test } from "vitest";
import { track, page as view } from "../support/messages.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { consoleOpener, lacks, reload, serverOpener, shows } from "./console-page.ts";

const openConsole = consoleOpener();
const open = serverOpener(openConsole);

const times = (count: number) => [...Array(count).keys()];

test("the live filter finds what rows show, and neither a filter nor a visit to a profile loses paused rows", async () => {
  const { server, page, main, card, go, press, inspect } = await open();
  const alice = { userId: "alice", anonymousId: "cookie-42" };
  await server.send(
    ...times(40).map((index) => track({ ...alice, messageId: `42-${index}` }, "Viewed", { sku: "sencha" })),
  );
  await server.send(
    track("42", "Viewed", { sku: "matcha" }),
    track("bob", "Ordered", { total: 42 }),
    { ...view("bob"), name: "Pricing" },
    { type: "screen", userId: "bob", name: "Basket" },
    { type: "group", userId: "bob", groupId: "acme", traits: { seats: 9 } },
  );
  await go("Live events");
  const rows = card("Stored").locator("summary");
  const filterGives = async (filter: string, count: number) => {
    await page.getByLabel("Filter").fill(filter);
    await page.waitForURL(
      ({ hash }) => (new URLSearchParams(hash.split("?")[1]).get("containing") ?? "") === filter,
    );
    await expect.poll(() => rows.count(), { message: filter }).toBe(count);
  };
  for (const text of ["page Pricing", "screen Basket", /group acme\s+seats: 9/])
    await shows(card("Stored"), text);
  await filterGives("42", 2);
  await filterGives("user_id:alice", 40);
  await filterGives('sku: "matcha"', 1);
  await filterGives("cookie-42", 40);
  await filterGives("Bob ", 4);
  await filterGives("", 45);

  await press("Pause");
  await server.send(track("bob", "Later"));
  await filterGives("bob", 4);
  await inspect("events-paused");
  await filterGives("", 45);
  await rows.last().click();
  const link = main.getByRole("link", { name: "Open the profile" });
  await link.scrollIntoViewIfNeeded();
  const top = await page.evaluate(
    () => new Promise((resolve) => requestAnimationFrame(() => resolve(scrollY))),
  );
  await link.click();
  await card("Timeline").waitFor();
  await page.goBack();
  await link.waitFor();
  await expect.poll(() => page.evaluate(() => scrollY)).toBe(top);
  expect([top > 0, await rows.count()]).toEqual([true, 45]);
  await press("Resume");
  await shows(card("Stored"), "Later");
});

test("refused requests and rejected events show, can be paused, and are told apart after a restart", async () => {
  const config = { write_keys: { web: "web-key" } };
  const first = await startServer({ config });
  await first.post("/v1/track", { writeKey: "web-key", event: "Seen", userId: "7" });
  await first.post("/v1/track", { writeKey: "web-key", event: "Seen", user_id: "7" });
  await first.stop();
  const server = await startServer({ config, cwd: first.cwd });
  const { page, main, card, press, inspect } = await openConsole(`${server.url}/#key=${SECRET_KEY}`);
  await shows(main, /Rejected since the start\s+0\s+An event was last rejected/);

  await server.post("/v1/track", { writeKey: "wrong" });
  await server.post("/v1/track", "not gzip", { "content-encoding": "gzip" });
  await main.getByRole("link", { name: "2 requests refused" }).click();
  await shows(card("Refused requests"), /Wrong or missing write key[\s\S]*Bad compression/);
  await shows(card("Rejected"), 'Send "user_id" as "userId"');
  await inspect("refused");

  await press("Pause");
  await server.post("/v1/track", { writeKey: "web-key", event: "Seen", userId: "x".repeat(3000) });
  await server.post("/track", {});
  await shows(card("Refused requests"), "Unknown path");
  await page.clock.setSystemTime(Date.now() + 3.5 * 3_600_000);
  await shows(card("Rejected"), "3 hours ago");
  await lacks(card("Rejected"), "longer than");
  await press("Resume");
  await shows(card("Rejected"), "longer than 256 characters");
});

test("a hung, absent or failing server gives one banner, which goes with its cause", async () => {
  const { server, page, main, card, find, go, allowFailed } = await open();
  allowFailed(/50[23]/);
  await server.send(view("ann"));
  await page.clock.install();
  await page.reload();
  await go("Live events");
  await shows(card("Stored"), /Live[\s\S]*ann/);
  const bannersBecome = (...texts: string[]) =>
    expect
      .poll(async () => {
        await page.clock.runFor(1000);
        return main.getByRole("alert").locator("span").allInnerTexts();
      })
      .toEqual(texts);

  server.child.kill("SIGSTOP");
  await bannersBecome("The server cannot be reached.");
  await shows(card("Stored"), "Not updating");
  server.child.kill("SIGCONT");
  await bannersBecome();

  await go("Identity health");
  await shows(card("Crowds"), "No crowds");
  await page.route("**/api/**", (route) => route.fulfill({ status: 502, body: "<h1>Bad Gateway</h1>" }));
  await main.getByRole("button", { name: "Count again" }).click();
  await bannersBecome("The server cannot be reached.");
  await page.unrouteAll();
  await bannersBecome();

  // None of a profile's reads polls.
  await page.route(/\/(explain|events)/, (route) =>
    route.fulfill({ status: 503, json: { detail: "The store is away." } }),
  );
  await find("ann");
  await bannersBecome("The store is away.");
  await page.unrouteAll();
  await bannersBecome();
  await shows(card("Timeline"), "1 event");
});

test("a stale link signs nobody out, and the search box forgets the last search", async () => {
  const server = await startServer();
  const { page, main, go, find, allowFailed } = await openConsole(server.url);
  allowFailed(/401/);
  await page.getByLabel("Secret key").fill(SECRET_KEY);
  await page.getByLabel("Stay signed in").check();
  await page.keyboard.press("Enter");
  await shows(main, "Send your first event");

  const other = await page.context().newPage();
  await other.goto(`${server.url}/#key=stale`);
  await shows(other.getByRole("main"), /The link did not sign you in[\s\S]*Send your first event/);
  await other.close();
  await page.reload();

  const box = main.getByLabel("Identifier");
  await find("first");
  await box.fill("second");
  await find("third");
  await expect.poll(() => box.inputValue()).toBe("third");
  await go("Profiles");
  await expect.poll(() => box.inputValue()).toBe("");
});

test("a new audience is there at once, and is not called empty while it builds", async () => {
  const { server, page, main, card, inspect } = await open({ audiences: { old: "true" } });
  await server.send(view("ann"));
  await shows(card("Audiences"), /old\s+1$/);
  // A list this small is built too quickly to be seen.
  const building = {
    audiences: [
      { name: "old", size: 1 },
      { name: "new", size: 0 },
    ],
    isBuilding: true,
  };
  // A read of the configuration is under way during the reload, and its answer comes only once the audience is open.
  const steps = new EventEmitter();
  const [read, opened] = [once(steps, "read"), once(steps, "opened")];
  await page.route(
    "**/api/config",
    async (route) => {
      const response = await route.fetch();
      steps.emit("read");
      await opened;
      await route.fulfill({ response });
    },
    { times: 1 },
  );
  await page.evaluate(() => dispatchEvent(new Event("visibilitychange")));
  await read;
  await reload(server, { audiences: { old: "true", new: "true" } });
  await page.route("**/api/audiences", (route) => route.fulfill({ json: building }));
  await page.evaluate(() => {
    new MutationObserver(
      () => /no such audience/.test(document.body.textContent) && console.error("It was called missing."),
    ).observe(document.body, { subtree: true, childList: true });
  });
  await card("Audiences")
    .getByRole("link", { name: /new\s+Building/ })
    .click();
  await main.getByRole("heading", { name: "Audiences", level: 1 }).waitFor();
  steps.emit("opened");
  await shows(main, /^new[\s\S]*are not final/);
  await inspect("audience-building");
  await page.unrouteAll();
  await shows(card("All audiences"), /new\s+1$/);
  await lacks(main, "are not final");
});

test("a past view has its own header, a date can be typed on the 31st, and a large graph stays readable", async () => {
  const { server, page, main, card, find, inspect } = await open();
  await server.send(
    view({ userId: "ann", timestamp: "2025-11-01T09:00:00Z" }),
    ...times(79).map((index) =>
      view({ userId: "ann", anonymousId: `cookie-${index}`, timestamp: "2025-12-20T09:00:00Z" }),
    ),
  );
  await page.clock.setSystemTime("2025-12-31T12:00:00Z");
  await find("ann");
  await shows(main, "80 events since");
  const scale = await card("Identity")
    .getByRole("img", { name: "80 identifiers" })
    .evaluate((svg: SVGSVGElement) => svg.getScreenCTM().a);
  expect(12 * scale).toBeGreaterThan(10.5);

  await page.getByLabel("As of").focus();
  await page.keyboard.type("11302025");
  expect(await page.getByLabel("As of").inputValue()).toContain("2025-11-30T");
  await shows(main, "1 event by then, the last on Nov 1, 2025");
  await lacks(main, "80 events since");
  await inspect("past");
});
