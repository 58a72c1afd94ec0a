import { once } from "node:events";
import { request } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { createApp } from "../../src/server/app.ts";
import { digestOfKey } from "../../src/server/http/authorization.ts";
import { ROLES } from "../../src/server/roles.ts";
import { Harness } from "../support/harness.ts";
import { page } from "../support/messages.ts";

/** More than a scan reads in one step. */
const PROFILES = 600;
const STREAM = "text/event-stream";

test("a query, a comparison and an export stop reading profiles when their caller leaves", async () => {
  const harness = await Harness.start();
  await harness.send(Array.from({ length: PROFILES }, (_, index) => page(`user-${index}`)));
  const report = vi.fn();
  const app = createApp(harness.engine, {
    ...{ roles: [...ROLES], keyDigest: digestOfKey("key"), isDemo: false },
    ...{ report, status: async () => ({}), async reload() {} },
  });
  onTestFinished(() => app.close());
  const url = await app.listen({ host: "127.0.0.1", port: 0 });
  const { queries } = harness.engine;

  for (const [path, method, body, accept] of [
    ["/query", "answer", {}, "application/json"],
    ["/query", "answer", {}, STREAM],
    ["/compare", "compare", { definitions: "audiences: { all: 'true' }" }, STREAM],
    ["/export/query?format=csv", "matchingRows", { select: { email: "traits.email" } }, "text/csv"],
  ] as const) {
    const caller = request(`${url}/api${path}`, {
      method: "POST",
      headers: { authorization: "Bearer key", accept },
    });
    caller.on("error", () => {}).end(JSON.stringify(body));
    const arrived = once(app.server, "request");
    const begin = queries[method].bind(queries);
    let ending: string | undefined;
    // The caller leaves after the first step of the real scan, which then gets every chance to go on.
    const spy = vi.spyOn(queries, method).mockImplementation(async function* (...args) {
      const scan = begin(...args);
      yield (await scan.next()).value;
      const [, response] = await arrived;
      caller.destroy();
      await once(response, "close");
      ending = await scan.next().then(
        () => "It went on.",
        (error) => error.name,
      );
      throw new DOMException("", "AbortError");
    });
    await expect.poll(() => ending).toBeDefined();
    expect(ending, `${path} as ${accept}`).toBe("AbortError");
    spy.mockRestore();
  }
  expect(report).not.toHaveBeenCalled();
});
