import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { consoleOpener, lacks, shows } from "./console-page.ts";

const openConsole = consoleOpener();

async function openDemo() {
  const server = await startServer({ command: ["demo"] });
  const [link] = /http\S+#key=\S+/.exec(server.output.stdout);
  return { server, ...(await openConsole(link)) };
}

test("the demo's link is signed in, and in its shop two strangers become one member, who gets the coupon", async () => {
  const { page, main, card, go, inspect, press } = await openDemo();
  await shows(card("Audiences"), /gold\s+\d+/);
  expect(page.url()).not.toContain(SECRET_KEY);

  await go("Demo shop");
  const [laptop, phone] = ["laptop", "phone"].map((name) =>
    page.frameLocator(`iframe[title="The shop on the ${name}"]`),
  );
  const click = (device, name: string) => device.getByRole("button", { name }).click();
  await click(laptop, "sencha");
  await click(laptop, "kyusu");
  await click(phone, "matcha");
  await shows(laptop.locator(".recent"), /^Recently viewed\s+kyusu, sencha$/);
  await shows(phone.locator(".recent"), /^Recently viewed\s+matcha$/);
  await shows(phone.locator(".trend"), /^The matcha was viewed (once|\d+ times) in the last hour\.$/);
  await shows(card("A stranger on the laptop"), "3 events");
  await shows(card("A stranger on the phone"), "2 events");

  await click(laptop, "Log in");
  await shows(card("Ada on the laptop"), "Not a member");
  await click(laptop, "Cart");
  await shows(laptop.getByRole("status"), "No offer");
  await inspect("shop-apart");

  await click(phone, "Log in");
  await shows(card("One person, on both devices"), /8 events[\s\S]*curious_member\s+Member/);
  await click(phone, "Cart");
  await shows(phone.getByRole("status"), "10% off");
  await click(phone, "Cart");
  await shows(phone.getByRole("status"), /^10% off, for you\s+Your coupon still stands/);
  await expect.poll(() => main.getByRole("img", { name: "Done" }).count(), { timeout: 30_000 }).toBe(4);
  await inspect("shop");
  await page.setViewportSize({ width: 768, height: 860 });
  for (const device of [laptop, phone])
    expect(
      await device
        .getByRole("status")
        .evaluate((status) => status.getBoundingClientRect().bottom <= innerHeight + 1),
    ).toBe(true);

  await go("Actions");
  await card("Latest firings").getByRole("link", { name: "ada-" }).click();
  await shows(card("Timeline"), /9 events.* on 2 devices/);
  await go("Demo shop");
  await page.reload();
  for (const device of [laptop, phone]) await device.getByRole("button", { name: "Ada" }).waitFor();
  await shows(phone.getByRole("status"), "10% off");
  await shows(phone.locator(".recent"), /before you logged in\s+matcha$/);
  await expect.poll(() => main.getByRole("img", { name: "Done" }).count(), { timeout: 30_000 }).toBe(4);
  await press("Start again");
  await shows(card("A stranger on the phone"), "1 event");

  // Three products on the phone are neither two on the laptop nor a third after them.
  for (const sku of ["sencha", "matcha", "kyusu"]) await click(phone, sku);
  for (const device of [laptop, phone]) await click(device, "Log in");
  await shows(card("One person, on both devices"), "7 events");
  await page.waitForResponse(/\/events\?limit=1000/);
  expect(await main.locator(".steps .done").allInnerTexts()).toEqual(["Log in on both"]);

  await go("Overview");
  await card("Events a second").locator(".recharts-area-curve").first().waitFor();
  await card("Backlog").locator(".recharts-area").waitFor({ state: "attached" });
  await inspect("overview");
});

test("the shop counts everyone's views of a product, which has its own page", async () => {
  const { server, page, card, go, find, inspect } = await openDemo();
  const view = { type: "track", event: "Product Viewed", properties: { sku: "yokan" } };
  await server.send(
    ...Array.from({ length: 500 }, (_, index) => ({ ...view, anonymousId: `other-${index}` })),
  );
  await go("Demo shop");
  const phone = page.frameLocator('iframe[title="The shop on the phone"]');
  await phone.getByRole("button", { name: "yokan" }).click();
  await shows(phone.locator(".trend"), /yokan was viewed 5\d\d times/);
  await find("yokan");
  await shows(card("Audiences"), /trending\s+Member/);
  await inspect("demo-product");
});

test("the demo's campaign has results, and its sync has a refused record", async () => {
  const { page, card, go, press, inspect } = await openDemo();
  await go("Actions");
  await shows(card("Syncs"), /buyers_to_ads\s+recent_buyer\s+Some refused\s+[1-9]/);
  await inspect("demo-actions");
  await card("Syncs").getByRole("link", { name: "buyers_to_ads" }).click();
  await shows(card("Refused records"), /email: "[0-9a-f]{64}"[\s\S]*shopper-13[\s\S]*422/);
  await inspect("demo-sync");

  await page.goBack();
  await card("Configured").getByRole("link", { name: "win_back" }).click();
  await shows(
    card("Funnel"),
    /By the policy's condition\s+[1-9][\s\S]*Held out\s+[1-9][\s\S]*Delivered\s+[1-9]/,
  );
  await expect
    .poll(() => press("Count again").then(() => card("Funnel").innerText()), {
      timeout: 30_000,
      interval: 500,
    })
    .toMatch(/Converted\s+[1-9]/);
  await shows(card("Lift"), "95% interval");
  await inspect("demo-action");
});

test("the live tail follows, filters and pauses, and rejected events give their cause and input", async () => {
  const { server, page, card, go, press, inspect } = await openDemo();
  const send = (event: string) =>
    server.send({ type: "track", event, userId: "regular", properties: { colour: "Teal" } });
  await go("Live events");
  await shows(card("Stored"), "Product Viewed");
  await inspect("events");

  await page.getByLabel("Filter").fill("teal");
  await send("First");
  await shows(card("Stored"), "First");
  await lacks(card("Stored"), "Product Viewed");
  await press("Pause");
  await page.waitForTimeout(1200);
  await send("Second");
  await page.waitForTimeout(2500);
  expect(await card("Stored").innerText()).not.toContain("Second");
  await press("Resume");
  await shows(card("Stored"), /Second[\s\S]*First/);

  await page.reload();
  await card("Stored").getByText("Second").click();
  await shows(card("Stored"), /Paused[\s\S]*"colour": "Teal"/);
  await page.getByRole("link", { name: "Open the profile" }).click();
  await shows(page.getByRole("heading", { level: 1 }), "regular");

  await go("Live events");
  await go("Rejected");
  await card("Rejected").getByText("The timestamp is not a time").click();
  await shows(card("Rejected"), '"timestamp":"yesterday"');
  await inspect("rejected");
});

test("an audience shows its size, members and changes, and exports them; identity health finds the kiosk", async () => {
  const { server, page, main, card, go, press, inspect } = await openDemo();
  await server.send({ type: "identify", userId: "regular", anonymousId: "phone-1" });
  await go("Audiences");
  await card("All audiences").getByRole("link", { name: "hesitant_regular" }).click();
  await shows(card("Members"), "regular");
  await shows(card("Recent entries and exits"), /regular\s+entered/);
  await card("Size over time").locator(".recharts-area-curve").waitFor({ state: "attached" });
  await inspect("audiences");

  const [download] = await Promise.all([page.waitForEvent("download"), press("Export as JSON Lines")]);
  expect(download.suggestedFilename()).toBe("hesitant_regular.jsonl");
  const profile = await server.profile("user_id:regular");
  // This figure is the product's, so the demo's other shoppers move it at any moment.
  profile.attributes.product_views_1h = expect.any(Number);
  const lines = readFileSync(await download.path(), "utf8").split("\n");
  expect(lines.map((line) => line && JSON.parse(line))).toEqual([profile, ""]);

  await go("Identity health");
  await shows(card("Crowds"), /kiosk-1\s+12 × user_id\s+10/);
  await shows(card("Ignored values"), /user_id\s+1/);
  await shows(main, /Events tied to an account\s+\d+(\.\d)?%/);
  await shows(main, /Counted \w+ \d+, \d{4}/);
  expect(await card("Crowds").getByRole("link").count()).toBe(0);
  const ignored = card("Ignored values").locator(".card-body");
  expect(await ignored.evaluate((element) => getComputedStyle(element).paddingLeft)).toBe("14px");
  await inspect("identity");

  await go("Actions");
  await card("Configured").waitFor();
  await server.send({ type: "page", userId: "one-more", anonymousId: "kiosk-1" });
  await go("Identity health");
  await shows(card("Crowds"), /kiosk-1\s+13 × user_id/);
});

test("the playground completes, marks a mistake, shows results, and changes nothing", async () => {
  const { server, page, card, go, press, inspect } = await openDemo();
  const before = await server.json("/config");
  await go("Playground");
  await shows(card("On a sample"), /hesitant_regular\s+0\s+0/);

  await page.getByRole("textbox", { name: "Attributes and audiences" }).click();
  await page.keyboard.press("Control+End");
  await page.keyboard.insertText("  returning: ");
  await page.keyboard.type("sessions_l");
  await page.getByRole("option", { name: "sessions_last_week" }).click();
  await page.keyboard.insertText(' >= "many"');
  await shows(card("Draft").getByRole("alert"), /Line \d+: audiences.returning/);
  await shows(card("Draft").locator(".cm-lintRange-error").first(), "returning");
  await inspect("playground-mistake");

  for (const _ of '"many"') await page.keyboard.press("Backspace");
  await page.keyboard.insertText("6");
  await shows(card("On a sample"), /returning\s+new\s+\d/);
  await page.getByRole("searchbox", { name: "Profile" }).fill("regular");
  await shows(card("On one profile"), /regular[\s\S]*returning\s+Member\s+sessions_last_week >= 6\s+6/);
  await inspect("playground");

  await press("Copy the YAML");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(
    `${before.definitions}  returning: sessions_last_week >= 6`,
  );
  expect(await server.json("/config")).toEqual(before);
});
