import { login, page, track } from "../support/messages.ts";

// What some people do, and what must fire for each of them wherever the background's updates happen to fall.

export const START = Date.parse("2026-03-11T12:00:00Z");

export interface Script {
  /** The background catches up with these before any fault begins. What they fire is not counted. */
  before?: object[];
  /** Each act waits until the one before it is acknowledged. The batches within an act race each other. */
  acts: object[][][];
  /** How many webhooks each of these actions must send. */
  fires: Record<string, number>;
}

/** Only the script "edited" ever has a spend between the two thresholds that are used, 900 and 1,000. */
export const shop = (threshold: number) => ({
  attributes: {
    spend: { event: "Order", aggregate: "sum", of: "properties.total" },
    views: { event: "page", aggregate: "count" },
    trial_began: { event: "Trial", aggregate: "first", of: "time" },
  },
  audiences: {
    vip: `spend >= ${threshold}`,
    prospect: "views > 0 && spend == 0",
    trial_over: 'reached(trial_began, "8s")',
  },
});

const on = (anonymousId: string) => ({ anonymousId });
const order = (sender, total: number) => track(sender, "Order", { total });
const old = (message: object) => ({ ...message, timestamp: START - 2 * 86_400_000 });
const oneByOne = (...messages: object[]) => messages.map((message) => [[message]]);
const racing = (...messages: object[]) => messages.map((message) => [message]);
const times = (count: number, message: object) => Array.from({ length: count }, () => message);

const NO_EXIT = { exited__vip: 0, exited__vip__backfill: 0 };
const PROMOTED = { entered__vip: 1, entered__vip__backfill: 1, ...NO_EXIT };
const BACKFILLED = { entered__vip: 0, entered__vip__backfill: 1, ...NO_EXIT };
const NOTHING = { entered__vip: 0, entered__vip__backfill: 0, ...NO_EXIT };

export const SCRIPTS: Record<string, Script> = {
  "small orders": { acts: oneByOne(...times(7, order("ann", 200))), fires: PROMOTED },
  "just enough": { before: [page("ann")], acts: oneByOne(...times(5, order("ann", 200))), fires: PROMOTED },
  "one short": { before: [page("ann")], acts: oneByOne(...times(4, order("ann", 200))), fires: NOTHING },
  "racing orders": { before: [page("ann")], acts: [racing(...times(5, order("ann", 200)))], fires: PROMOTED },
  "orders on a known device": {
    before: [login("ann", "phone"), login("ann", "laptop")],
    acts: times(2, racing(order(on("phone"), 200), order(on("laptop"), 200), order("ann", 200))),
    fires: PROMOTED,
  },
  "an order among page views": {
    acts: [racing(page("ann"), order("ann", 1)), racing(order("ann", 2000), order("ann", 1), page("ann"))],
    fires: PROMOTED,
  },
  "a mixed batch": { acts: [[[old(order("ann", 1)), order("ann", 2000)]]], fires: PROMOTED },
  "history, then an order": { acts: oneByOne(old(order("ann", 600)), order("ann", 600)), fires: PROMOTED },
  "history alone": {
    acts: [racing(old(order("ann", 600)), old(order("ann", 600)), page("ann")), [[page("ann")]]],
    fires: BACKFILLED,
  },
  "racing logins": {
    before: ["phone", "laptop", "tablet"].map((device) => order(on(device), 600)),
    acts: [racing(login("ann", "phone"), login("ann", "laptop"), login("ann", "tablet"))],
    fires: PROMOTED,
  },
  "orders that race their logins": {
    acts: [
      racing(
        order(on("phone"), 600),
        order(on("laptop"), 600),
        login("ann", "phone"),
        login("ann", "laptop"),
      ),
    ],
    fires: PROMOTED,
  },
  "a new customer who is logged in": {
    acts: [racing(order({ userId: "ann", ...on("phone") }, 600), order(on("phone"), 600))],
    fires: PROMOTED,
  },
  "two new customers on a new laptop": {
    acts: [
      racing(...["ann", "bob"].map((userId) => order({ userId, ...on("laptop") }, 600))),
      [[order("ann", 600)]],
    ],
    fires: PROMOTED,
  },
  "a member logs in": { acts: oneByOne(order(on("phone"), 2000), login("ann", "phone")), fires: PROMOTED },
  "a login from history": {
    before: [order(on("phone"), 600), order("ann", 600)],
    acts: [racing(old(login("ann", "phone")), page("ann"))],
    fires: BACKFILLED,
  },
  "a second login": {
    before: [order(on("laptop"), 2000), login("ann", "laptop")],
    acts: [racing(login("bob", "laptop"), page(on("laptop")), page("ann"))],
    fires: NOTHING,
  },
  "two first logins": {
    before: [order(on("laptop"), 2000)],
    acts: [racing(login("ann", "laptop"), login("bob", "laptop"))],
    fires: NOTHING,
  },
  "a customer's new devices": {
    before: [order("ann", 10)],
    acts: ["phone", "laptop"].flatMap((device) => oneByOne(page(on(device)), login("ann", device))),
    fires: { exited__prospect: 0, exited__prospect__backfill: 0 },
  },
  "a trial that ends": {
    acts: oneByOne(track(on("phone"), "Trial"), page(on("phone")), login("ann", "phone"), page("ann")),
    fires: { entered__trial_over: 1, exited__trial_over: 0 },
  },
  edited: {
    before: [order("ann", 950)],
    acts: oneByOne(page("ann"), order("ann", 1), login("ann", "phone")),
    fires: { entered__vip: 0, exited__vip: 0 },
  },
};
