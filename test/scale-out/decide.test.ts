import { expect, test } from "vitest";
import { call } from "../support/http.ts";
import { login, page } from "../support/messages.ts";
import { startServer } from "../support/server.ts";
import { newSharedStore } from "../support/test-store.ts";

test.each(["cassandra", "bigtable"])(
  "on %s, 100 concurrent decisions across three servers and two devices fire a cap of 1 once",
  async (type) => {
    const config = {
      // The burst makes writes slow, and nothing here waits for them to settle.
      store: newSharedStore(type, { settling_time: "30s", lease_time: "30s" }),
      actions: { offer: { on: { event: "page" }, cap: { count: 1 } } },
    };
    const servers = await Promise.all([0, 1, 2].map(() => startServer({ config })));
    await servers[0].send(login("ann", "phone"), login("ann", "laptop"));
    const ask = (index: number, server = index) =>
      call(
        `${servers[server % 3].url}/api/decide`,
        page({ anonymousId: index % 2 ? "phone" : "laptop", messageId: `m${index}` }),
      );

    const answers = await Promise.all(Array.from({ length: 100 }, (_, index) => ask(index)));
    expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
    const winners = answers.flatMap(({ body }, index) => body.actions.map(() => index));
    expect(winners).toHaveLength(1);
    expect((await ask(winners[0], winners[0] + 1)).body).toMatchObject({
      profile: { eventCount: 102 },
      actions: [{ name: "offer" }],
    });
  },
);
