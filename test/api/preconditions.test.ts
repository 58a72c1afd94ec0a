import { expect, test } from "vitest";
import { login, page } from "../support/messages.ts";
import { ask } from "../support/operator.ts";
import { startServer } from "../support/server.ts";

test("a merge, an unlink and an erasure take their preview's version, which new identifiers change and events do not", async () => {
  const server = await startServer();
  await server.send(login("ann", "phone"), login("ann", "tablet"), login("bob", "tablet"), page("ann-old"));
  await server.send(page({ anonymousId: "tablet" }));
  const correction = (path: string, ...identifiers: string[]) => ({
    preview: () => ask(server, "POST", `${path}/preview`, { identifiers }),
    make: (version: string) => ask(server, "POST", path, { identifiers: identifiers.toReversed(), version }),
  });
  const erasure = {
    preview: () => ask(server, "GET", "/profiles/user_id:ann/erasure"),
    make: (version: string) => ask(server, "DELETE", `/profiles/user_id:ann?version=${version}`),
  };
  expect((await erasure.preview()).body).toMatchObject({
    own: ["user_id:ann", "anonymous_id:phone"],
    shared: ["anonymous_id:tablet"],
    eventCount: 3,
  });

  const changes = [
    correction("/merges", "user_id:ann", "user_id:ann-old"),
    correction("/unlinks", "user_id:ann", "anonymous_id:phone"),
    erasure,
  ];
  for (const [done, { preview, make }] of changes.entries()) {
    const stale = (await preview()).body.version;
    await server.send(login("ann", `cookie-${done}`));
    expect([(await make(stale)).status, (await make("")).status]).toEqual([409, 400]);
    expect((await server.json("/audit")).audit).toHaveLength(done);
    const { version } = (await preview()).body;
    await server.send(page("ann"));
    expect((await make(version)).status).toBe(200);
  }
  expect((await erasure.preview()).status).toBe(404);
});
