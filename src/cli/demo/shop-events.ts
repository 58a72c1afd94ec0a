import { Calendar } from "../../core/calendar.ts";
import type { JsonObject } from "../../core/json.ts";
import { isoTime } from "../../core/timestamp.ts";
import { parseWindow } from "../../core/window.ts";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const SHOPPERS = 200;
const VISITS_EACH = 8;
const KIOSK_USERS = 12;
const BLOCKED_SHOPPER = 13;

const PRODUCTS = [
  { sku: "sencha", category: "tea", price: 1800 },
  { sku: "matcha", category: "tea", price: 3200 },
  { sku: "hojicha", category: "tea", price: 1200 },
  { sku: "kyusu", category: "teaware", price: 8800 },
  { sku: "chawan", category: "teaware", price: 12400 },
  { sku: "yokan", category: "sweets", price: 900 },
];

type Product = (typeof PRODUCTS)[number];

/** The regular is a member on a laptop, and a stranger on a phone until this login. */
export const REGULAR = { userId: "regular", phone: "phone-1", laptop: "laptop-1" };

/** The mail service cannot deliver to these. */
export const CLOSED_ADDRESSES = [7, 31, 58, 94, 121, 163].map(addressOf);
/** The ad service will not take this one. Its owner has always bought lately, so the sync always meets it. */
export const BLOCKED_ADDRESS = addressOf(BLOCKED_SHOPPER);

/** Segment messages for a made-up tea shop's past year. */
export function shopHistory(now: number): JsonObject[] {
  const visits = Array.from({ length: SHOPPERS * VISITS_EACH }, () =>
    randomVisit(now - Math.random() * 365 * DAY_MS),
  );
  const blocked = purchase(BLOCKED_SHOPPER, {}, randomProduct(), now - 2 * DAY_MS).map((message) =>
    dated(message, now - 2 * DAY_MS),
  );
  return [...regularHistory(now), ...visits.flat(), ...blocked, ...trackingBugs(now)];
}

/** A kiosk that everyone logs in at, a junk id, and two events that are rejected. */
function trackingBugs(now: number): JsonObject[] {
  const atKiosk = Array.from({ length: KIOSK_USERS }, (_, index) =>
    dated(
      { type: "identify", userId: `shopper-${index + 1}`, anonymousId: "kiosk-1" },
      now - (index + 2) * DAY_MS,
    ),
  );
  return [
    ...atKiosk,
    { type: "page", userId: "null", anonymousId: "browser-1", properties: { path: "/" } },
    { type: "track", anonymousId: "browser-2", properties: { sku: "sencha" } },
    { type: "page", anonymousId: "app-3", timestamp: "yesterday" },
  ];
}

/** A shopper opens the cart, and the shop asks what to show. */
export function randomCartView(): JsonObject {
  return { type: "page", userId: `shopper-${randomBelow(SHOPPERS) + 1}`, properties: { path: "/cart" } };
}

export function randomVisit(end: number): JsonObject[] {
  const shopper = randomBelow(SHOPPERS) + 1;
  const device = { anonymousId: `${Math.random() < 0.5 ? "browser" : "app"}-${shopper}` };
  const product = randomProduct();
  const browsing = [{ ...device, type: "page", properties: { path: "/" } }, viewed(device, product)];
  const buying = purchase(shopper, device, product, end);
  const messages: JsonObject[] = Math.random() < 0.25 ? [...browsing, ...buying] : browsing;
  return messages.map((message, step) => dated(message, end - (messages.length - 1 - step) * 20_000));
}

/** The order of someone whom a mail has brought back. Undefined if the address is no simulated shopper's. */
export function orderAfterMail(address: string, now: number): JsonObject | undefined {
  const [, userId] = /^(shopper-\d+)@example\.com$/.exec(address) ?? [];
  return userId === undefined ? undefined : ordered({ userId }, [randomProduct()], now);
}

/** The login carries the shopper's choices, in the field that Segment's consent wrappers use. */
function purchase(shopper: number, device: JsonObject, product: Product, time: number): JsonObject[] {
  const account = { ...device, userId: `shopper-${shopper}` };
  const traits = { member: shopper % 3 === 0, email: addressOf(shopper) };
  const categoryPreferences = { email: shopper % 5 !== 0, advertising: shopper % 4 !== 0 };
  return [
    { ...account, type: "identify", traits, context: { consent: { categoryPreferences } } },
    ordered(account, [product], time),
  ];
}

function addressOf(shopper: number): string {
  return `shopper-${shopper}@example.com`;
}

/** Six sessions last week on each device: only together do they reach the ten of `hesitant_regular`. */
function regularHistory(now: number): JsonObject[] {
  const laptop = { userId: REGULAR.userId, anonymousId: REGULAR.laptop };
  const phone = { anonymousId: REGULAR.phone };
  const lastWeek = parseWindow("previous week", new Calendar("UTC", "monday")).at(now).from;
  const today = now - (now % DAY_MS);
  const traits = { email: "regular@example.com", member: true };
  const messages = [
    dated({ ...laptop, type: "identify", traits }, today - 300 * DAY_MS),
    ...[240, 150, 60].map((daysAgo, place) => {
      const time = today - daysAgo * DAY_MS;
      return dated(ordered(laptop, PRODUCTS.slice(place, place + 4), time), time);
    }),
    ...PRODUCTS.flatMap((product, day) => [
      dated(viewed(phone, product), lastWeek + day * DAY_MS + 8 * HOUR_MS),
      dated(viewed(laptop, product), lastWeek + day * DAY_MS + 21 * HOUR_MS),
    ]),
  ];
  return messages.map((message) => ({ ...message, messageId: `regular-${message.timestamp}` }));
}

function viewed(who: JsonObject, product: Product): JsonObject {
  return { ...who, type: "track", event: "Product Viewed", properties: product };
}

function ordered(who: JsonObject, products: Product[], time: number): JsonObject {
  const total = products.reduce((sum, { price }) => sum + price, 0);
  const properties = { order_id: `order-${Math.floor(time).toString(36)}`, total, products };
  return { ...who, type: "track", event: "Order Completed", properties };
}

function dated(message: JsonObject, time: number): JsonObject {
  return { ...message, timestamp: isoTime(time) };
}

function randomProduct(): Product {
  return PRODUCTS[randomBelow(PRODUCTS.length)] as Product;
}

function randomBelow(limit: number): number {
  return Math.floor(Math.random() * limit);
}
