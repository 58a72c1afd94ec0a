import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { identify } from "../support/messages.ts";
import { command, erase } from "../support/operator.ts";
import { startServer } from "../support/server.ts";

test("an address that two accounts share erases nobody, and an undated row brings nobody back", async () => {
  const server = await startServer();
  const email = "family@example.com";
  const users = [identify("ann", { email }), identify("bob", { email })];
  writeFileSync(join(server.cwd, "users.jsonl"), users.map((user) => JSON.stringify(user)).join("\n"));
  expect(await command(server, "import", "users.jsonl")).toMatchObject({ code: 0 });
  const [ann, bob] = await Promise.all(["user_id:ann", "user_id:bob"].map(server.profile));
  expect(await erase(server, `email:${email}`)).toMatchObject({
    status: 409,
    body: { detail: expect.stringContaining(bob.id), profiles: [ann, bob] },
  });

  // A guest's checkout gives the address a profile of its own, which is still not the only one that has it.
  await server.send(identify({ anonymousId: "guest-laptop" }, { email }));
  const guest = await server.profile(`email:${email}`);
  expect(await erase(server, `email:${email}`)).toMatchObject({
    status: 409,
    body: { profiles: [ann, bob, guest] },
  });
  for (const { id } of [guest, ann]) expect((await erase(server, id)).status).toBe(200);

  expect(await command(server, "import", "users.jsonl")).toMatchObject({ code: 0 });
  expect(await server.profile("user_id:ann")).toBeUndefined();
  expect(await server.profile(`email:${email}`)).toMatchObject({ id: bob.id, eventCount: 1 });
});
