#!/usr/bin/env node
import { isMainThread } from "node:worker_threads";
import { joinProcess, runOnServerThread } from "./server-thread.ts";

if (isMainThread && ["serve", "demo"].includes(process.argv[2] ?? "")) runOnServerThread();
else {
  joinProcess();
  await import("./commands.ts");
}
