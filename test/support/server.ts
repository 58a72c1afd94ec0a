import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, inject, onTestFinished } from "vitest";
import { parse } from "yaml";
import { IS_EMBEDDED, newSharedStore } from "./test-store.ts";

const BUILT_CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
/** The built command line, or in the projects that ask for one, a copy of it that starts sooner. */
export const CLI = inject("quickCli") ?? BUILT_CLI;
export const SECRET_KEY = "test-secret-key";

const OWN_ENVIRONMENT = {
  BACKSTITCH_URL: undefined,
  BACKSTITCH_SECRET_KEY: SECRET_KEY,
  // Node would read the machine's extra certificates at each start, and no test needs them.
  NODE_EXTRA_CA_CERTS: undefined,
};

/** A folder that is removed when the test ends. */
export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "backstitch-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

interface CliOptions {
  cwd: string;
  env?: Record<string, string | undefined>;
  /** A command that runs the server, such as a tracer. */
  wrapper?: string[];
}

/** Starts the built command line. It is killed when the test ends. */
export function spawnCli(args: string[], { cwd, env = {}, wrapper = [] }: CliOptions) {
  const [program, ...words] = [...wrapper, process.execPath, CLI, ...args];
  const child = spawn(program, words, {
    cwd,
    env: { ...process.env, ...OWN_ENVIRONMENT, ...env },
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const exited = once(child, "close").then(([code]) => ({ code, ...output }));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await exited;
  });
  return { child, output, exited };
}

export function runCli(args: string[], options: CliOptions) {
  return spawnCli(args, options).exited;
}

interface ServerOptions extends Partial<CliOptions> {
  /** YAML text, or the object that it stands for. */
  config?: string | object;
  command?: string[];
}

/** A folder keeps the store that it was first given, as it would keep its data. */
function withTestStore(config: string | object | undefined, cwd: string) {
  const file = join(cwd, "backstitch.yaml");
  const earlier = existsSync(file) ? parse(readFileSync(file, "utf8")) : {};
  const settings = typeof config === "string" ? parse(config) : (config ?? earlier);
  return { ...settings, store: earlier.store ?? newSharedStore() };
}

/** A real server process on a free loopback port. Give the same `cwd` again to restart on the same data. */
export async function startServer({
  config,
  command = ["serve"],
  cwd = tempFolder(),
  ...rest
}: ServerOptions = {}) {
  const settings = IS_EMBEDDED ? config : withTestStore(config, cwd);
  if (settings)
    writeFileSync(
      join(cwd, "backstitch.yaml"),
      typeof settings === "string" ? settings : JSON.stringify(settings),
    );
  const { child, output, exited } = spawnCli([...command, "--port", "0"], { cwd, ...rest });
  const url = await new Promise<string>((resolve, reject) => {
    child.stdout.on("data", () => {
      const address = /^listening on (\S+)$/m.exec(output.stdout)?.[1];
      if (address) resolve(address);
    });
    exited.then(({ stderr }) => reject(new Error(`The server ended: ${stderr}`)), reject);
  });

  const api = (path: string) =>
    fetch(`${url}/api${path}`, { headers: { authorization: `Bearer ${SECRET_KEY}` } });
  const json = async (path: string) => {
    const response = await api(path);
    if (response.status === 404) return undefined;
    if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
    return response.json();
  };
  const post = (path: string, body: unknown, headers = {}) =>
    fetch(url + path, {
      method: "POST",
      headers,
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
    });

  return {
    url,
    cwd,
    child,
    output,
    exited,
    api,
    json,
    post,
    /** Sends Segment messages, and fails unless all are accepted. */
    async send(...batch: object[]) {
      const answer = await (await post("/v1/batch", { batch })).json();
      expect(answer).toEqual({ success: true, accepted: batch.length, rejected: [] });
    },
    /** Undefined for a 404. */
    profile: (ref: string) => json(`/profiles/${encodeURIComponent(ref)}`),
    /** All of them, newest first. */
    async events(ref: string) {
      const events = [];
      for (let cursor = ""; cursor !== null; ) {
        const page = await json(`/profiles/${encodeURIComponent(ref)}/events?limit=1000&cursor=${cursor}`);
        events.push(...(page?.events ?? []));
        cursor = page?.next ?? null;
      }
      return events;
    },
    settled: () => expect.poll(async () => (await json("/status")).backlog, { timeout: 60_000 }).toBe(0),
    stop(signal: NodeJS.Signals = "SIGTERM") {
      child.kill(signal);
      return exited;
    },
  };
}
