import { expect, test } from "vitest";
import { withNamespace } from "../support/harness.ts";
import { call } from "../support/http.ts";
import { IS_FULL } from "../support/scale.ts";
import { startServer } from "../support/server.ts";
import { newSharedStore } from "../support/test-store.ts";

const PEOPLE = IS_FULL ? 80 : 32;
const ROUNDS_EACH = 125;
const AT_ONCE = 16;
const ROUNDS_PER_MERGE = 50;

const attributes = {
  spend: { aggregate: "sum", of: "properties.total" },
  orders_7d: { aggregate: "count", window: "7d", once_per: "properties.order" },
};

test.each(["cassandra", "bigtable"])(
  `on %s, ${PEOPLE * ROUNDS_EACH} writes to one of three servers are each in the next read from another`,
  async (type) => {
    // With a fixed namespace, the same people fall to each server in every run.
    const config = withNamespace({ store: newSharedStore(type), attributes });
    const servers = await Promise.all([0, 1, 2].map(() => startServer({ config })));
    let reads = 0;

    const live = async (userId: string) => {
      const expected = { eventCount: 0, attributes: { spend: 0, orders_7d: 0 } };
      const write = async (server: number, who: object) => {
        const properties = { total: ++expected.eventCount, order: ++expected.attributes.orders_7d };
        expected.attributes.spend += properties.total;
        const { status } = await call(`${servers[server % 3].url}/v1/track`, {
          event: "Paid",
          properties,
          ...who,
        });
        expect(status).toBe(200);
      };
      let ref = `user_id:${userId}`;
      for (let round = 0; round < ROUNDS_EACH; round++) {
        if (round % ROUNDS_PER_MERGE === ROUNDS_PER_MERGE - 1) {
          // A new phone's cookie reaches the account only through links that all three servers write at once.
          const [anonymousId, context] = [
            `${userId}-cookie-${round}`,
            { device: { id: `${userId}-phone-${round}` } },
          ];
          await Promise.all([
            write(0, { anonymousId }),
            write(1, { anonymousId, context }),
            write(2, { userId, context }),
          ]);
          ref = `anonymous_id:${anonymousId}`;
        } else {
          await write(round, { userId });
        }
        const { body } = await call(`${servers[(round + 1 + (reads % 2)) % 3].url}/api/profiles/${ref}`);
        expect({ eventCount: body.eventCount, attributes: body.attributes }, JSON.stringify(body)).toEqual(
          expected,
        );
        reads++;
      }
    };
    const people = Array.from({ length: PEOPLE }, (_, index) => `person-${index}`).values();
    const rollupSteps = async () =>
      Promise.all(servers.map(async (server) => (await server.json("/status")).rollupSteps));
    await Promise.all(
      Array.from({ length: AT_ONCE }, async () => {
        for (const userId of people) await live(userId);
      }),
    );

    expect(reads).toBe(PEOPLE * ROUNDS_EACH);
    expect(Math.min(...(await rollupSteps()))).toBeGreaterThan(IS_FULL ? 5 : 0);
  },
);
