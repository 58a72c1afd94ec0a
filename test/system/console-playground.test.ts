import { expect, test } from "vitest";
import { parse } from "yaml";
import { identify, track } from "../support/messages.ts";
import { lacks, reload, serverOpener, shows } from "./console-page.ts";

const open = serverOpener();

const LONG_NAME = "people_who_ordered_twice_in_the_spring_campaign_and_have_not_opened_the_newsletter_since";
const attributes = { orders: { event: "Order Completed", aggregate: "count" } };
const audiences = { buyers: "orders > 0" };

async function openPlayground() {
  const opened = await open({ attributes, audiences });
  const { server, page, go, card } = opened;
  await server.send(identify("ann", { source: "ad", newsletter: true }), track("ann", "Order Completed"));
  await go("Playground");
  await shows(card("On a sample"), /buyers\s+1\s+1/);
  const editor = page.getByRole("textbox", { name: "Attributes and audiences" });
  await editor.click();
  await page.keyboard.press("Control+End");
  return { ...opened, editor };
}

test("Enter takes only a completion that was chosen, and a misspelt name gets a hint", async () => {
  const { page, card, editor, inspect } = await openPlayground();
  const offered = (name: string) =>
    page.getByRole("option", { name }).first().click({ trial: true, delay: 100 });
  await page.keyboard.insertText("  readers: traits.newsletter == ");
  await page.keyboard.type("true");
  await offered("traits.source");
  await page.keyboard.press("Enter");
  await page.keyboard.type("again: orde");
  await offered("orders");
  // The editor ignores keys in the first moments after its list opens.
  await expect
    .poll(
      async () => {
        await page.keyboard.press("ArrowDown");
        return page.getByRole("option", { selected: true }).allInnerTexts();
      },
      { interval: 150 },
    )
    .toEqual(["orders"]);
  await page.keyboard.press("Enter");
  await shows(editor, /newsletter == true\n\s*again: orders$/);

  await page.keyboard.press("Control+a");
  await page.keyboard.press("Delete");
  await page.keyboard.insertText(`attributes:
  orders: { event: Order Complete, aggregate: count }
audiences:
  buyers: orders > 0
  ${LONG_NAME}: traits.newsleter == true`);
  await shows(card("Draft"), "“Order Complete”. Did you mean “Order Completed”?");
  await shows(card("Draft"), "“traits.newsleter”. Did you mean “traits.newsletter”?");
  await shows(card("On a sample"), LONG_NAME);
  await inspect("playground-hints");
});

test("a draft shows what it would delete and break, can keep it, and survives a reset", async () => {
  const { server, page, card, editor, press, inspect } = await openPlayground();
  await page.keyboard.insertText("  regulars: orders > 5");
  await reload(server, {
    attributes,
    audiences: { ...audiences, lapsed: "orders == 0" },
    actions: { win_back: { on: { event: "page" }, audience: "lapsed" } },
  });
  const difference = card("Difference from what is live");
  await shows(
    difference,
    /removed\s+audience\s+lapsed\s+Actions that would break: win_back[\s\S]*added\s+audience\s+regulars[\s\S]*backstitch reload/,
  );
  await shows(card("Draft"), "would delete lapsed");
  await inspect("playground-difference");

  await press("Keep the live one");
  await lacks(difference, "removed");
  await press("Reset");
  await shows(difference, "the same as what is live");
  await lacks(editor, "regulars");
  await page.reload();
  await press("Undo the reset");
  await press("Copy the YAML");
  expect(parse(await page.evaluate(() => navigator.clipboard.readText()))).toEqual({
    attributes,
    audiences: { ...audiences, regulars: "orders > 5", lapsed: "orders == 0" },
  });
});
