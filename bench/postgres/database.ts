import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdirSync } from "node:fs";
import { join, resolve } from "node:path";

/** fsync and synchronous_commit stay on. It listens only on a socket in its folder. */
const SETTINGS = [
  "listen_addresses=",
  "shared_buffers=2GB",
  "max_wal_size=16GB",
  "wal_buffers=64MB",
  "work_mem=64MB",
  "jit=off",
];

/** A PostgreSQL of its own, from the programs that `pg_config` names. */
export class Database {
  readonly folder: string;
  readonly process: ChildProcess;
  readonly started: Promise<void>;
  readonly #exited: Promise<unknown>;

  constructor(parent: string) {
    const programs = execFileSync("pg_config", ["--bindir"], { encoding: "utf8" }).trim();
    this.folder = resolve(parent, "pg");
    mkdirSync(this.folder);
    // PostgreSQL refuses to run as root.
    const uid = process.getuid?.() === 0 ? Number(execFileSync("id", ["-u", "postgres"])) : undefined;
    if (uid) for (const folder of [parent, this.folder]) chownSync(folder, uid, -1);
    execFileSync(join(programs, "initdb"), ["-D", this.folder, "-U", "bench", "-E", "UTF8", "--locale=C"], {
      uid,
      stdio: "pipe",
    });
    const options = ["-D", this.folder, "-k", this.folder, ...SETTINGS.flatMap((setting) => ["-c", setting])];
    this.process = spawn(join(programs, "postgres"), options, { uid });
    this.#exited = once(this.process, "close");
    this.started = new Promise((ready, fail) => {
      let log = "";
      this.process.stderr?.on("data", (text) => {
        log += text;
        if (log.includes("ready to accept connections")) ready();
      });
      this.#exited.then(() => fail(new Error(`PostgreSQL did not start: ${log}`)), fail);
    });
  }

  async stop(): Promise<void> {
    this.process.kill("SIGQUIT");
    await this.#exited;
  }
}
