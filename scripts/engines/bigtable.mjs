import { existsSync } from "node:fs";
import { join } from "node:path";
import { HOME, run, startDaemon } from "./processes.mjs";

const VERSION = "v1.58.0";

export function startBigtable(folder) {
  const bin = join(HOME, `bigtable-${VERSION}`);
  if (!existsSync(join(bin, "emulator"))) {
    run("go", ["install", `cloud.google.com/go/bigtable/cmd/emulator@${VERSION}`], {
      env: { ...process.env, GOBIN: bin },
    });
  }
  const command = [join(bin, "emulator"), "-host", "127.0.0.1", "-port", "8086"];
  return startDaemon({ folder, command, ready: "emulator running" });
}
