import { expect, test } from "vitest";
import { replay } from "../support/memberships.ts";
import { identify } from "../support/messages.ts";
import { EVENTUALLY } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";

const config = { audiences: { pro: 'traits.plan == "pro"', nobody: 'traits.plan == "none"' } };
const plan = (name: string, ...users: string[]) => users.map((user) => identify(user, { plan: name }));

async function listen(server, query = "", more = {}) {
  const headers = { authorization: `Bearer ${SECRET_KEY}`, accept: "text/event-stream", ...more };
  const response = await fetch(`${server.url}/api/changes${query}`, { headers });
  let text = "";
  const ended = (async () => {
    for await (const piece of response.body.pipeThrough(new TextDecoderStream())) text += piece;
  })().then(() => "cleanly", String);
  const events = () =>
    [...text.matchAll(/^id: (.+)\ndata: (.+)\n\n/gm)].map(([, id, data]) => ({
      id,
      change: JSON.parse(data),
    }));
  return { response, ended, events };
}

test("the feed, page by page, gives the member lists", async () => {
  const server = await startServer({ config });
  await server.send(...plan("pro", ..."abcdef"));
  await server.settled();
  const latest = await server.json("/changes?cursor=latest");
  expect(latest.changes).toEqual([]);
  await server.send(...plan("free", "a"));
  await server.settled();
  const { id: profile } = await server.profile("user_id:a");
  expect((await server.json(`/changes?cursor=${latest.cursor}`)).changes).toEqual([
    {
      id: expect.any(String),
      type: "exited",
      profile,
      audience: "pro",
      time: expect.any(String),
      cause: "event",
    },
  ]);

  const pages = [];
  while (pages.length < 4)
    pages.push(await server.json(`/changes?limit=3&cursor=${pages.at(-1)?.cursor ?? ""}`));
  expect(pages.map(({ changes }) => changes.length)).toEqual([3, 3, 1, 0]);
  expect(pages[3].cursor).toBe(pages[2].cursor);
  const changes = pages.flatMap((each) => each.changes);

  const first = await server.json("/audiences/pro/members?limit=3");
  const second = await server.json(`/audiences/pro/members?limit=3&cursor=${first.next}`);
  expect([[...first.members, ...second.members], second.next]).toEqual([
    replay(changes).pro.map((id) => ({ id, since: changes.find((each) => each.profile === id).time })),
    null,
  ]);
  expect((await server.json("/audiences")).audiences).toEqual([
    { name: "pro", size: 5 },
    { name: "nobody", size: 0 },
  ]);

  for (const [path, status, detail] of [
    ["/changes?cursor=nonsense", 400, "cursor is not"],
    ["/changes?cursor=zzzz.0", 410, "not from this store"],
    ["/changes?limit=0", 400, "from 1 to 1000"],
    ["/audiences/pros/members", 404, 'Did you mean "pro"?'],
  ])
    expect(await (await server.api(path)).json(), path).toMatchObject({
      status,
      detail: expect.stringContaining(detail),
    });
});

test("server-sent events resume after the last id, and end when the server stops", async () => {
  const server = await startServer({ config });
  const live = await listen(server, "?cursor=latest");
  expect(live.response.headers.get("content-type")).toBe("text/event-stream");
  await server.send(...plan("pro", ..."abc"));
  await expect.poll(live.events, EVENTUALLY).toHaveLength(3);

  const [first, ...missed] = live.events();
  const resumed = await listen(server, "?cursor=latest", { "last-event-id": first.id });
  await expect.poll(resumed.events, EVENTUALLY).toHaveLength(2);
  const idsOf = (events) => events.map(({ change }) => change.id).sort();
  expect(idsOf(resumed.events())).toEqual(idsOf(missed));
  expect((await listen(server, "", { "last-event-id": "zzzz.0" })).response.status).toBe(410);

  expect((await server.stop()).code).toBe(0);
  expect([await live.ended, await resumed.ended]).toEqual(["cleanly", "cleanly"]);
});
