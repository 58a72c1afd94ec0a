import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { CLI, tempFolder } from "../support/server.ts";
import { codeBlocks, readPage } from "./markdown.ts";

// This test follows docs/tutorial.md as a reader would. The prose before each code block says what the block is:
//
// - "Save this as `FILE`:" and "Add this to the end of `FILE`:" introduce a file's text.
// - An `sh` block runs in the terminal that the prose named last. It must succeed, unless the prose says to
//   "leave it running". "Press Ctrl-C" stops the program that is running in that terminal first.
// - A `text` block must appear in the output of that terminal's latest command. In it, `…` stands for any word.

async function freePorts(count: number) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => String((server.address() as AddressInfo).port));
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** An environment with a `backstitch` command whose default port is the given one, and with no proxy for curl. */
function environmentWithCommand(port: string) {
  const folder = tempFolder();
  const script = `#!/bin/sh
if [ "$1" = serve ]; then set -- "$@" --port ${port}; fi
exec node "$BACKSTITCH_CLI" "$@"
`;
  writeFileSync(join(folder, "backstitch"), script, { mode: 0o755 });
  return {
    PATH: [folder, dirname(process.execPath), process.env.PATH].join(":"),
    HOME: folder,
    BACKSTITCH_CLI: CLI,
    BACKSTITCH_URL: `http://127.0.0.1:${port}`,
  };
}

function startCommand(script: string, options: { cwd: string; env: NodeJS.ProcessEnv }) {
  // The shell leads a process group, so that a signal reaches the programs that it starts, as Ctrl-C does.
  const shell = spawn("sh", ["-e", "-c", script], { ...options, detached: true });
  const command = {
    output: "",
    exitCode: once(shell, "close").then(([code]) => code),
    async stop(signal: NodeJS.Signals) {
      if (shell.exitCode === null && shell.signalCode === null) process.kill(-shell.pid, signal);
      await command.exitCode;
    },
  };
  for (const stream of [shell.stdout, shell.stderr]) {
    stream.setEncoding("utf8").on("data", (text) => {
      command.output += text;
    });
  }
  onTestFinished(() => command.stop("SIGKILL"));
  return command;
}

function patternOf(shown: string) {
  const escaped = shown.trimEnd().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`^${escaped.replaceAll("…", "\\S+")}$`, "m");
}

test("the tutorial's commands print what it shows, from an empty folder to a webhook", async () => {
  const [serverPort, receiverPort] = await freePorts(2);
  const page = readPage("docs/tutorial.md").replace(/\b(8080|3000)\b/g, (port) =>
    port === "8080" ? serverPort : receiverPort,
  );
  const place = { cwd: tempFolder(), env: environmentWithCommand(serverPort) };
  const commands = new Map<string, ReturnType<typeof startCommand>>();
  let terminal = "";

  for (const { language, code, introduction } of codeBlocks(page)) {
    terminal = [...introduction.matchAll(/terminal (\d)/gi)].at(-1)?.[1] ?? terminal;
    const file = /(Save this as|Add this to the end of) `([^`]+)`:$/.exec(introduction);
    if (file) {
      const write = file[1] === "Save this as" ? writeFileSync : appendFileSync;
      write(join(place.cwd, file[2]), code);
    } else if (language === "sh") {
      if (introduction.includes("Press Ctrl-C")) await commands.get(terminal).stop("SIGINT");
      const command = startCommand(code, place);
      commands.set(terminal, command);
      if (!introduction.includes("leave it running"))
        expect(await command.exitCode, `${code}\n${command.output}`).toBe(0);
    } else {
      expect(language, `The tutorial does not say what to do with:\n${code}`).toBe("text");
      await expect.poll(() => commands.get(terminal).output).toMatch(patternOf(code));
    }
  }

  expect(commands.get("3").output).toBe("Waiting for webhooks\ntell_crm: Ann has spent 1100\n");
});
