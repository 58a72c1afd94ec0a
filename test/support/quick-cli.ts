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

/** The command line, and the thread that it starts for large bodies. */
const PROGRAMS = {
  main: "dist/cli/main.js",
  "preparer-thread": "dist/server/collect/threads/preparer-thread.js",
};

/** V8 caches the code of a script, which can have no `import` statement and no `import.meta`. */
const asScript = (folder: string): Plugin => ({
  name: "as-script",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]/ }, ({ path, kind }) => {
      if (!isBuiltin(path) && !UNBUNDLED.test(path)) return undefined;
      return kind === "require-call" ? { path, external: true } : { path, namespace: "required" };
    });
    bundler.onLoad({ filter: /./, namespace: "required" }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
    bundler.onLoad({ filter: /\.m?js$/ }, ({ path }) => {
      // This module finds the thread's program beside itself.
      const place = path.endsWith("preparer-pool.js") ? join(folder, "main.js") : path;
      const source = readFileSync(path, "utf8").replace(/^#!.*/, "");
      return { contents: source.replaceAll("import.meta.url", JSON.stringify(pathToFileURL(place))) };
    });
  },
});

/** Runs the bundle of its own name. With FILL_CACHE set, it leaves the code that the run has compiled. */
const LAUNCHER = `const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const [filename, cache] = [".bundle.js", ".cache"].map((ending) => __filename.replace(/\\.js$/, ending));
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
const script = new (require("node:vm").Script)(readFileSync(filename, "utf8"), { filename, cachedData });
if (process.env.FILL_CACHE) process.on("exit", () => writeFileSync(cache, script.createCachedData()));
script.runInThisContext()(require);
`;

/** Vitest's global set-up. `server.ts` is given the launcher's path. */
export default async function setUp(project: TestProject) {
  // Inside the checkout, from where the unbundled packages can be found.
  mkdirSync("build", { recursive: true });
  const folder = mkdtempSync(resolve("build/quick-cli-"));
  await build({
    ...{ entryPoints: PROGRAMS, outdir: folder, entryNames: "[name].bundle" },
    ...{ bundle: true, platform: "node", format: "esm", plugins: [asScript(folder)] },
    banner: { js: '(async (require) => { "use strict";' },
    footer: { js: "})" },
  });
  writeFileSync(join(folder, "package.json"), '{ "type": "commonjs" }');
  for (const name of Object.keys(PROGRAMS)) writeFileSync(join(folder, `${name}.js`), LAUNCHER);
  const main = join(folder, "main.js");
  execFileSync(process.execPath, [main, "--version"], {
    env: { FILL_CACHE: "1" },
  });
  project.provide("quickCli", main);
  return () => rmSync(folder, { recursive: true });
}
