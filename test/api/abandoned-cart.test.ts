import { expect, test } from "vitest";
import { login, track } from "../support/messages.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { startServer } from "../support/server.ts";

test("a cart with no order for 3 seconds reaches the receiver, also across a kill", async () => {
  const receiver = await startReceiver();
  const inCart = { event: "Added", since: "Ordered" };
  const config = {
    attributes: {
      cart: { ...inCart, aggregate: "list", of: "properties.sku" },
      added: { ...inCart, aggregate: "last", of: "time" },
    },
    audiences: { abandoned: 'reached(added, "3s")' },
    actions: {
      remind: { on: { entered: "abandoned" }, payload: { value: "cart" }, webhook: receiver.webhook("cart") },
    },
  };
  // A kill may repeat a delivery, under the same id.
  const reminders = () => [...new Map(receiver.at("cart").map(({ id, message }) => [id, message])).values()];
  const carts = () =>
    reminders()
      .map(({ data }) => data.payload)
      .sort();

  const first = await startServer({ config });
  await first.send(login("bob", "laptop"), login("bob", "phone"));
  await first.send(track({ anonymousId: "laptop" }, "Added", { sku: "bought" }));
  await first.send(track({ anonymousId: "phone" }, "Ordered"), track("ann", "Added", { sku: "cup" }));
  await expect.poll(carts, EVENTUALLY).toEqual([["cup"]]);
  const [{ type, timestamp, data }] = reminders();
  expect([type, data.profile]).toEqual(["remind", await first.profile("user_id:ann")]);
  expect(Date.parse(timestamp) - Date.parse(data.profile.attributes.added)).toBeGreaterThanOrEqual(3000);

  // The background has had time to set a timer for one of these, and not for the other.
  await first.send(track("cy", "Added", { sku: "pot" }));
  await first.settled();
  await first.send(track("di", "Added", { sku: "tea" }));
  await first.stop("SIGKILL");
  const second = await startServer({ cwd: first.cwd });
  await expect.poll(() => second.json("/status"), EVENTUALLY).toMatchObject({ backlog: 0 });
  await expect.poll(carts, EVENTUALLY).toEqual([["cup"], ["pot"], ["tea"]]);
});
