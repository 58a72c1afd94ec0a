import { expect, test } from "vitest";
import { call } from "../support/http.ts";
import { track } from "../support/messages.ts";
import { EVENTUALLY, SIGNING_SECRET, startReceiver } from "../support/receiver.ts";
import { startServer } from "../support/server.ts";

/** For each webhook, an action on the event of the same name. */
function serverFor(webhooks: Record<string, object>) {
  const actions = Object.entries(webhooks).map(([event, webhook]) => [event, { on: { event }, webhook }]);
  return startServer({ config: { actions: Object.fromEntries(actions) } });
}

test("failures are tried again as the receiver asks, listed without secrets, and can be retried", async () => {
  const answers = {
    flaky: (response, attempt) => response.writeHead(attempt === 1 ? 500 : 204).end(),
    busy: (response) => response.writeHead(429, { "retry-after": "3600" }).end(),
    dated: (response) =>
      response.writeHead(503, { "retry-after": new Date(Date.now() + 7_200_000).toUTCString() }).end(),
    silent: () => {},
    moved: (response) => response.writeHead(307, { location: "/elsewhere" }).end(),
    gone: (response, attempt) => response.writeHead(attempt === 1 ? 410 : 200).end(),
  };
  const receiver = await startReceiver(answers);
  const names = Object.keys(answers);
  const server = await serverFor(
    Object.fromEntries(
      names.map((name) => [
        name,
        receiver.webhook(`${name}?token=hush`, name === "silent" ? { timeout: "1s" } : {}),
      ]),
    ),
  );
  const listed = async () =>
    Object.fromEntries((await server.json("/deliveries")).deliveries.map((each) => [each.action, each]));
  await server.send(...names.map((name) => track("ann", name)));

  await expect.poll(() => receiver.at("flaky"), EVENTUALLY).toHaveLength(2);
  const [first, second] = receiver.at("flaky");
  expect([second.id, second.message]).toEqual([first.id, first.message]);
  await expect
    .poll(async () => Object.keys(await listed()).sort(), EVENTUALLY)
    .toEqual(names.slice(1).sort());
  const failures = await listed();
  expect(failures).toMatchObject({
    busy: { state: "retrying", attempts: 1, error: "The endpoint answered 429." },
    silent: { state: "retrying", error: expect.stringContaining("no answer in 1 s") },
    moved: { state: "retrying", error: expect.stringContaining("Redirects are not followed") },
    gone: { state: "failed", attempts: 1, nextAttemptAt: null, id: receiver.at("gone")[0].id },
  });
  const hoursTo = (name: string) => (Date.parse(failures[name].nextAttemptAt) - Date.now()) / 3_600_000;
  expect(["busy", "dated"].map(hoursTo).map(Math.round)).toEqual([1, 2]);
  expect(receiver.at("elsewhere")).toEqual([]);
  const status = await server.json("/status");
  expect(status.deliveries).toEqual({ pending: 4, failed: 1 });
  const { deliveries, next } = await server.json("/deliveries?limit=3");
  const rest = await server.json(`/deliveries?cursor=${next}`);
  expect([deliveries.length, rest.deliveries.length, rest.next]).toEqual([3, 2, null]);

  const retry = async (id: string) => (await call(`${server.url}/api/deliveries/${id}/retry`, {})).status;
  expect([await retry(failures.gone.id), await retry(failures.busy.id)]).toEqual([202, 202]);
  await expect.poll(async () => (await listed()).busy.attempts, EVENTUALLY).toBe(2);
  await expect
    .poll(async () => (await server.json("/status")).deliveries, EVENTUALLY)
    .toEqual({ pending: 4, failed: 0 });
  await expect.poll(listed, EVENTUALLY).not.toHaveProperty("gone");
  expect(receiver.at("gone").map(({ id }) => id)).toEqual([failures.gone.id, failures.gone.id]);
  expect([await retry(failures.gone.id), await retry("nonsense")]).toEqual([404, 404]);

  const shown = JSON.stringify([failures, status, await server.stop()]);
  for (const secret of ["hush", SIGNING_SECRET.slice(6)]) expect(shown).not.toContain(secret);
});

test("a dead or slow endpoint holds up neither another endpoint nor a stop", async () => {
  const receiver = await startReceiver({ slow: () => {}, dead: (response) => response.destroy() });
  const server = await serverFor({
    slow: receiver.webhook("slow", { timeout: "1m" }),
    dead: receiver.webhook("dead"),
    well: receiver.webhook("well"),
  });
  await server.send(
    ...Array.from({ length: 80 }, (_, index) => track(`u${index}`, index % 2 ? "slow" : "dead")),
  );
  await expect.poll(() => receiver.at("slow"), EVENTUALLY).toHaveLength(32);
  await server.send(track("ann", "well"));
  await expect.poll(() => receiver.at("well"), EVENTUALLY).toHaveLength(1);
  // Had it waited for the slow ones to time out, more of them would have been started.
  expect((await server.stop()).code).toBe(0);
  expect(receiver.at("slow")).toHaveLength(32);
});
