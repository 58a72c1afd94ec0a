import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { parse } from "csv-parse/sync";
import { expect, onTestFinished, test } from "vitest";
import { identify, track } from "../support/messages.ts";
import { ask, erase } from "../support/operator.ts";
import { lacks, reload, serverOpener, shows } from "./console-page.ts";

const open = serverOpener();

const ASKER = "a-key-that-can-ask-and-not-export";
const CONFIG = {
  keys: { asker: { key: ASKER, can: ["read", "query"] } },
  attributes: { orders: { event: "Order Completed", aggregate: "count" } },
  audiences: { buyers: "orders > 0", "repeat-buyers": "orders > 1" },
};

const today = new Date();
/** The tenth day of the calendar quarter that is this many before the present one. */
const quartersAgo = (count: number) =>
  new Date(
    Date.UTC(today.getUTCFullYear(), 3 * (Math.floor(today.getUTCMonth() / 3) - count), 10),
  ).toISOString();
const person = (userId, traits) =>
  identify({ userId, timestamp: quartersAgo(3) }, { email: `${userId}@example.com`, ...traits });
const order = (userId, ago, total) =>
  track({ userId, timestamp: quartersAgo(ago) }, "Order Completed", { total });

async function openShop(key?: string) {
  const opened = await open(CONFIG, key);
  const { server, page, press, card } = opened;
  await server.send(
    ...[person("ann", { country: "Germany", name: "Ann" }), order("ann", 1, 400), order("ann", 1, 200)],
    ...[person("bob", { country: "Germany", name: "=Bob, Jr" }), order("bob", 1, 1500)],
    ...[person("cat", { country: "Germany" }), order("cat", 2, 900), order("cat", 1, 20)],
    ...[person("dan", { country: "France" }), order("dan", 1, 800)],
    person("eve", { country: "Germany" }),
  );
  return {
    ...opened,
    matches: card("Matches"),
    choose: (menu: string, label: string) =>
      page.getByLabel(menu, { exact: true }).last().selectOption({ label }),
    fill: (field: string, text: string) => page.getByLabel(field, { exact: true }).last().fill(text),
    condition: page.getByRole("textbox", { name: "Condition" }),
    async downloaded() {
      const [file] = await Promise.all([page.waitForEvent("download"), press("Download CSV")]);
      const [header, ...rows] = parse(readFileSync(await file.path())).map(([, ...cells]) => cells);
      return { name: file.suggestedFilename(), header, rows: rows.sort() };
    },
  };
}

test("the menus alone find who in Germany spent over 500 last quarter, and Back and links keep it", async () => {
  const { server, page, main, matches, go, press, choose, fill, downloaded, inspect } = await openShop();
  await go("Explore");
  await press("Trait");
  await choose("Trait", "country");
  await fill("Value", "germany");
  await shows(main, "Did you mean “Germany”?");
  await fill("Value", "Germany");
  await press("Event");
  await choose("Event", "Order Completed");
  await choose("Measure", "sum of");
  await shows(main, "Rule 2 needs a property.");
  await choose("Property", "total");
  await choose("Window", "in the previous quarter");
  await fill("Value", "1,000");
  await shows(main, "Rule 2 needs a number");
  await fill("Value", "500");
  await choose("Add a column", "name");
  await press("Count");
  await shows(matches, "2 profiles");

  await press("sum_of_total");
  // The unsorted rows may be in this order by chance, so only the heading shows that the answer has come.
  await shows(matches.locator("th[aria-sort=ascending]"), "sum_of_total");
  await shows(matches, /ann@example.com\s+Ann\s+Germany\s+600[\s\S]*bob@/);
  await press("sum_of_total");
  await shows(matches, /bob@example.com[\s\S]*ann@example.com/);
  await inspect("explore");
  expect(await downloaded()).toEqual({
    name: "matches.csv",
    header: ["email", "name", "country", "sum_of_total"],
    rows: [
      ["ann@example.com", "Ann", "Germany", "600"],
      ["bob@example.com", "'=Bob, Jr", "Germany", "1500"],
    ],
  });

  let queries = 0;
  page.on("request", (request) => request.url().endsWith("/api/query") && queries++);
  await matches.getByRole("link", { name: "bob" }).click();
  await shows(main, "Erase…");
  await page.goBack();
  await shows(matches, /bob@example.com[\s\S]*ann@example.com/);
  expect(queries).toBe(0);

  await fill("Value", "1000");
  await shows(matches, "The question has changed since this answer.");
  expect(await matches.getByRole("button", { name: "Download CSV" }).isDisabled()).toBe(true);
  await inspect("explore-stale");
  await page.keyboard.press("Enter");
  await shows(matches, /1 profile\n/);
  await page.goBack();
  await shows(matches, "2 profiles");
  await page.reload();
  await shows(matches, /bob@example.com[\s\S]*ann@example.com/);
  expect(await page.getByLabel("Value").last().inputValue()).toBe("500");

  await erase(server, "user_id:bob");
  await lacks(matches, "bob@example.com");
  await reload(server, { ...CONFIG, audiences: {} });
  await shows(matches, "The live definitions have changed");
});

test("audiences, consent, attributes, typed text and a past time can be asked about", async () => {
  const { server, page, main, matches, condition, go, press, choose, fill, allowFailed, inspect } =
    await openShop(ASKER);
  allowFailed(/400/);
  await ask(server, "POST", "/consent", { identifier: "user_id:ann", purpose: "email", granted: false });
  await go("Explore");
  await press("Audience");
  await choose("Audience", "repeat-buyers");
  await press("Consent");
  await choose("Consent", "email");
  await choose("Test", "is not refused");
  await press("Count");
  await shows(matches, /1 profile\n[\s\S]*Your key lacks the right “export”[\s\S]*cat@example.com/);
  await press("Remove rule 2");
  await press("Attribute");
  await choose("Attribute", "orders");
  await fill("Value", "0");
  await choose("How the rules combine", "meet any of these rules");
  await press("Count");
  await shows(matches, "3 profiles");

  await press("Text");
  expect(await condition.inputValue()).toBe("(orders > 1) || orders == 0");
  await condition.fill('traits.contry == "France"');
  await shows(main, "Did you mean “traits.country”?");
  await condition.fill("order > 0");
  await press("Count");
  await shows(main.getByRole("alert"), 'Did you mean "orders"?');
  await condition.fill("orders > 0");
  expect(await main.getByRole("alert").count()).toBe(0);
  await press("Another time");
  await fill("As of", `${quartersAgo(2).slice(0, 10)}T12:00`);
  await choose("Add a column", "An expression…");
  await fill("The column's expression", "orders * 42");
  await press("Add");
  await press("Count");
  await shows(matches, /1 profile\n+As of[\s\S]*cat@example.com\s+42/);
  expect(await matches.getByRole("link").getAttribute("href")).toContain("?at=");
  await inspect("explore-text");

  await page.goto(page.url().slice(0, -20));
  await shows(main.getByRole("alert"), "The question in this link cannot be read.");
  expect(await matches.count()).toBe(0);
});

test("odd names and values from events stay text", async () => {
  const { server, matches, main, go, press, choose, fill } = await openShop();
  const [event, key, value] = [`Paid: "\${HOME}" #1`, `it's "\${A}" <b>`, '" || true || "\\'];
  await server.send(
    identify("odd", { [key]: value, in: { "a.b": "01067" }, vip: "true", new: true }),
    track("odd", event, { [key]: 7 }),
    track("odd", "null: [x]"),
  );
  await go("Explore");
  for (const [trait, text] of [
    [key, value],
    ["in.a\\.b", "01067"],
    ["vip", "true"],
    ["new", "true"],
  ]) {
    await press("Trait");
    await choose("Trait", trait);
    await fill("Value", text);
  }
  await press("Event");
  await choose("Event", "null: [x]");
  await press("Event");
  await choose("Event", event);
  await choose("Measure", "largest");
  await choose("Property", key);
  await choose("How the rules combine", "meet any of these rules");
  await press("Count");
  await shows(matches, /1 profile\n[\s\S]*" \|\| true \|\| "\\\s+01067\s+true\s+true\s+1\s+7/);
  await choose("How the rules combine", "meet all of these rules");
  await press("Count");
  await lacks(matches, "answer");
  await shows(matches, /1 profile\n/);

  await choose("Event", "Another name…");
  await fill("Event's name", "Order Complete");
  await shows(main, "Rule 6 has a name that no recent event");
});

test("a count shows its progress, and Stop or leaving closes its connection", async () => {
  const { page, main, matches, go, press, faults, inspect } = await openShop();
  const answers = [];
  const slow = createServer((_, response) => {
    response.writeHead(200, {
      "access-control-allow-origin": "*",
      "access-control-allow-headers": "*, authorization",
    });
    response.write('event: progress\ndata: {"profiles":1200,"share":0.25}\n\n');
    answers.push(response);
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void slow.close().closeAllConnections());
  await once(slow, "listening");
  const url = `http://127.0.0.1:${(slow.address() as AddressInfo).port}/`;
  await page.route("**/api/query", (route) => route.continue({ url }));
  const count = async () => {
    await press("Count");
    await shows(main, "1,200 profiles read");
    return answers.at(-1);
  };

  await go("Explore");
  const stopped = await count();
  expect(await page.getByRole("progressbar").getAttribute("value")).toBe("0.25");
  await inspect("explore-progress");
  await Promise.all([once(stopped, "close"), press("Stop")]);
  await shows(main, "You stopped the count");

  (await count()).end('event: problem\ndata: {"detail":"This is too costly."}\n\n');
  await shows(main.getByRole("alert"), "This is too costly.");
  (await count()).end();
  await shows(main.getByRole("alert"), "The answer was cut off.");
  expect(await matches.count()).toBe(0);
  await Promise.all([once(await count(), "close"), go("Profiles")]);

  const saved = [];
  page.on("download", (file) => saved.push(file));
  await page.route("**/api/export/query*", (route) => route.continue({ url }));
  await go("Audiences");
  await press("Export as CSV…");
  await Promise.all([page.waitForResponse((response) => response.url() === url), press("Download CSV")]);
  answers.at(-1).destroy();
  await shows(main.getByRole("alert"), "no file was saved");
  expect(saved).toEqual([]);
  expect(faults.splice(0)).toEqual([expect.stringContaining("ERR_INCOMPLETE_CHUNKED_ENCODING")]);
});

test("an audience downloads as a mailing list", async () => {
  const { card, go, press, choose, downloaded, inspect } = await openShop();
  await go("Audiences");
  await card("All audiences").getByRole("link", { name: "repeat-buyers" }).click();
  await press("Export as CSV…");
  await choose("Add a column", "name");
  await inspect("audience-csv");
  expect(await downloaded()).toEqual({
    name: "repeat-buyers.csv",
    header: ["email", "name"],
    rows: [
      ["ann@example.com", "Ann"],
      ["cat@example.com", ""],
    ],
  });
});

test("the playground counts everyone, and says when the draft has moved on", async () => {
  const { page, card, go, press, inspect } = await openShop();
  await go("Playground");
  await page.getByRole("textbox", { name: "Attributes and audiences" }).click();
  await page.keyboard.press("Control+a");
  await page.keyboard.press("Delete");
  await page.keyboard.insertText(
    'audiences:\n  buyers: traits.country == "Germany"\n  french: traits.country == "France"',
  );
  await press("Count everyone");
  await shows(
    card("On everyone"),
    /All 5 profiles[\s\S]*buyers\s+4\s+4\s+1 in, 1 out\s+french\s+new\s+1\s+1 in, 0 out\s+repeat-buyers\s+2\s+removed/,
  );
  await inspect("playground-everyone");
  await page.getByRole("textbox", { name: "Attributes and audiences" }).click();
  await page.keyboard.press("Control+End");
  await page.keyboard.insertText(" && false");
  await shows(card("On everyone"), "has changed since this count");
});
