import assert from "node:assert/strict";
import { audienceSizes } from "../check.ts";
import { inBatches } from "../requests.ts";
import { type Disturbance, sendAll, until } from "./disturbance.ts";

/** A company enters an audience, and all of these people follow it into one of theirs. */
export function companyEnters(people: number): Disturbance {
  const message = (fields: object): string => JSON.stringify({ type: "group", groupId: "acme", ...fields });
  let tookMs = 0;
  return {
    settings: {
      entities: {
        company: { key: "groupId", traits_from: "group", audiences: { paying: 'traits.plan == "pro"' } },
      },
      audiences: { customer: "company.paying" },
    },
    prepare: ({ server }) =>
      sendAll(
        server,
        inBatches(Array.from({ length: people }, (_, index) => message({ userId: `colleague-${index}` }))),
      ),
    async run({ server }, signal) {
      const start = performance.now();
      await sendAll(server, inBatches([message({ traits: { plan: "pro" } })]));
      await until(signal, async () => (await audienceSizes(server)).customer === people);
      tookMs = performance.now() - start;
    },
    async check({ server }) {
      assert.equal((await audienceSizes(server)).customer, people);
      return { "until all had followed, s": tookMs / 1000 };
    },
  };
}
