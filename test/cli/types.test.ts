import { spawnSync } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { runCli, tempFolder } from "../support/server.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));

const CONFIG = `
attributes:
  orders: { event: Paid, aggregate: count }
  last_paid: { event: Paid, aggregate: last, of: time }
  cart: { aggregate: tally, by: properties.sku, of: properties.quantity }
  tier: { value: 'orders > 9 ? "gold" : "standard"' }
audiences: { buyer: orders > 0 }
entities:
  company: { key: groupId, attributes: { seats: { aggregate: count } }, audiences: { big: seats > 9 } }
  device: { key: ids.device_id }
actions: { thank: { on: { event: Paid } } }`;

const PROGRAM = `import { Backstitch } from "backstitch/client";
import type { Schema } from "./schema.js";
const client = new Backstitch<Schema>({ url: "http://127.0.0.1", secretKey: "key" });
const { attributes, audiences } = (await client.profile("user_id:1"))!;
const { actions } = await client.decide({ event: "Paid", userId: 1 });
export const figures: [number, string | null, number] = [attributes.orders, attributes.last_paid, attributes.cart[0].total];
const company = (await client.entity("company", "acme"))!;
const change = (await client.changes().next()).value as import("backstitch/client").Change<Schema>;
export const ofCompany: [number, boolean, boolean] = [company.attributes.seats, company.audiences.includes("big"), change.audience === "company.big"];
export const facts = [attributes.tier === "gold", audiences.includes("buyer"), actions[0].name === "thank"];`;

const MISTAKES = [
  "attributes.order;",
  "attributes.last_paid.length;",
  'attributes.tier === "Gold";',
  'audiences.includes("buyers");',
  'actions[0].name === "thanks";',
  'client.entity("compnay", "acme");',
  "company.attributes.orders;",
  'change.audience === "device.big";',
];

/** A user's project, with the package installed. */
function project(program: string) {
  const cwd = tempFolder();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/backstitch"), "junction");
  writeFileSync(join(cwd, "package.json"), '{"type": "module"}');
  writeFileSync(join(cwd, "main.ts"), program);
  return cwd;
}

test("the printed types compile against the client, and catch wrong names", async () => {
  const cwd = project([PROGRAM, ...MISTAKES].join("\n"));
  writeFileSync(join(cwd, "backstitch.yaml"), CONFIG);
  writeFileSync(join(cwd, "schema.ts"), (await runCli(["types"], { cwd })).stdout);
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const flags = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022", "--pretty", "false"];
  const { stdout } = spawnSync(process.execPath, [tsc, ...flags, "main.ts"], { cwd, encoding: "utf8" });
  const faults = stdout.split("\n").filter((line) => line.includes("error TS"));
  expect(
    faults.map((line) => line.split(",")[0]),
    stdout,
  ).toEqual(MISTAKES.map((_, index) => `main.ts(${PROGRAM.split("\n").length + index + 1}`));
});

test("the console compiles against the API's types", () => {
  const tsc = join(ROOT, "node_modules/typescript/bin/tsc");
  const { stdout, status } = spawnSync(process.execPath, [tsc, "-p", "src/console"], {
    cwd: ROOT,
    encoding: "utf8",
  });
  expect([stdout, status]).toEqual(["", 0]);
});

test("the client bundles for a browser, alone", async () => {
  const { metafile, outputFiles } = await build({
    absWorkingDir: project('export { Backstitch } from "backstitch/client";'),
    ...{ entryPoints: ["main.ts"], platform: "browser", format: "esm", bundle: true, minify: true },
    ...{ write: false, metafile: true },
  });
  expect(Object.keys(metafile.inputs)).toEqual([expect.stringMatching(/client\.js$/), "main.ts"]);
  expect(outputFiles[0].text).not.toMatch(/\b(process|Buffer|require)\b/);
  expect(outputFiles[0].contents.length).toBeLessThan(4000);
});
