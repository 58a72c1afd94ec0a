import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { TABLES } from "../../src/core/store.ts";
import { plainContents } from "./leveldb-files.ts";
import { cql, IS_EMBEDDED, openSharedStore, TEST_STORE } from "./test-store.ts";

/** For each word that the store of the server in `cwd` holds, the files or tables that it is in. */
export async function findStored(cwd: string, words: string[]): Promise<Record<string, string[]>> {
  const texts = IS_EMBEDDED ? files(join(cwd, "backstitch-data")) : await tables(cwd);
  const places = (word: string) => texts.flatMap(([place, text]) => (text.includes(word) ? [place] : []));
  return Object.fromEntries(words.flatMap((word) => (places(word).length > 0 ? [[word, places(word)]] : [])));
}

function files(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: "utf8" })
    .filter((name) => statSync(join(folder, name)).isFile())
    .map((name) => [name, Buffer.concat(plainContents(join(folder, name))).toString("latin1")]);
}

async function tables(cwd: string) {
  const settings = parse(readFileSync(join(cwd, "backstitch.yaml"), "utf8")).store;
  const store = TEST_STORE === "bigtable" && (await openSharedStore(settings));
  const rowsOf = async (table: (typeof TABLES)[number]) => {
    // The adapter would pass over its own rows.
    if (!store) return cql(`SELECT * FROM ${settings.keyspace}.${table}`);
    const rows = [];
    for await (const page of store.walk(table)) rows.push(...page);
    return rows;
  };
  return Promise.all(TABLES.map(async (table) => [table, JSON.stringify(await rowsOf(table))]));
}
