import { existsSync, readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { TABLES } from "../src/core/store.ts";

// Each rule is a function from a source file to its violations. It is run on every file in `src`, and also on a
// made-up file that breaks it, which shows that the rule can fail.

const SOURCE = fileURLToPath(new URL("../src", import.meta.url));

/** A folder may import only the folders of earlier ranks. Folders of one rank do not import each other. */
const RANKS = [
  ["util"],
  ["core"],
  ["api"],
  ["protocols", "stores"],
  ["engine"],
  ["server", "connectors"],
  ["cli"],
];
/** These run in a browser or in a user's program, and may import nothing but the API's types. */
const CLIENTS = ["client", "console"];
const ENGINE_FOLDERS = [
  ...["storage", "coordination", "jobs", "identity", "ingest"],
  ...["profiles", "audiences", "actions", "removal", "admin"],
];
/** The only files directly in `engine`. They come after its folders, in this order. */
const WIRING = ["foundation.ts", "background.ts", "wiring.ts", "engine.ts"];

interface Source {
  /** Relative to `src`, with forward slashes. */
  path: string;
  text: string;
}

const sources: Source[] = readdirSync(SOURCE, { recursive: true, encoding: "utf8" })
  .filter((name) => /\.tsx?$/.test(name) && !name.endsWith(".test.ts"))
  .map((name) => ({ path: name.replaceAll("\\", "/"), text: readFileSync(`${SOURCE}/${name}`, "utf8") }));

function importsOf({ path, text }: Source) {
  const statements = /(?:^(?:import|export)( type)?\b[^;"(]*?|import\(\s*)"(\.[^"]+\.tsx?)"/gm;
  return [...text.matchAll(statements)].map(([, type, target]) => ({
    target: posix.join(posix.dirname(path), target),
    isType: type !== undefined,
  }));
}

const topOf = (path: string) => path.split("/")[0];
const rankOf = (path: string) => RANKS.findIndex((rank) => rank.includes(topOf(path)));
const engineRankOf = (path: string) => [...ENGINE_FOLDERS, ...WIRING].indexOf(path.split("/")[1]);
const matchesOf = ({ text }: Source, pattern: RegExp) =>
  text.replace(/^\s*(\/\/|\/?\*).*$/gm, "").match(new RegExp(pattern, "g")) ?? [];

function againstTopOrder(source: Source) {
  const top = topOf(source.path);
  const isAllowed = ({ target, isType }: { target: string; isType: boolean }) => {
    if (topOf(target) === top) return true;
    if (!CLIENTS.includes(top)) return rankOf(target) >= 0 && rankOf(target) < rankOf(source.path);
    return (topOf(target) === "api" && isType) || (top === "console" && topOf(target) === "client");
  };
  if (rankOf(source.path) < 0 && !CLIENTS.includes(top)) return ["a folder with no rank"];
  return importsOf(source)
    .filter((each) => !isAllowed(each))
    .map(({ target }) => target);
}

function againstEngineOrder(source: Source) {
  if (topOf(source.path) !== "engine") return [];
  if (engineRankOf(source.path) < 0) return ["neither in a known folder nor a part of the wiring"];
  return importsOf(source)
    .map(({ target }) => target)
    .filter((target) => topOf(target) === "engine" && engineRankOf(target) > engineRankOf(source.path));
}

function pastTheFacade(source: Source) {
  if (topOf(source.path) === "engine") return [];
  return importsOf(source)
    .map(({ target }) => target)
    .filter((target) => topOf(target) === "engine" && target !== "engine/engine.ts");
}

/** The code above the stores. Elsewhere in it, a mutation that storage has made may be passed to `write`. */
const usesStore = ({ path }: Source) => ["engine", "server", "connectors", "cli"].includes(topOf(path));

function rowsOutsideStorage(source: Source) {
  if (!usesStore(source) || source.path.startsWith("engine/storage/")) return [];
  return (
    [
      new RegExp(`\\btable(?::| [!=]==) "(?:${TABLES.join("|")})"`),
      /\bpartition\b[,:]|\.partition\b/,
      /[sS]tore\s*\.(?:get|scan|walk|deleteRange|compareAndSet)\(/,
      /\b(?:getOne|scanOne|scanAll|scanPages|RowKey|TABLES)\b/,
    ]
      // Kafka has partitions too.
      .filter((pattern) => topOf(source.path) === "engine" || !pattern.source.includes("partition"))
      .flatMap((pattern) => matchesOf(source, pattern))
  );
}

function sharingOutsideCoordination(source: Source) {
  if (!usesStore(source) || source.path.startsWith("engine/coordination/")) return [];
  // A store that wraps another only passes the member on.
  const text = source.text.replace("sharing: store.sharing,", "");
  return matchesOf(
    { ...source, text },
    /\.sharing\b|[{,] sharing\b[,: ]|\b(?:Local|Distributed)(?:Coordinator|Journal)\b/,
  );
}

function impurityInCore(source: Source) {
  const impure = /"node:(?!crypto")|Date\.now|new Date\(\)|DateTime\.now|process\.env/;
  return topOf(source.path) === "core" ? matchesOf(source, impure) : [];
}

describe.each([
  {
    name: "a top folder imports only those before it",
    rule: againstTopOrder,
    broken: [
      ["core/a.ts", 'import { b } from "../engine/engine.ts";'],
      ["stores/a.ts", 'export {\n  b,\n} from "../protocols/b.ts";'],
      ["server/a.ts", 'const b = await import("../cli/b.ts");'],
      ["engine/a.ts", 'import "../client/b.ts";'],
      ["client/a.ts", 'import { schema } from "../api/b.ts";'],
      ["console/a.tsx", 'import type { Event } from "../core/event.ts";'],
      ["misc/a.ts", ""],
    ],
  },
  {
    name: "a folder of the engine imports only those before it, so there is no cycle",
    rule: againstEngineOrder,
    broken: [
      ["engine/audiences/a.ts", 'import type { Outbox } from "../actions/outbox.ts";'],
      ["engine/admin/export/a.ts", 'import type { Foundation } from "../../foundation.ts";'],
      ["engine/loose.ts", ""],
    ],
  },
  {
    name: "the rest of the program imports only the engine's facade",
    rule: pastTheFacade,
    broken: [["server/a.ts", 'import type { Page } from "../engine/storage/page.ts";']],
  },
  {
    name: "only engine/storage names a table or touches rows",
    rule: rowsOutsideStorage,
    broken: [
      ["engine/actions/a.ts", 'const range = { table: "firings" };'],
      ["engine/removal/a.ts", "const key = row.partition;"],
      ["server/a.ts", "await this.#store.get(keys);"],
      ["engine/jobs/a.ts", "await scanAll(store, range);"],
    ],
  },
  {
    name: "only engine/coordination asks whether the store is shared",
    rule: sharingOutsideCoordination,
    broken: [
      ["engine/storage/a.ts", "if (store.sharing) wait();"],
      ["engine/jobs/a.ts", "const { sharing } = store;"],
      ["engine/wiring.ts", "if (coordinator instanceof LocalCoordinator) wait();"],
    ],
  },
  {
    name: "the core has no I/O and no clock",
    rule: impurityInCore,
    broken: [["core/a.ts", "const now = Date.now();"]],
  },
])("$name", ({ rule, broken }) => {
  test("in src", () => {
    expect(sources.flatMap((source) => rule(source).map((found) => `${source.path}: ${found}`))).toEqual([]);
  });

  test.each(broken)("and %s would break it with %j", (path, text) => {
    expect(rule({ path, text })).not.toEqual([]);
  });
});

test("the rules are given every folder", () => {
  const paths = sources.map(({ path }) => path);
  expect(new Set(paths.map(topOf))).toEqual(new Set([...RANKS.flat(), ...CLIENTS]));
  expect(new Set(paths.filter((path) => topOf(path) === "engine").map((path) => path.split("/")[1]))).toEqual(
    new Set([...ENGINE_FOLDERS, ...WIRING]),
  );
});

test("every file that ARCHITECTURE.md names exists", () => {
  const root = fileURLToPath(new URL("..", import.meta.url));
  const named = [...readFileSync(`${root}/ARCHITECTURE.md`, "utf8").matchAll(/`([\w/.-]+\.tsx?)`/g)].map(
    ([, path]) => path,
  );
  expect(named).toContain("engine/engine.ts");
  expect(named.filter((path) => !existsSync(`${SOURCE}/${path}`) && !existsSync(`${root}/${path}`))).toEqual(
    [],
  );
});
