import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Connection, getRequest, SECRET_KEY } from "./connection.ts";

/** A server under measurement, in its own process. Paths are from the root of the checkout. */
export class Subject {
  readonly port: number;
  readonly #child: ChildProcess;
  readonly #folder: string;

  private constructor(child: ChildProcess, port: number, folder: string) {
    this.#child = child;
    this.port = port;
    this.#folder = folder;
  }

  static async run<Result>(
    name: "floor" | "backstitch",
    work: (subject: Subject) => Promise<Result>,
  ): Promise<Result> {
    // Not the system's temporary folder, which may be in memory.
    const folder = mkdtempSync("build/bench-data-");
    const args =
      name === "floor"
        ? ["build/bench/floor.js", join(folder, "log")]
        : ["dist/cli/main.js", "serve", "--config", "bench/backstitch.yaml", "--data", folder, "--port", "0"];
    const flags = process.env.BENCH_NODE_FLAGS?.split(" ") ?? [];
    const child = spawn(process.execPath, [...flags, ...args], {
      env: { ...process.env, BACKSTITCH_SECRET_KEY: SECRET_KEY },
    });
    const exited = once(child, "close");
    let log = "";
    child.stderr.on("data", (text) => {
      log += text;
    });
    try {
      const [greeting] = await Promise.race([once(child.stdout, "data"), exited]);
      return await work(new Subject(child, Number(/:(\d+)$/m.exec(String(greeting))?.[1]), folder));
    } catch (cause) {
      throw new Error(`The run on ${name} failed. Its log:\n${log}`, { cause });
    } finally {
      child.kill();
      await exited;
      rmSync(folder, { recursive: true });
    }
  }

  async get<Answer>(path: string): Promise<Answer> {
    const connection = new Connection(this.port);
    return JSON.parse(await connection.send(getRequest(path)).finally(() => connection.close()));
  }

  async untilIdle(): Promise<void> {
    while ((await this.get<{ backlog: number }>("/api/status")).backlog > 0) await setTimeout(10);
  }

  /** Resident memory at its highest, mapped files included. Only Linux tells. */
  peakMemoryBytes(): number {
    const status = `/proc/${this.#child.pid}/status`;
    return existsSync(status)
      ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync(status, "utf8"))?.[1]) * 1024
      : Number.NaN;
  }

  diskBytes(): number {
    const files = readdirSync(this.#folder, { recursive: true, encoding: "utf8" });
    const sizeOf = (file: string): number =>
      statSync(join(this.#folder, file), { throwIfNoEntry: false })?.size ?? 0;
    return files.reduce((total, file) => total + sizeOf(file), 0);
  }
}
