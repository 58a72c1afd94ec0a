import { realpathSync } from "node:fs";
import { parentPort, Worker } from "node:worker_threads";

/**
 * A server's events and steps outlive V8's usual young generation, and copying them to the old one then takes a third
 * of its time. A program can choose that size only for a thread that it starts.
 */
const YOUNG_HEAP_MB = 96;
const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP"] as const;

/** Runs this same command line on another thread, and passes on the signals that a server handles. */
export function runOnServerThread(): void {
  const thread = new Worker(realpathSync(process.argv[1] as string), {
    argv: process.argv.slice(2),
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
  });
  for (const signal of SIGNALS) process.on(signal, () => thread.postMessage(signal));
  thread.on("exit", (code) => {
    process.exitCode = code;
  });
  // A log on a full disk, or a closed pipe, must not end the server or fill its memory.
  process.stdout.on("error", () => setImmediate(() => thread.stdout.resume()));
  process.stderr.on("error", () => setImmediate(() => thread.stderr.resume()));
}

/** On the server's thread, makes `process.on` work for those signals. As usual, one that has no listener ends the program. */
export function takeSignals(): void {
  parentPort
    ?.on("message", (signal: NodeJS.Signals) => process.emit(signal, signal) || process.exit(1))
    .unref();
}
