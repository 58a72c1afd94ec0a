import { expect, test } from "vitest";
import { identify, page as view } from "../support/messages.ts";
import { serverOpener, shows } from "./console-page.ts";

const open = serverOpener();

const MARIA = "the-key-that-maria-uses";
const seen = (anonymousId: string, userId?: string) => view({ anonymousId, userId });

test("erase, merge and unlink stop if the people have changed since they were shown", async () => {
  const { server, main, dialog, card, find, press, allowFailed } = await open();
  allowFailed(/409/);
  const stops = async (verb: string, newFact: string) => {
    await press(verb);
    await shows(
      dialog.getByRole("alert"),
      /identifiers have changed .* (nobody was erased|nothing was done)/,
    );
    await shows(dialog, newFact);
  };
  await server.send(seen("laptop", "alice"), seen("desk", "bob"), seen("visitor"));
  await find("visitor");
  await shows(card("Timeline"), "1 event");

  await server.send(seen("visitor", "alice"));
  await press("Erase…");
  await shows(dialog, /alice[\s\S]*removes 3 events/);
  await server.send(seen("phone", "alice"));
  await stops("Erase for good", "phone");
  await press("Cancel");

  await press("Merge…");
  await dialog.getByRole("textbox").fill("bob");
  await shows(dialog, /one profile[\s\S]*5 events/);
  await server.send(seen("attic", "bob"));
  await stops("Merge", "attic");
  await dialog.getByRole("textbox").fill("alice");
  await shows(dialog, "already this profile's");
  expect(await dialog.getByRole("alert").count()).toBe(0);
  await press("Cancel");

  await card("Identity").getByRole("listitem").filter({ hasText: "visitor" }).getByRole("button").click();
  await shows(dialog, "There will be 2 profiles");
  await server.send(seen("tablet", "alice"));
  await stops("Unlink", "tablet");
  await press("Cancel");
  expect((await server.json("/audit")).audit).toEqual([]);

  await press("Erase…");
  await shows(dialog, "removes 5 events");
  await server.send(seen("watch", "alice"));
  await stops("Erase for good", "removes 6 events");
  await server.send(seen("watch", "alice"));
  await press("Erase for good");
  await shows(main, "The profile has been erased.");
  expect(await server.profile("user_id:alice")).toBeUndefined();
});

test("a merge offers the accounts that share an email, cannot be cancelled once sent, and can be undone", async () => {
  const keys = { maria: { key: MARIA, can: ["read", "correct"] } };
  const { server, page, main, dialog, card, find, go, press, inspect } = await open({ keys }, MARIA);
  const onPhone = { context: { device: { id: "handset" } } };
  await server.send(
    ...["bob", "cy"].map((user) => identify(user, { email: "home@example.com" })),
    { ...seen("app", "ann"), ...onPhone },
    { ...seen("app"), ...onPhone },
    ...["a", "b", "c"].map((cookie) => seen(cookie, "ann")),
  );
  await find("ann");
  await press("Merge…");
  await dialog.getByRole("textbox").fill("home@example.com");
  await dialog.getByRole("radio", { name: /user_id cy/ }).check();
  await shows(dialog, /one profile[\s\S]*6 events/);
  await inspect("merge-candidates");

  const sent = new Promise<() => void>((resolve) =>
    page.route("**/api/merges", (route) => resolve(() => route.continue()), { times: 1 }),
  );
  await press("Merge");
  const arrive = await sent;
  await shows(dialog, "This can no longer be cancelled");
  for (const _ of [1, 2, 3]) await page.keyboard.press("Escape");
  await expect.poll(() => dialog.isVisible()).toBe(true);
  expect(await dialog.getByRole("button", { disabled: false }).count()).toBe(0);
  arrive();
  await shows(
    main.getByRole("status").first(),
    /The merge of\s+user_id\s+ann\s+and\s+user_id\s+cy\s+is done/,
  );
  await card("Identity").getByRole("button", { name: "Undo…" }).waitFor();
  await inspect("merged");
  await press("Undo…");
  await press("Undo");
  await shows(main, "is undone");
  expect((await server.profile("user_id:cy")).eventCount).toBe(1);

  await card("Identity")
    .getByRole("button", { name: /Show all/ })
    .click();
  await card("Identity")
    .getByRole("listitem")
    .filter({ hasText: /ann.*handset/ })
    .getByRole("button")
    .click();
  await shows(dialog, "This separates nothing");
  await press("Unlink anyway");
  await shows(card("Identity"), "Other links still keep the two in one profile");

  await go("Identity health");
  await shows(card("Merges, unlinks and erasures"), /undo merge[\s\S]*cy\s+maria/);
  await inspect("corrections");
});

test("an erasure counts and names what is shared, and a lost answer is not called a failure", async () => {
  const { server, page, main, dialog, find, press, inspect, allowFailed } = await open();
  allowFailed(/404|ERR_FAILED/);
  await server.send(
    ...["a", "b", "c", "d", "e", "tablet"].map((cookie) => seen(cookie, "ann")),
    ...[seen("tablet", "bob"), seen("tablet"), seen("tablet")],
  );
  await find("ann");
  await press("Erase…");
  await shows(dialog, /removes 8 events[\s\S]*1 shared identifier[\s\S]*tablet/);
  await inspect("erase");

  const erasure = /\/api\/profiles\/[^/]+\?version=/;
  await page.route(erasure, (route) => route.abort(), { times: 1 });
  await press("Erase for good");
  await shows(dialog.getByRole("alert"), "It is not known whether this was done");
  expect(await server.profile("user_id:ann")).toBeDefined();

  await page.route(erasure, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press("Erase for good");
  await shows(main, "The profile has been erased.");
  expect(await server.profile("user_id:ann")).toBeUndefined();
});
