import { execFileSync, spawn } from "node:child_process";
import { existsSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const HOME = fileURLToPath(new URL("../../build/engines", import.meta.url));

const START_TIMEOUT_MS = 180_000;

export function run(program, args, options) {
  try {
    execFileSync(program, args, { stdio: "pipe", ...options });
  } catch (error) {
    if (error.code === "ENOENT") throw new Error(`The engines need ${program}, which is not on the PATH.`);
    throw new Error(`${program} failed:\n${`${error.stdout}${error.stderr}`.slice(-3000)}`);
  }
}

/** The class path of some `group:artifact:version` and all that they need. Maven fetches them once. */
export function mavenClassPath(...artifacts) {
  const folder = join(HOME, artifacts[0].split(":").slice(1).join("-"));
  if (!existsSync(join(folder, "lib"))) {
    const dependencies = artifacts.map((artifact) => `<dependency>${coordinates(artifact)}</dependency>`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(
      join(folder, "pom.xml"),
      `<project><modelVersion>4.0.0</modelVersion>${coordinates("backstitch:engines:1")}
<dependencies>${dependencies.join("")}</dependencies></project>`,
    );
    run("mvn", ["-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=fetched"], { cwd: folder });
    renameSync(join(folder, "fetched"), join(folder, "lib"));
  }
  return join(folder, "lib");
}

function coordinates(artifact) {
  const [group, name, version] = artifact.split(":");
  return `<groupId>${group}</groupId><artifactId>${name}</artifactId><version>${version}</version>`;
}

/** Writes `server.p12` (password: engines) and `ca.pem`, a certificate for one address that signs itself. */
export function makeCertificate(folder, address) {
  const keyStore = ["-alias", "server", "-keystore", "server.p12", "-storepass", "engines"];
  const subject = ["-keyalg", "RSA", "-dname", "CN=engines", "-ext", `san=ip:${address}`];
  run("keytool", ["-genkeypair", ...keyStore, ...subject], { cwd: folder });
  run("keytool", ["-exportcert", "-rfc", ...keyStore, "-file", "ca.pem"], { cwd: folder });
}

export function isListening(host, port) {
  return new Promise((resolve) => {
    const socket = connect(port, host, () => {
      socket.destroy();
      resolve(true);
    });
    socket.on("error", () => resolve(false));
  });
}

/** Starts a program that may outlive this one, and resolves to it once its log says `ready`. */
export async function startDaemon({ folder, command: [program, ...args], ready }) {
  const logFile = join(folder, "log");
  const log = openSync(logFile, "w");
  const child = spawn(program, args, { cwd: folder, detached: true, stdio: ["ignore", log, log] });
  child.unref();
  writeFileSync(join(folder, "pid"), String(child.pid));
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!readFileSync(logFile, "utf8").includes(ready)) {
    if (child.exitCode !== null || Date.now() > deadline) {
      child.kill("SIGKILL");
      throw new Error(`It did not start. ${logFile} ends:\n${readFileSync(logFile, "utf8").slice(-3000)}`);
    }
    await setTimeout(100);
  }
  return child;
}

/** The daemon that was started in this folder, if it still runs. Process ids are reused, so its command is checked. */
export function runningIn(folder) {
  try {
    const pid = readFileSync(join(folder, "pid"), "utf8");
    return String(execFileSync("ps", ["-ww", "-o", "args=", "-p", pid])).includes(HOME)
      ? Number(pid)
      : undefined;
  } catch {
    return undefined;
  }
}
