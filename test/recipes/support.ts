import { readFileSync } from "node:fs";
import { parseConfig } from "../../src/core/config/yaml.ts";
import { NAMESPACE } from "../support/harness.ts";
import { Stage } from "../support/stage.ts";

const ENVIRONMENT = { WEBHOOK_URL: "http://127.0.0.1/hooks", WEBHOOK_SECRET: "c2VjcmV0" };

/** Runs a file of examples/. The namespace is pinned, so that ids and buckets are the same in every run. */
export function play(name: string) {
  const text = readFileSync(new URL(`../../examples/${name}.yaml`, import.meta.url), "utf8");
  return Stage.start(parseConfig(`${text}\nidentity: { namespace: ${NAMESPACE} }`, name, ENVIRONMENT));
}
