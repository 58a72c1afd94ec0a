import { createRequire } from "node:module";
import { parentPort, Worker, workerData } from "node:worker_threads";

/**
 * A server's events and steps outlive V8's usual young generation, and copying them to the old one then takes a third
 * of its time. A program can choose that size only for a thread that it starts.
 */
const YOUNG_HEAP_MB = 48;
const SIGNALS = ["SIGTERM", "SIGINT", "SIGHUP"] as const;

/** Runs this same command line on another thread, and passes on its output and the signals that a server handles. */
export function runOnServerThread(): void {
  const thread = new Worker(createRequire(import.meta.url).resolve(process.argv[1] as string), {
    workerData: process.argv,
    resourceLimits: { maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    stdout: true,
    stderr: true,
  });
  for (const signal of SIGNALS) process.on(signal, () => thread.postMessage(signal));
  thread.on("message", (unhandled: NodeJS.Signals) =>
    process.removeAllListeners(unhandled).kill(process.pid, unhandled),
  );
  thread.on("exit", (code) => {
    process.exitCode = code;
  });
  // A log on a full disk must not end the server. A pipe between the streams would stay broken once there is room again.
  for (const name of ["stdout", "stderr"] as const) {
    process[name].on("error", () => {});
    thread[name].on("data", (chunk) => process[name].write(chunk));
  }
}

/** On the server's thread, takes the arguments and the signals. As usual, a signal with no listener ends the process. */
export function joinProcess(): void {
  const port = parentPort;
  if (!port) return;
  process.argv = workerData;
  port.on("message", (signal: NodeJS.Signals) => process.emit(signal, signal) || port.postMessage(signal));
  port.unref();
}
