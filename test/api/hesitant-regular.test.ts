import { readFileSync } from "node:fs";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";

const config = readFileSync(new URL("../../bench/backstitch.yaml", import.meta.url), "utf8");

const lastWeek = DateTime.now().setZone("Asia/Tokyo").startOf("week").minus({ weeks: 1 });
const visit = (who: object, number: number) => ({
  type: "page",
  ...who,
  timestamp: lastWeek.plus({ hours: 3 * number }).toISO(),
});
const visits = (who: object, numbers: number[]) => numbers.map((number) => visit(who, number));
const order = (who: object, total: number, daysAgo: number) => ({
  ...{ type: "track", event: "Order Completed", ...who, properties: { total } },
  timestamp: DateTime.now().minus({ days: daysAgo }).toISO(),
});

const laptop = { userId: "42", anonymousId: "laptop" };
const member = { type: "identify", ...laptop, traits: { member: true } };
const past = [member, order(laptop, 9000, 200), order(laptop, 11_000, 60)];

test("the audience turns true on the read after the tenth session, and false after an order", async () => {
  const server = await startServer({ config });
  await server.send(...past, ...visits(laptop, [1, 2, 3, 4, 5, 6, 7, 8, 9]));
  expect(await server.profile("user_id:42")).toMatchObject({
    attributes: { sessions_last_week: 9 },
    audiences: [],
  });

  await server.send(visit(laptop, 10));
  expect(await server.profile("user_id:42")).toMatchObject({
    attributes: { avg_order_1y: 10_000, orders_30d: 0, sessions_last_week: 10 },
    audiences: ["hesitant_regular"],
  });

  await server.send(order(laptop, 10_000, 0));
  expect((await server.profile("user_id:42")).audiences).toEqual([]);
});

test("it turns true on the read after a login that merges two rolled-up devices", async () => {
  const server = await startServer({ config });
  const phone = { anonymousId: "phone" };
  for (let round = 0; round < 20; round++) {
    await server.send(...visits(laptop, [1, 2, 3, 4, 5]), ...visits(phone, [6, 7, 8, 9, 10]));
  }
  await server.send(...past);
  await server.settled();
  expect((await server.json("/status")).rollupSteps).toBeGreaterThanOrEqual(2);
  const [known, stranger] = [await server.profile("user_id:42"), await server.profile("anonymous_id:phone")];
  expect([known.audiences, stranger.audiences]).toEqual([[], []]);

  await server.send({ type: "identify", userId: "42", ...phone });
  for (const ref of ["user_id:42", "anonymous_id:phone", stranger.id]) {
    expect(await server.profile(ref)).toMatchObject({
      id: known.id,
      eventCount: 204,
      audiences: ["hesitant_regular"],
    });
  }
});
