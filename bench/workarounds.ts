// What each of the embedded store's workarounds for LevelDB gains. The product has no switch for them, so each is
// compared with a copy of the built server in which the workaround's module does nothing.
import assert from "node:assert/strict";
import { cpSync, existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { megabytes, whole } from "./format.ts";
import { ingest } from "./ingest.ts";
import { Installation } from "./installation.ts";
import { type Build, buildIn } from "./options.ts";
import { batchRequests } from "./requests.ts";
import type { Subject } from "./subject.ts";
import { Traffic } from "./traffic.ts";

/** A module of `stores/embedded`, and the source of a module with the same exports that does nothing. */
interface Workaround {
  name: string;
  emptyModule: string;
}

const RECLAIMER: Workaround = {
  name: "reclaimer",
  emptyModule: "export class Reclaimer { notePurged() {} close() {} }",
};

const STORED_DAYS = 60;
const RETENTION = "7d";
/** Longer than the reclaimer waits after a purge. */
const DISK_AT_REST_MS = 4000;

export function measureWorkarounds(events: number): Promise<void> {
  return Installation.run("embedded", async (filled) => {
    const traffic = Traffic.ofEvents(events);
    const server = await filled.startServer();
    await ingest(server, { events, requests: batchRequests(traffic.events(events, STORED_DAYS)) });
    await server.stop();
    console.log(
      `\nDisk after ${whole(events)} events of ${STORED_DAYS} days get a retention of ${RETENTION}`,
    );
    await compareDisk(filled);
  });
}

/** One run of each build is enough, since sizes do not depend on the machine's speed. */
async function compareDisk(filled: Installation): Promise<void> {
  for (const build of [buildIn("."), buildWithout(RECLAIMER)]) {
    await onCopyOf(filled, async (installation) => {
      const server = await installation.startServer({ build, settings: { retention: RETENTION } });
      const before = server.diskBytes();
      await untilDiskAtRest(server);
      console.log(`  ${build.name.padEnd(26)} from ${megabytes(before)} to ${megabytes(server.diskBytes())}`);
    });
  }
}

function buildWithout({ name, emptyModule }: Workaround): Build {
  const folder = `build/bench/without-${name}`;
  rmSync(folder, { recursive: true, force: true });
  for (const part of ["dist", "package.json"]) cpSync(part, join(folder, part), { recursive: true });
  const file = join(folder, `dist/stores/embedded/${name}.js`);
  assert(existsSync(file), `The build has no ${name}.js to replace`);
  writeFileSync(file, emptyModule);
  return buildIn(folder, `without ${name}`);
}

function onCopyOf<Result>(
  filled: Installation,
  work: (copy: Installation) => Promise<Result>,
): Promise<Result> {
  return Installation.run("embedded", (copy) => {
    cpSync(join(filled.folder, "store"), join(copy.folder, "store"), { recursive: true });
    return work(copy);
  });
}

async function untilDiskAtRest(server: Subject): Promise<void> {
  for (let before = -1; before !== server.diskBytes(); await setTimeout(DISK_AT_REST_MS)) {
    await server.untilIdle();
    before = server.diskBytes();
  }
}
