import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startServer, tempFolder } from "../support/server.ts";

// A kill leaves the page cache intact. Only the order of system calls shows what a power cut would keep.

const MARKER = /marker-\d+-end/g;

interface Call {
  name: string;
  /** The path or socket behind the file descriptor. */
  file: string;
  text: string;
  /** Line numbers. They differ when another thread ran during the call. */
  began: number;
  ended: number;
}

function callsIn(trace: string) {
  const calls: Call[] = [];
  const latestOfThread = new Map<string, Call>();
  for (const [number, line] of trace.split("\n").entries()) {
    const [, thread, text = ""] = /^(\d+) +(.*)/.exec(line) ?? [];
    const [, name, file = ""] = /^(\w+)\((?:\d+<([^>]*)>)?/.exec(text) ?? [];
    const unfinished = latestOfThread.get(thread);
    if (name) {
      const call = { name, file, text, began: number, ended: text.endsWith("...>") ? Infinity : number };
      calls.push(call);
      latestOfThread.set(thread, call);
    } else if (unfinished?.ended === Infinity && text.startsWith("<... ")) {
      unfinished.text += text;
      unfinished.ended = number;
    }
  }
  return calls;
}

/** Sorts the events that got a 200 by whether they were on the disk by then. */
function audit(trace: string) {
  const calls = callsIn(trace);
  const logCalls = calls.filter(({ file }) => file.endsWith(".log"));
  const syncs = logCalls.filter(({ name, text }) => /^f(data)?sync$/.test(name) && /\) += 0\b/.test(text));
  const durable: string[] = [];
  const early: string[] = [];
  const sinceLastAnswer = new Map<string, string>();

  for (const call of calls.filter(({ file }) => file.startsWith("socket:"))) {
    const received = sinceLastAnswer.get(call.file) ?? "";
    if (call.name === "read") sinceLastAnswer.set(call.file, received + call.text);
    else if (call.text.includes('"HTTP/1.1 200')) {
      sinceLastAnswer.delete(call.file);
      for (const marker of new Set(received.match(MARKER))) {
        // A checkpoint writes the event again, in LevelDB's log.
        const write = logCalls.find(({ name, text }) => name.includes("write") && text.includes(marker));
        const isSynced = syncs.some(
          ({ file, began, ended }) => file === write?.file && began > write.ended && ended < call.began,
        );
        (isSynced ? durable : early).push(marker);
      }
    }
  }
  return { durable: durable.sort(), early, syncs: syncs.length };
}

/** Each of `senders` sends `each` events, one after another. */
async function traceOf(senders: number, each: number) {
  const file = join(tempFolder(), "trace");
  const server = await startServer({
    wrapper: [
      // With -D the server is our own child, so signals reach it, and strace ends when it does.
      ...["strace", "-D", "-f", "-y", "-s", "100000", "-o", file],
      ...["-e", "trace=read,write,writev,pwrite64,fsync,fdatasync,/^unlink"],
      // On a fast disk, an answer that did not wait for its sync could still come after it.
      ...["-e", "inject=fsync,fdatasync:delay_enter=20ms"],
    ],
  });
  const markers: string[] = [];
  const sender = async () => {
    for (let sent = 0; sent < each; sent++) {
      const number = markers.length;
      markers.push(`marker-${number}-end`);
      // Twice, since a block header in the log can cut one copy in two.
      const label = `${markers[number]} ${markers[number]}`;
      const track = { type: "track", event: "Seen", userId: `user-${number}`, properties: { label } };
      const struct = { e: "se", p: "web", tv: "js-4", se_ac: "Seen", se_la: label, uid: `user-${number}` };
      const ways = [
        () => server.post("/v1/track", track),
        () => server.post("/v1/batch", { batch: [track] }),
        () => server.post("/com.snowplowanalytics.snowplow/tp2", { data: [struct] }),
        () => fetch(`${server.url}/i?${new URLSearchParams(struct)}`),
      ];
      const response = await ways[number % ways.length]();
      await response.arrayBuffer();
      expect(response.status).toBe(200);
    }
  };
  await Promise.all(Array.from({ length: senders }, sender));

  expect((await server.stop()).code).toBe(0);
  const trace = readFileSync(file, "utf8");
  expect(trace).toMatch(new RegExp(`^${server.child.pid} +\\+\\+\\+ exited with 0`, "m"));
  return { trace, markers: markers.sort() };
}

test("each event is written and synced before its 200", async () => {
  const { trace, markers } = await traceOf(1, 20);
  expect(audit(trace)).toMatchObject({ durable: markers, early: [] });
});

test("a commit log is in its folder before it is relied on, and is deleted only after its checkpoint is synced", async () => {
  const { trace } = await traceOf(1, 4);
  const labels = callsIn(trace).map(({ name, file, text }) => {
    const action = name.includes("sync") ? "sync" : name.includes("write") ? "write" : name;
    if (name.startsWith("unlink")) return text.includes("/commits-") ? "delete log" : "";
    if (/\/commits-\d+\.log$/.test(file)) return `${action} log`;
    if (/\/\d+\.log$/.test(file)) return `${action} leveldb`;
    return file.endsWith("/store") ? `${action} folder` : "";
  });
  const steps = labels.filter(Boolean);
  const [created, deleted] = [steps.indexOf("write log"), steps.indexOf("delete log")];
  expect(steps.slice(created - 1, created + 2)).toEqual(["sync folder", "write log", "sync log"]);
  expect(steps.slice(deleted - 3)).toEqual([
    "write leveldb",
    "sync leveldb",
    "sync folder",
    "delete log",
    "sync folder",
  ]);
});

test("concurrent requests share syncs, and none is answered before its own", async () => {
  const { trace, markers } = await traceOf(40, 10);
  const { durable, early, syncs } = audit(trace);
  expect({ durable, early }).toEqual({ durable: markers, early: [] });
  expect(syncs).toBeLessThan(markers.length / 2);
});

test("the audit faults every event of a real trace whose syncs are taken out", async () => {
  const { trace, markers } = await traceOf(1, 4);
  expect(audit(trace.replaceAll(/^\d+ +f(data)?sync\(.*\n/gm, ""))).toMatchObject({
    durable: [],
    early: markers,
  });
});

const lines = {
  request: '1 read(20<socket:[7]>, "POST /v1/track marker-1-end", 65536) = 27',
  write: '2 write(19</store/000003.log>, "marker-1-end", 12) = 12',
  sync: "2 fdatasync(19</store/000003.log>) = 0",
  syncBegins: "3 fdatasync(19</store/000003.log> <unfinished ...>",
  syncEnds: "3 <... fdatasync resumed>) = 0",
  failedSync: "2 fdatasync(19</store/000003.log>) = -1 EIO (Input/output error)",
  otherSync: "2 fdatasync(18</store/000002.log>) = 0",
  answer: '1 write(20<socket:[7]>, "HTTP/1.1 200 OK", 15) = 15',
};

test.for([
  ["write sync answer", "durable"],
  ["write syncBegins syncEnds answer", "durable"],
  ["write answer sync", "early"],
  ["sync write answer", "early"],
  ["sync answer", "early"],
  ["write syncBegins answer syncEnds", "early"],
  ["syncBegins write syncEnds answer", "early"],
  ["write failedSync answer", "early"],
  ["write otherSync answer", "early"],
])("the audit finds the order '%s' %s", ([order, verdict]) => {
  const trace = `request ${order}`.split(" ").map((name) => lines[name as keyof typeof lines]);
  expect(audit(trace.join("\n"))).toMatchObject({ durable: [], early: [], [verdict]: ["marker-1-end"] });
});
