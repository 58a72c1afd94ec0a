import { describe, expect, test } from "vitest";
import { EmbeddedStore } from "../../src/stores/embedded.ts";
import { embeddedStore, rowsOf } from "../support/harness.ts";
import { MemoryStore } from "../support/memory-store.ts";
import { tempFolder } from "../support/server.ts";
import { storeContract } from "./contract.ts";

describe("the in-memory store", () => storeContract(async () => new MemoryStore()));

describe("the embedded store", () => {
  storeContract(embeddedStore);

  test("finishes the writes under way when it is closed", async () => {
    const folder = tempFolder();
    const store = await EmbeddedStore.open(folder);
    const written = store.write([{ table: "meta", partition: "p", key: "k", value: "v" }]);
    await Promise.all([store.close(), written]);
    expect(await rowsOf(await embeddedStore(folder), "meta")).toEqual([
      { partition: "p", key: "k", value: "v" },
    ]);
  });
});
