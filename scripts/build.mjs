import { execSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import "./install-if-needed.mjs";

rmSync("dist", { recursive: true, force: true });
execSync("tsc", { stdio: "inherit" });
// Not at the top, where it would load before it is installed.
await import("./build-console.mjs");
chmodSync("dist/cli/main.js", 0o755);
