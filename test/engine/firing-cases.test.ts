import { describe, expect, test } from "vitest";
import { firesFor } from "../reference/transitions.ts";
import { rowsOf } from "../support/harness.ts";
import { identify, login, page, track } from "../support/messages.ts";
import { IS_FULL } from "../support/scale.ts";
import { DAY, HOUR, MINUTE } from "../support/stage.ts";
import { IS_EMBEDDED, TEST_STORE } from "../support/test-store.ts";
import { Twin } from "../support/twin.ts";

const ATTRIBUTES = {
  spend: { event: "Order Completed", aggregate: "sum", of: "properties.total" },
  views: { event: "page", aggregate: "count" },
  recent_views: { event: "page", aggregate: "count", window: "1h" },
  visits: { aggregate: "sessions" },
};
const VIP = { vip: "spend >= 1000" };
const ACTIVE = { active: "recent_views > 0" };

const shop = (audiences: object = VIP, more = {}) => ({ attributes: ATTRIBUTES, audiences, ...more });
const order = (sender, total: number) => track(sender, "Order Completed", { total });
const on = (anonymousId: string) => ({ anonymousId });
const aged = (twin: Twin, ageMs: number, message: object) => ({ ...message, timestamp: twin.now - ageMs });

/** Catches up, which holds the engine to the reference, and resolves to what fired. */
async function fired(twin: Twin) {
  const { transitions } = await twin.catchUp();
  return transitions
    .flatMap(({ type, audience, profile, reasons }) => {
      expect(reasons, "A worked case has one answer").toHaveLength(1);
      const line = `${twin.nameOf(profile)} ${type} ${audience} by ${reasons[0]}`;
      return { all: [line], backfill: [`${line}, only with backfill`], none: [] }[firesFor(reasons[0])];
    })
    .sort();
}

/** A twin that has caught up with these events. */
async function after(settings: object, ...messages: object[]) {
  const twin = await Twin.start(settings);
  await twin.send(...messages);
  await twin.catchUp();
  return twin;
}

const PROMOTED = "ann entered vip by event";
const BACKFILLED = "ann entered vip by edits and history, only with backfill";

describe.each([
  ["a new person", []],
  ["a known person", [page("ann")]],
])("one batch for %s", (_, earlier) => {
  test.each([
    [1, 2000],
    [600, 600],
  ])("with an order of %d from two days ago and a live one of %d fires", async (old, live) => {
    const twin = await after(shop(), ...earlier);
    await twin.send(aged(twin, 2 * DAY, order("ann", old)), order("ann", live));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("with an order of 2,000 from two days ago and a live page view fires only with backfill", async () => {
    const twin = await after(shop(), ...earlier);
    await twin.send(aged(twin, 2 * DAY, order("ann", 2000)), page("ann"));
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });

  test.each([2 * DAY, 25 * HOUR])(
    "with a phone's screen view, %d ms old, and an order that logs it in fires",
    async (ageMs) => {
      const twin = await after(shop(), ...earlier);
      await twin.send(
        aged(twin, ageMs, { type: "screen", ...on("phone") }),
        order({ userId: "ann", ...on("phone") }, 2000),
      );
      expect(await fired(twin)).toEqual([PROMOTED]);
    },
  );

  test.each([
    ["a small order", VIP, order("ann", 1)],
    ["a visit that the audience counts", { vip: "spend >= 1000 && visits > 0" }, track("ann", "App Opened")],
    ["a removed product", VIP, track("ann", "Product Removed")],
  ])("with %s from 25 hours ago and a large order fires", async (_, audiences, old) => {
    const twin = await after(shop(audiences), ...earlier);
    await twin.send(aged(twin, 25 * HOUR, old), order("ann", 2000));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("with history that enters and a live refund that exits reports nothing", async () => {
    const twin = await after(shop(), ...earlier);
    await twin.send(aged(twin, 2 * DAY, order("ann", 2000)), order("ann", -1500));
    expect(await twin.catchUp()).toEqual({ transitions: [], changes: [] });
  });
});

test("an event is history once it is over 24 hours old, or if it comes from a file", async () => {
  const twin = await Twin.start(shop());
  // The batch arrives a millisecond from now.
  await twin.send(aged(twin, DAY, order("ann", 2000)), aged(twin, DAY - 1, order("bob", 2000)));
  await twin.sendFile(aged(twin, MINUTE, order("cy", 2000)));
  expect(await fired(twin)).toEqual([
    BACKFILLED,
    "bob entered vip by event",
    BACKFILLED.replace("ann", "cy"),
  ]);
});

test("a live event stays live however long it waits for the background", async () => {
  const twin = await Twin.start(shop());
  await twin.send(order("ann", 2000));
  twin.wait(2 * DAY);
  await twin.restart();
  expect(await fired(twin)).toEqual([PROMOTED]);
});

describe.each(["restart", "reload"])("when a %s lowers the threshold to 900", (how) => {
  const lower = (twin: Twin) => twin[how](shop({ vip: "spend >= 900" }));

  test("someone who has spent 950 fires only with backfill", async () => {
    const twin = await after(shop(), order("ann", 950));
    await lower(twin);
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });

  test("an order that comes before the background reaches its sender fires", async () => {
    const twin = await after(shop(), order("ann", 10));
    await lower(twin);
    await twin.send(order("ann", 2000));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("an order that was waiting at the edit fires", async () => {
    const twin = await after(shop(), order("ann", 10));
    await twin.send(order("ann", 940));
    await lower(twin);
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("a login does not make the edit fire", async () => {
    const twin = await after(shop(), order("ann", 950), page(on("phone")));
    await lower(twin);
    await twin.send(login("ann", "phone"));
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });
});

test("every order that races the sweep after an edit fires", async () => {
  const users = Array.from({ length: IS_EMBEDDED ? 300 : 60 }, (_, number) => `u${number}`);
  const twin = await after(shop(), ...users.map((user) => order(user, 10)));
  await twin.reload(shop({ vip: "spend >= 900" }));
  const buyers = users.filter((_, index) => index % 5 === 0);
  for (const [index, user] of buyers.entries()) {
    await twin.send(order(user, 2000));
    if (index % 10 === 9) await twin.step();
  }
  expect(await fired(twin)).toEqual(buyers.map((user) => `${user} entered vip by event`).sort());
});

test("a new audience fires for a live event, and for nobody who qualified before", async () => {
  const twin = await after(shop(ACTIVE), order("ann", 2000), order("bob", 10));
  await twin.restart(shop({ ...ACTIVE, ...VIP }));
  await twin.send(order("bob", 2000));
  expect(await fired(twin)).toEqual([BACKFILLED, "bob entered vip by event"]);
});

test("an edited audience does not fire for time that passed before the edit", async () => {
  const twin = await after(shop({ ...ACTIVE, edited: "recent_views > 0" }), page("ann"));
  twin.wait(2 * HOUR);
  await twin.restart(shop({ ...ACTIVE, edited: "recent_views >= 1" }));
  expect(await fired(twin)).toEqual([
    "ann exited active by time",
    "ann exited edited by edits and history, only with backfill",
  ]);
});

describe("joins", () => {
  test.each([
    ["in one update", false],
    ["one after the other", true],
  ])("two devices with 600 each that log in %s fire once", async (_, isApart) => {
    const twin = await after(shop(), order(on("phone"), 600), order(on("laptop"), 600));
    await twin.send(login("ann", "phone"));
    if (isApart) expect(await fired(twin)).toEqual([]);
    await twin.send(login("ann", "laptop"));
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  test("a member who logs in does not enter again", async () => {
    const twin = await after(shop(), order(on("phone"), 2000), page("ann"));
    await twin.send(login("ann", "phone"));
    expect(await fired(twin)).toEqual([]);
  });

  test("an operator's merge fires, and its undoing does not", async () => {
    const twin = await after(shop(), order("ann", 600), order("ann2", 600));
    await twin.correct("merge", ["user_id:ann", "user_id:ann2"]);
    expect(await fired(twin)).toEqual([expect.stringMatching(/^ann2? entered vip by live links$/)]);
    await twin.undo("merge", ["user_id:ann", "user_id:ann2"]);
    expect(await fired(twin)).toEqual([]);
  });

  test("a login from two days ago fires only with backfill", async () => {
    const twin = await after(shop(), order(on("phone"), 600), order("ann", 600));
    await twin.send(aged(twin, 2 * DAY, login("ann", "phone")), page("ann"));
    expect(await fired(twin)).toEqual(["ann entered vip by history links, only with backfill"]);
  });

  test("a link that history and a live event of one batch both make is live", async () => {
    const twin = await after(shop(), order(on("phone"), 600), order("ann", 600));
    await twin.send(aged(twin, 2 * DAY, login("ann", "phone")), login("ann", "phone"));
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  test("an operator's merge does not make an imported login fire", async () => {
    const twin = await after(shop(), order(on("phone"), 600), order("ann", 600), page("ann2"));
    await twin.sendFile(login("ann", "phone"));
    await twin.correct("merge", ["user_id:ann", "user_id:ann2"]);
    expect(await fired(twin)).toEqual([expect.stringMatching(/^ann2? entered vip by history links, only/)]);
  });

  test("an unlink that frees a shared laptop fires, though history repeats the remaining link", async () => {
    const logins = [login("ann", "laptop"), login("bob", "laptop")];
    const twin = await after(shop(), order(on("laptop"), 600), order("ann", 600), ...logins);
    await twin.sendFile(login("ann", "laptop"));
    await twin.correct("unlink", ["user_id:bob", "anonymous_id:laptop"]);
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  test("so does one whose link has just been given an earlier time", async () => {
    const twin = await after(shop(), order(on("tv"), 600), order("ann", 600));
    await twin.send(aged(twin, 2 * DAY, login("bob", "tv")));
    await twin.catchUp();
    await twin.restart();
    await twin.send(
      login("bob", "tv"),
      ...["ann", "bob"].map((user) => aged(twin, 3 * DAY, login(user, "tv"))),
    );
    await twin.correct("unlink", ["user_id:bob", "anonymous_id:tv"]);
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  test("a merge fires, though history has just made the laptop shared between its two accounts", async () => {
    const twin = await after(shop(), order("ann", 600), order("bob", 600), login("ann", "laptop"));
    await twin.sendFile(login("bob", "laptop"));
    await twin.correct("merge", ["user_id:ann", "user_id:bob"]);
    expect(await fired(twin)).toEqual(["bob entered vip by live links"]);
  });

  test("the undoing of an unlink fires, though the link is to an account that is not the profile's id", async () => {
    const twin = await after(shop(), order(on("tv"), 600), order("bob", 300), order("cy", 300));
    await twin.correct("merge", ["user_id:bob", "user_id:cy"]);
    await twin.catchUp();
    await twin.send(login("cy", "tv"));
    await twin.catchUp();
    await twin.correct("unlink", ["user_id:cy", "anonymous_id:tv"]);
    await twin.catchUp();
    await twin.restart();
    await twin.undo("unlink", ["user_id:cy", "anonymous_id:tv"]);
    expect(await fired(twin)).toEqual(["bob entered vip by live links"]);
  });

  test("an erasure that frees a shared laptop fires nothing, though a login comes with it", async () => {
    const logins = [login("ann", "laptop"), login("bob", "laptop")];
    const twin = await after(shop(), order("ann", 600), ...logins);
    await twin.erase("user_id:bob");
    await twin.sendFile(aged(twin, 0, order(on("laptop"), 600)));
    await twin.send(login("ann", "phone"));
    expect(await fired(twin)).toEqual([]);
  });

  test("an unlink that frees a shared laptop fires, though a duplicate has just written its link again", async () => {
    const twin = await after(shop(), order("ann", 600), order(on("laptop"), 600), login("ann", "phone"));
    const logins = await twin.send(...["ann", "bob"].map((user) => aged(twin, HOUR, login(user, "laptop"))));
    await twin.catchUp();
    await twin.restart();
    await twin.send(logins[1]);
    await twin.correct("unlink", ["user_id:bob", "anonymous_id:laptop"]);
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  test("an unlink that is made twice and then undone is a join", async () => {
    const pair = ["user_id:ann", "anonymous_id:laptop"];
    const twin = await after(
      shop(),
      order(on("laptop"), 600),
      order({ userId: "ann", ...on("laptop") }, 600),
    );
    await twin.correct("unlink", pair);
    await twin.catchUp();
    await twin.correct("unlink", pair);
    await twin.undo("unlink", pair);
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  describe("with a limit of one cookie", () => {
    const limited = shop(VIP, {
      identity: { types: [{ name: "user_id" }, { name: "anonymous_id", limit: 1 }] },
    });
    const shared = [
      order("ann", 600),
      order(on("laptop"), 600),
      login("bob", "laptop"),
      login("ann", "laptop"),
    ];

    test.each([
      [HOUR, "ann entered vip by live links"],
      [2 * DAY, "ann entered vip by history links, only with backfill"],
    ])("someone else's login, %d ms old, frees a shared laptop by pushing it out", async (ageMs, line) => {
      const twin = await after(limited, ...shared);
      await twin.send(aged(twin, ageMs, login("bob", "phone")));
      expect(await fired(twin)).toEqual([line]);
    });

    test("so does one that comes with a duplicate of the login that it pushes out", async () => {
      const twin = await after(limited, order("ann", 600), order(on("laptop"), 600));
      const batch = await twin.send(aged(twin, 0, login("bob", "laptop")), login("ann", "laptop"));
      await twin.catchUp();
      await twin.restart();
      await twin.send(batch[0], aged(twin, HOUR, login("bob", "phone")));
      expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
    });

    test("history that brings a cookie within the limit is not made live by a login that only repeats", async () => {
      const twin = await after(limited, order("ann", 600), order(on("laptop"), 600), login("ann", "phone"));
      await twin.send(login("ann", "laptop"));
      await twin.catchUp();
      await twin.restart();
      await twin.send(login("ann", "laptop"));
      await twin.send(aged(twin, 2 * DAY, login("ann", "laptop")));
      expect(await fired(twin)).toEqual(["ann entered vip by history links, only with backfill"]);
    });

    test("a profile that regains one cookie and loses another has split", async () => {
      const twin = await after(limited, page(on("laptop")), login("ann", "laptop"));
      await twin.correct("unlink", ["user_id:ann", "anonymous_id:laptop"]);
      await twin.catchUp();
      await twin.erase("anonymous_id:laptop");
      await twin.send(login("ann", "phone"));
      await twin.catchUp();
      await twin.send(aged(twin, HOUR, login("ann", "laptop")));
      const { changes } = await twin.catchUp();
      expect(changes.filter(({ type, isOptional }) => type === "split" && !isOptional)).toHaveLength(1);
    });
  });

  test("a live login that repeats an imported one does not make that join live", async () => {
    const twin = await after(shop(), order("ann", 600), order(on("phone"), 600));
    await twin.sendFile(aged(twin, 0, login("ann", "phone")));
    await twin.send(aged(twin, HOUR, login("ann", "phone")));
    expect(await fired(twin)).toEqual(["ann entered vip by history links, only with backfill"]);
  });

  test("history that takes a cookie is not made live by the logins that once pushed that cookie out", async () => {
    const types = [{ name: "user_id" }, { name: "anonymous_id", limit: 2 }, { name: "device_id" }];
    const onPhone = (cookie: string) => ({ ...on(cookie), context: { device: { id: "phone" } } });
    const twin = await after(shop(VIP, { identity: { types } }), order("ann", 600), login("bob", "app"));
    const earlier = ["laptop", "tablet"].map((cookie) => aged(twin, HOUR, login("bob", cookie)));
    await twin.send(...earlier, login("cy", "browser"));
    await twin.catchUp();
    await twin.send(page(onPhone("browser")), order(onPhone("app"), 600));
    await twin.catchUp();
    await twin.send(aged(twin, 2 * DAY, login("ann", "app")));
    expect(await fired(twin)).toEqual(["ann entered vip by history links, only with backfill"]);
  });

  test("a login does not make an import fire", async () => {
    const twin = await after(shop(), page("ann"), page(on("phone")));
    await twin.send(aged(twin, 2 * DAY, order(on("phone"), 2000)), login("ann", "phone"));
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });

  test("a customer's new devices enter `prospect`, and their logins fire no exit", async () => {
    const twin = await after(shop({ prospect: "views > 0 && spend == 0" }), order("ann", 10));
    for (const device of ["phone", "laptop"]) {
      await twin.send(page(on(device)));
      expect(await fired(twin)).toEqual([`${device} entered prospect by event`]);
      await twin.send(login("ann", device));
      expect(await fired(twin)).toEqual([]);
    }
  });

  test("a prospect who logs in on the device that holds their order does exit", async () => {
    const twin = await after(
      shop({ prospect: "views > 0 && spend == 0" }),
      page("ann"),
      order(on("phone"), 10),
    );
    await twin.send(login("ann", "phone"));
    expect(await fired(twin)).toEqual(["ann exited prospect by live links"]);
  });
});

describe("losses", () => {
  const member = [order(on("laptop"), 2000), login("ann", "laptop")];

  test("a second login on the laptop that holds a member's orders fires nothing", async () => {
    const twin = await after(shop(), ...member);
    await twin.send(login("bob", "laptop"));
    const { changes, transitions } = await twin.catchUp();
    expect(transitions.map(({ reasons }) => reasons)).toEqual([["losses"], ["losses"]]);
    expect(
      changes.map(({ profile, type, causes }) => `${twin.nameOf(profile)} ${type} by ${causes}`).sort(),
    ).toEqual(["ann exited by identity", "ann split by identity", "laptop entered by identity"]);
  });

  test("nor does an unlink, but its undoing is a join", async () => {
    const twin = await after(
      shop(),
      order(on("laptop"), 600),
      order({ userId: "ann", ...on("laptop") }, 600),
    );
    await twin.correct("unlink", ["user_id:ann", "anonymous_id:laptop"]);
    expect(await fired(twin)).toEqual([]);
    await twin.undo("unlink", ["user_id:ann", "anonymous_id:laptop"]);
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  test("a loss does not hide an order that comes with it", async () => {
    const twin = await after(shop(), order(on("laptop"), 10), login("ann", "laptop"));
    await twin.send(login("bob", "laptop"), order("ann", 2000));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("erasing an account fires nothing for the cookie that it leaves", async () => {
    const email = { email: "home@example.com" };
    const twin = await after(
      shop(),
      ...[
        identify("ann", email),
        identify("bob", email),
        identify(on("laptop"), email),
        order(on("laptop"), 2000),
      ],
    );
    await twin.erase("user_id:ann");
    expect(await fired(twin)).toEqual([]);
    expect(twin.reference.profile("anonymous_id:laptop", twin.now)).toMatchObject({
      identifiers: [{ value: "laptop" }],
      audiences: ["vip"],
    });
  });

  test("nor for a neighbour who gains a device by it", async () => {
    // The laptop is shared by Bob and by an address, whose link to it goes when Ann is erased.
    const email = { email: "home@example.com" };
    const twin = await after(
      shop(),
      ...[identify("ann", email), identify("cy", email), identify(on("laptop"), email)],
      ...[order(on("laptop"), 600), order("bob", 600), login("bob", "laptop")],
    );
    await twin.erase("user_id:ann");
    expect((await twin.catchUp()).transitions).toMatchObject([{ type: "entered", reasons: ["erasures"] }]);
  });

  test("nor if that neighbour's login is sent again meanwhile", async () => {
    const email = { email: "home@example.com" };
    const twin = await after(
      shop(),
      ...[identify("ann", email), identify("cy", email), identify(on("laptop"), email)],
      ...[order(on("laptop"), 600), order("bob", 600)],
    );
    const batch = await twin.send(aged(twin, 0, login("bob", "laptop")));
    await twin.catchUp();
    await twin.restart();
    await twin.erase("user_id:ann");
    await twin.send(...batch);
    expect((await twin.catchUp()).transitions).toMatchObject([{ type: "entered", reasons: ["erasures"] }]);
  });

  test("nor for a neighbour who loses events by it, beside a change to `identity.ignore`", async () => {
    const twin = await after(shop(), order(on("laptop"), 2000), order("ann", 1), login("ann", "laptop"));
    await twin.restart(shop(VIP, { identity: { ignore: ["nobody"] } }));
    await twin.sendFile(login("bob", "laptop"), order("ann", 1));
    await twin.erase("user_id:bob");
    expect(await fired(twin)).toEqual([]);
  });

  describe("when a laptop that held a member's orders is erased", () => {
    async function afterErasure() {
      const twin = await after(shop(), order(on("laptop"), 2000), order("ann", 1), login("ann", "laptop"));
      await twin.send(login("bob", "laptop"));
      await twin.erase("user_id:bob");
      return twin;
    }

    test("history that changes nothing does not make that loss fire", async () => {
      const twin = await afterErasure();
      await twin.sendFile(order("ann", 1));
      await twin.restart();
      expect(await fired(twin)).toEqual([]);
    });

    test("an edit is judged by the events that remain", async () => {
      const twin = await afterErasure();
      await twin.reload(shop({ vip: "spend >= 1500" }));
      expect(await fired(twin)).toEqual(["ann exited vip by edits and history, only with backfill"]);
    });
  });

  test("nor does losing a device to `identity.ignore`", async () => {
    const twin = await after(
      shop(),
      order({ ...on("laptop"), context: { device: { id: "d" } } }, 2000),
      login("ann", "laptop"),
    );
    await twin.restart(shop(VIP, { identity: { ignore: ["laptop"] } }));
    expect(await fired(twin)).toEqual([]);
  });

  test("losing a device to `identity.ignore` does not hide history that was waiting", async () => {
    const twin = await after(shop(), page(on("phone")), login("ann", "phone"));
    await twin.sendFile(order("ann", 2000));
    await twin.restart(shop(VIP, { identity: { ignore: ["phone"] } }));
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });

  test("history that changes nothing does not make that loss fire", async () => {
    const twin = await after(shop(), order(on("phone"), 2000), login("ann", "phone"));
    await twin.sendFile(order("ann", 1));
    await twin.restart(shop(VIP, { identity: { ignore: ["phone"] } }));
    expect(await fired(twin)).toEqual([]);
  });

  test("events that `identity.ignore` moves within a profile are no new history", async () => {
    const settings = shop({ prospect: "views > 0 && spend == 0" });
    const onDevice = { ...on("laptop"), context: { device: { id: "d" } } };
    const withBoth = { userId: "ann", context: onDevice.context };
    const twin = await after(
      settings,
      order(on("laptop"), 10),
      page(onDevice),
      login("ann", "laptop"),
      identify(withBoth, {}),
    );
    await twin.restart({ ...settings, identity: { ignore: ["laptop"] } });
    expect(await fired(twin)).toEqual([]);
  });

  test("history that makes a member only with that loss fires nothing", async () => {
    const settings = shop({ prospect: "views > 0 && spend == 0" });
    const twin = await after(settings, order(on("laptop"), 10), login("ann", "laptop"));
    await twin.sendFile(page("ann"));
    await twin.restart({ ...settings, identity: { ignore: ["laptop"] } });
    expect(await fired(twin)).toEqual([]);
  });

  test("a change to `identity.ignore` does not hide an order that was waiting", async () => {
    const twin = await after(shop(), page(on("laptop")));
    await twin.send(order({ userId: "tester", ...on("laptop") }, 2000));
    await twin.restart(shop(VIP, { identity: { ignore: ["tester"] } }));
    expect(await fired(twin)).toEqual(["laptop entered vip by event"]);
  });

  test("history that changes nothing does not make a loss fire, though the lost device is in use", async () => {
    const twin = await after(shop({ odd: "views % 2 == 1" }), page(on("laptop")), login("ann", "laptop"));
    await twin.sendFile(order("ann", 1));
    await twin.send(login("bob", "laptop"), page(on("laptop")));
    expect(await fired(twin)).toEqual([]);
  });

  test("an erased account that returns with a device as old as it was gets a webhook with a new id", async () => {
    const twin = await after(shop(), order("ann", 2000), page(on("laptop")));
    await twin.erase("user_id:ann");
    await twin.catchUp();
    await twin.send(login("ann", "laptop"), order("ann", 2000));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("someone who is erased fires no exit, and enters afresh with a new order", async () => {
    const twin = await after(shop(), order("ann", 2000));
    await twin.erase("user_id:ann");
    await twin.send(order("ann", 2000));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });
});

describe("timers", () => {
  const EXPIRED = "ann exited active by time";

  test("one that falls due during a restart fires, though `identity.ignore` has changed", async () => {
    const twin = await after(shop(ACTIVE), page("ann"), page("tester"));
    twin.wait(2 * HOUR);
    await twin.restart(shop(ACTIVE, { identity: { ignore: ["tester"] } }));
    expect(await fired(twin)).toEqual([EXPIRED]);
  });

  test("one that falls due between a backup and its restore fires, and nothing else does", async () => {
    const twin = await after(shop({ ...ACTIVE, ...VIP }), page("ann"), order("ann", 2000), page("early"));
    twin.wait(30 * MINUTE);
    await twin.send(page("bob"));
    await twin.catchUp();
    await twin.restoreAfter(45 * MINUTE);
    expect(await fired(twin)).toEqual([EXPIRED, "early exited active by time"]);
    twin.wait(HOUR);
    expect(await fired(twin)).toEqual(["bob exited active by time"]);
  });

  test("an order that comes before the background has recorded a restored profile fires", async () => {
    const twin = await after(shop(), order("ann", 10), order("bob", 2000));
    await twin.restoreAfter(HOUR);
    await twin.send(order("ann", 2000), order("bob", 1));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("so does a login that comes then and joins two profiles", async () => {
    const twin = await after(shop(), order("ann", 600), order(on("phone"), 600));
    await twin.restoreAfter(HOUR);
    await twin.send(login("ann", "phone"));
    expect(await fired(twin)).toEqual(["ann entered vip by live links"]);
  });

  test("a login that is only sent again then joins nothing", async () => {
    const twin = await after(shop(), order("ann", 600), order(on("phone"), 600));
    const batch = await twin.send(aged(twin, 0, login("ann", "phone")));
    await twin.catchUp();
    await twin.restoreAfter(HOUR);
    await twin.send(...batch, page("ann"));
    expect(await fired(twin)).toEqual([]);
  });

  test("one that earlier definitions have set does not make a later edit fire", async () => {
    const within = (window: string) =>
      shop(ACTIVE, { attributes: { recent_views: { ...ATTRIBUTES.recent_views, window } } });
    const twin = await after(within("1h"), page("ann"));
    await twin.reload(within("1d"));
    await twin.catchUp();
    await twin.reload(within("90m"));
    twin.wait(2 * HOUR);
    expect(await fired(twin)).toEqual(["ann exited active by edits and history, only with backfill"]);
  });

  test("history does not hide one", async () => {
    const twin = await after(shop(ACTIVE), page("ann"));
    twin.wait(2 * HOUR);
    await twin.send(aged(twin, 2 * DAY, page("ann")));
    expect(await fired(twin)).toEqual([EXPIRED]);
  });

  test("one that history has set fires", async () => {
    const twin = await Twin.start(shop(ACTIVE));
    await twin.sendFile(aged(twin, MINUTE, page("ann")));
    expect(await fired(twin)).toEqual(["ann entered active by edits and history, only with backfill"]);
    twin.wait(HOUR);
    expect(await fired(twin)).toEqual([EXPIRED]);
  });
});

describe("an order that is read before its work item comes", () => {
  /** Puts more commits ahead of the next one than a step takes. */
  async function delayWorkItems(twin: Twin) {
    for (let commit = 0; commit < (IS_EMBEDDED ? 300 : 70); commit++)
      await twin.send(track(`other${commit}`, "Ping"));
  }

  test("by a timer fires once", async () => {
    const twin = await after(shop({ ...ACTIVE, ...VIP }), page("ann"));
    await delayWorkItems(twin);
    await twin.send(order("ann", 2000));
    twin.wait(2 * HOUR);
    expect(await fired(twin)).toEqual([PROMOTED, "ann exited active by time"]);
  });

  test("by the sweep fires once", async () => {
    const twin = await after(shop(), page("ann"));
    await delayWorkItems(twin);
    await twin.send(order("ann", 2000));
    await twin.restart(shop({ vip: "spend >= 900" }));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("by the update for some history fires once, even with a restart in between", async () => {
    const twin = await after(shop(), page("ann"));
    await twin.send(aged(twin, 2 * DAY, order("ann", 1)));
    await delayWorkItems(twin);
    await twin.send(order("ann", 2000));
    await twin.step();
    await twin.restart();
    expect(await fired(twin)).toEqual([PROMOTED]);
  });
});

test("an order that a rollup has taken in before any update counted it fires", async () => {
  const twin = await after(shop(), page("ann"));
  const { store, engine } = twin.stage;
  await twin.send(aged(twin, 2 * DAY, order("ann", 1)), order("ann", 2000), page("ann"), page("ann"));
  twin.wait(MINUTE);
  await engine.profiles.read("user_id:ann");
  // The server crashes as soon as it has a rollup, before it has recorded any membership.
  await twin.crashAfterWriting("rollups");
  expect(await rowsOf(store, "rollups")).not.toEqual([]);
  expect((await twin.stage.engine.lists.members("vip", { limit: 1 })).items).toEqual([]);
  expect(await fired(twin)).toEqual([PROMOTED]);
});

describe("duplicates", () => {
  test("count once, in one update or in several, and after a restart", async () => {
    const twin = await Twin.start(shop());
    const batch = await twin.send(order("ann", 600));
    await twin.send(...batch, ...batch);
    expect(await fired(twin)).toEqual([]);
    await twin.send(...batch);
    expect(await fired(twin)).toEqual([]);
    await twin.restart();
    await twin.send(...batch);
    expect(await fired(twin)).toEqual([]);
    await twin.send(...batch, order("ann", 400));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("a live copy does not make an imported order fire", async () => {
    const twin = await after(shop(), page("ann"));
    await twin.send(...(await twin.sendFile(aged(twin, MINUTE, order("ann", 2000)))));
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });

  test("an imported copy does not silence a live order", async () => {
    const twin = await after(shop(), page("ann"));
    await twin.sendFile(...(await twin.send(aged(twin, MINUTE, order("ann", 2000)))));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("a copy of a counted order does not make an edit fire", async () => {
    const twin = await Twin.start(shop());
    const batch = await twin.send(order("ann", 950));
    await twin.catchUp();
    await twin.restart(shop({ vip: "spend >= 900" }));
    await twin.send(...batch);
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });
});

test("history that waits behind an import does not hide the live order that followed it", async () => {
  const twin = await after(shop(), login("ann", "phone"), order("ann", 1));
  const others = Array.from({ length: 400 }, (_, index) => aged(twin, 2 * DAY, page(`other${index}`)));
  await twin.send(...others);
  await twin.send(aged(twin, 2 * DAY, order(on("phone"), 600)));
  await twin.send(order("ann", 600));
  expect(await fired(twin)).toEqual([PROMOTED]);
});

describe.runIf(TEST_STORE === "shared-memory")("where rows land late", () => {
  test("history whose commit is never confirmed does not hide the live order that followed it", async () => {
    const twin = await after(shop(), order("ann", 1));
    let logWrites = 0;
    twin.stage.store.fate = ([first]) => (first?.table === "work" && ++logWrites === 2 ? "lost" : "lands");
    await twin.send(aged(twin, 2 * DAY, order("ann", 600)));
    await twin.send(order("ann", 600));
    expect(await fired(twin)).toEqual([PROMOTED]);
  });

  test("an earlier copy of history that lands during an update does not make that history fire", async () => {
    const twin = await after(shop());
    const { store } = twin.stage;
    const batch = await twin.send(aged(twin, 2 * DAY, order("ann", 2000)));
    const [firstCopy] = await rowsOf(store, "events");
    await twin.send(...batch, page("ann"));
    await store.write([{ table: "events", ...firstCopy, value: undefined }]);
    const scan = store.scan.bind(store);
    store.scan = async (scans) => {
      const pages = await scan(scans);
      if (scans.some(({ table }) => table === "events"))
        await store.write([{ table: "events", ...firstCopy }]);
      return pages;
    };
    expect(await fired(twin)).toEqual([BACKFILLED]);
  });
});

test.runIf(IS_EMBEDDED || TEST_STORE === "shared-memory").each(["lost", "unacknowledged"])(
  "a crash at any write, which is %s, loses no firing and gives none a second id",
  async (fate) => {
    // A shared store makes many more writes, and each catch-up there waits in real time.
    const stride = IS_EMBEDDED || IS_FULL ? 1 : 11;
    let writes = 0;
    for (let hasCrashed = true; hasCrashed; writes += stride) {
      const twin = await after(
        shop({ ...ACTIVE, ...VIP }),
        ...[page("timed"), order(on("phone"), 600), order(on("tablet"), 600), order("edited", 950)],
        ...[order(on("laptop"), 2000), login("robbed", "laptop"), order(on("watch"), 2000)],
      );
      twin.wait(2 * HOUR);
      await twin.restart(shop({ ...ACTIVE, vip: "spend >= 900" }));
      await twin.send(aged(twin, 2 * DAY, order("ann", 1)), order("ann", 2000));
      await twin.send(
        login("joined", "phone"),
        login("joined", "tablet"),
        login("bob", "laptop"),
        login("cy", "watch"),
      );
      hasCrashed = await twin.crashAfter(writes, fate);
      expect(await fired(twin), `After ${writes} writes`).toEqual([
        PROMOTED,
        BACKFILLED.replace("ann", "edited"),
        "joined entered vip by live links",
        "timed exited active by time",
      ]);
    }
    expect(writes).toBeGreaterThan(2 * stride);
  },
);
