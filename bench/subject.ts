import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Connection, getRequest, SECRET_KEY } from "./connection.ts";
import { bytesWrittenBy, cpuSecondsOf, MemoryWatch, mainThreadSecondsOf } from "./usage.ts";

const POLL_MS = 10;
/** On a shared store, asking for the status takes a scan of every shard. */
const SHARED_POLL_MS = 500;

export interface Particulars {
  config?: object;
  keepsLists?: boolean;
  /** The process of the server's database, whose CPU time is counted as the server's. */
  helperPid?: number | undefined;
}

/** A server under measurement, in its own process. Paths are from the root of the checkout. */
export class Subject {
  port = 0;
  log = "";
  /** Set only for a Backstitch server. */
  config: object | undefined;
  readonly keepsLists: boolean;
  readonly started: Promise<void>;
  readonly #child: ChildProcess;
  readonly #exited: Promise<unknown>;
  readonly #memory: MemoryWatch;
  readonly #helperPid: number | undefined;
  readonly #folder: string;

  constructor(args: string[], folder: string, { config, keepsLists = false, helperPid }: Particulars = {}) {
    this.config = config;
    this.keepsLists = keepsLists;
    this.#helperPid = helperPid;
    const flags = process.env.BENCH_NODE_FLAGS?.match(/\S+/g) ?? [];
    const child = spawn(process.execPath, [...flags, ...args], {
      env: { ...process.env, BACKSTITCH_SECRET_KEY: SECRET_KEY },
    });
    this.#child = child;
    this.#memory = new MemoryWatch(child.pid);
    this.#folder = folder;
    this.#exited = once(child, "close");
    child.stderr.on("data", (text) => {
      this.log += text;
    });
    this.started = Promise.race([once(child.stdout, "data"), this.#exited]).then((greeting) => {
      this.port = Number(/:(\d+)$/m.exec(String(greeting))?.[1]);
      if (!this.port) throw new Error("The server did not start");
    });
  }

  async stop(signal?: NodeJS.Signals): Promise<void> {
    this.#memory.stop();
    this.#child.kill(signal);
    await this.#exited;
  }

  async get<Answer>(path: string, method = "GET"): Promise<Answer> {
    const connection = new Connection(this.port);
    return JSON.parse(await connection.send(getRequest(path, method)).finally(() => connection.close()));
  }

  async untilIdle(): Promise<void> {
    for (;;) {
      const { backlog, cluster } = await this.get<{ backlog: number; cluster?: object }>("/api/status");
      if (backlog === 0) return;
      await setTimeout(cluster ? SHARED_POLL_MS : POLL_MS);
    }
  }

  peakMemoryBytes(): number {
    return this.#memory.peakBytes;
  }

  cpuSeconds(): number {
    return cpuSecondsOf(this.#child.pid) + cpuSecondsOf(this.#helperPid);
  }

  mainThreadSeconds(): number {
    return mainThreadSecondsOf(this.#child.pid);
  }

  bytesWritten(): number {
    return bytesWrittenBy(this.#child.pid);
  }

  /** By default PostgreSQL's log is left out. It is recycled, so it is no cost of an event. */
  diskBytes(counts = (file: string): boolean => !file.includes("pg_wal")): number {
    const files = readdirSync(this.#folder, { recursive: true, encoding: "utf8" });
    const sizeOf = (file: string): number =>
      statSync(join(this.#folder, file), { throwIfNoEntry: false })?.size ?? 0;
    return files.filter(counts).reduce((total, file) => total + sizeOf(file), 0);
  }
}
