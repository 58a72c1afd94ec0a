// Writes to an embedded store until it is killed, and prints the number of each write that has resolved.
import { writeSync } from "node:fs";
import { EmbeddedStore } from "../../dist/stores/embedded/embedded.js";
import { SIZES, writeNumbered } from "./numbered-writes.mjs";

const WRITES_AT_ONCE = 3;

const [folder, first] = process.argv.slice(2);
const store = await EmbeddedStore.open(folder, SIZES);
let next = Number(first);
for (let writer = 0; writer < WRITES_AT_ONCE; writer++) void keepWriting();

async function keepWriting() {
  for (;;) {
    const number = next++;
    await store.write(writeNumbered(number));
    writeSync(1, `${number}\n`);
  }
}
