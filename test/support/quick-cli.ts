import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Plugin } from "esbuild";
import type { TestProject } from "vitest/node";

// Tests start the command line hundreds of times, and Node spends most of each start on finding and compiling
// modules. This joins dist/ and its dependencies into one script, and keeps V8's compiled code for it.

/** These find files of their own at run time. */
const UNBUNDLED = /^(classic-level|cassandra-driver|google-gax|@google-cloud\/|@platformatic\/kafka)/;

/** V8 caches the code of a script, which can have no `import` statement and no `import.meta`. */
const asScript: Plugin = {
  name: "as-script",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]/ }, ({ path, kind }) => {
      if (!isBuiltin(path) && !UNBUNDLED.test(path)) return undefined;
      return kind === "require-call" ? { path, external: true } : { path, namespace: "required" };
    });
    bundler.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
    bundler.onLoad({ filter: /\.m?js$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8")
        .replace(/^#!.*/, "")
        .replaceAll("import.meta.url", JSON.stringify(pathToFileURL(path))),
    }));
  },
};

const LAUNCHER = `const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const [filename, cache] = [__dirname + "/bundle.js", __dirname + "/bundle.cache"];
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
const script = new (require("node:vm").Script)(readFileSync(filename, "utf8"), { filename, cachedData });
if (!cachedData) process.on("exit", () => writeFileSync(cache, script.createCachedData()));
script.runInThisContext()(require);
`;

/** Vitest's global set-up. `server.ts` is given the launcher's path. */
export default async function setUp(project: TestProject) {
  // Inside the checkout, from where the unbundled packages can be found.
  mkdirSync("build", { recursive: true });
  const folder = mkdtempSync(resolve("build/quick-cli-"));
  await build({
    entryPoints: ["dist/cli/main.js"],
    outfile: join(folder, "bundle.js"),
    ...{ bundle: true, platform: "node", format: "esm", plugins: [asScript] },
    banner: { js: '(async (require) => { "use strict";' },
    footer: { js: "})" },
  });
  const launcher = join(folder, "main.cjs");
  writeFileSync(launcher, LAUNCHER);
  // The first run leaves the cache.
  execFileSync(process.execPath, [launcher, "--version"]);
  project.provide("quickCli", launcher);
  return () => rmSync(folder, { recursive: true });
}
