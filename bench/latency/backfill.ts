import assert from "node:assert/strict";
import { audienceSizes } from "../check.ts";
import { inBatches } from "../requests.ts";
import { fromNewUsers } from "../traffic.ts";
import { type Disturbance, sendAll, until } from "./disturbance.ts";

/** A reload lowers an audience's threshold, so that all of these profiles enter it. */
export function backfill(profiles: number): Disturbance {
  return {
    settings: {
      attributes: { trials: { event: "Trial Started", aggregate: "count" } },
      audiences: { on_trial: "trials >= 2" },
    },
    prepare: ({ server }) => sendAll(server, inBatches(fromNewUsers("Trial Started", profiles))),
    async run({ installation, server }, signal) {
      await installation.reload(server, { audiences: { on_trial: "trials >= 1" } });
      await until(signal, async () => (await audienceSizes(server)).on_trial === profiles);
    },
    async check({ server }) {
      assert.equal((await audienceSizes(server)).on_trial, profiles);
      return {};
    },
  };
}
