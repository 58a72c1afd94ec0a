#!/usr/bin/env node
import { isMainThread } from "node:worker_threads";
import { runOnServerThread, takeSignals } from "./server-thread.ts";

if (isMainThread && ["serve", "demo"].includes(process.argv[2] ?? "")) runOnServerThread();
else {
  takeSignals();
  await import("./commands.ts");
}
