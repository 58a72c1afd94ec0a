// Lets `npm start`, `npm test` and `npm run bench` work in a fresh clone.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (
  changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json") ||
  !changedAt("node_modules/typescript")
) {
  // Every dependency ships its binaries, so none needs an install script. The flags also undo those of an outer npm.
  execSync("npm ci --ignore-scripts --include=dev --global=false --dry-run=false --no-audit --no-fund", {
    stdio: ["ignore", 2, 2],
  });
}
