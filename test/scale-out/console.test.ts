import { expect, test } from "vitest";
import { track } from "../support/messages.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { newSharedStore } from "../support/test-store.ts";
import { consoleOpener, shows } from "../system/console-page.ts";

const openConsole = consoleOpener();

test("on Cassandra with split roles, the console follows events, merges, unlinks and erases", async () => {
  const config = {
    store: newSharedStore("cassandra"),
    attributes: { orders: { event: "Order", aggregate: "count" } },
    audiences: { buyers: "orders > 0" },
  };
  const as = (role: string) => startServer({ config, command: ["serve", "--role", role] });
  const [collector, api] = await Promise.all(["collector", "api", "worker"].map(as));
  const { main, dialog, card, find, go, press } = await openConsole(`${api.url}/#key=${SECRET_KEY}`);
  await shows(main, "https://YOUR-COLLECTOR");

  await go("Live events");
  await collector.send(
    track({ userId: "ann", anonymousId: "phone" }, "Order"),
    track({ anonymousId: "phone" }, "Order"),
    track("ann-old", "Order"),
  );
  await expect.poll(() => card("Stored").locator("summary").count()).toBe(3);
  await go("Rejected");
  await shows(card("Refused requests"), "This server is no collector");
  await go("Overview");
  await shows(main, "This server is no collector");
  await shows(card("Audiences"), /buyers\s+2$/);

  await find("ann");
  await press("Merge…");
  await dialog.getByRole("textbox").fill("ann-old");
  await press("Merge");
  await shows(card("Attributes"), /orders\s+3/);
  await card("Identity").getByRole("listitem").filter({ hasText: "phone" }).getByRole("button").click();
  await press("Unlink");
  await shows(card("Attributes"), /orders\s+2/);

  await press("Erase…");
  await shows(dialog, "removes 2 events");
  await press("Erase for good");
  await shows(main, "The profile has been erased.");
  expect(await api.profile("user_id:ann-old")).toBeUndefined();
  await go("Overview");
  await shows(card("Audiences"), /buyers\s+1$/);
  expect((await api.profile("anonymous_id:phone")).eventCount).toBe(1);
});
