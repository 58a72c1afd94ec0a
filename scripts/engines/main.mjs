// Real engines on loopback, for tests and trials. Each start is empty.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { startBigtable } from "./bigtable.mjs";
import { startCassandra } from "./cassandra.mjs";
import { startKafka } from "./kafka.mjs";
import { HOME, isListening, runningIn } from "./processes.mjs";

/** Tests make and empty many keyspaces, and none has to outlive the node, so it need not flush its system tables. */
const QUICK_SCHEMA = ["-Dcassandra.test.flush_local_schema_changes=false", "-Dcassandra.unsafesystem=true"];

const ENGINES = {
  cassandra: { port: 9042, start: (folder) => startCassandra(folder, { flags: QUICK_SCHEMA }) },
  kafka: { port: 9092, start: startKafka },
  bigtable: { port: 8086, start: startBigtable },
};

async function start(name, folder) {
  const { port } = ENGINES[name];
  if (!runningIn(folder)) {
    if (await isListening("127.0.0.1", port))
      throw new Error(`Another program is using ${name}'s port, ${port}.`);
    console.log(`Starting ${name}…`);
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    await ENGINES[name].start(folder);
  }
  console.log(`${name} is on 127.0.0.1:${port}`);
}

async function stop(name, folder) {
  const pid = runningIn(folder);
  if (pid) process.kill(pid, "SIGKILL");
  while (runningIn(folder)) await setTimeout(100);
  rmSync(folder, { recursive: true, force: true });
  console.log(`${name} is stopped`);
}

const words = process.argv.slice(2);
const act = words[0] === "stop" && words.shift() ? stop : start;
try {
  if (words.some((name) => !Object.hasOwn(ENGINES, name)))
    throw new Error(`Usage: npm run engines -- [stop] [${Object.keys(ENGINES).join("] [")}]`);
  const names = words.length > 0 ? words : Object.keys(ENGINES);
  await Promise.all(names.map((name) => act(name, join(HOME, "running", name))));
  if (act === start) console.log("To end them and delete their data, run: npm run engines -- stop");
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
