// The durable floor: the least that any server must do. It parses each body, appends it to a file,
// and answers after a sync that concurrent requests share. A read gets a bare answer, which
// shows what the machine itself adds to a latency.
import { open } from "node:fs/promises";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

const file = await open(process.argv[2] as string, "a");
let waiting: { body: Buffer; response: ServerResponse }[] = [];
let isFlushing = false;

async function flush(): Promise<void> {
  isFlushing = true;
  while (waiting.length > 0) {
    const group = waiting;
    waiting = [];
    await file.writev(group.map(({ body }) => body));
    await file.datasync();
    for (const { response } of group) response.end('{"success":true}');
  }
  isFlushing = false;
}

const server = createServer((request, response) => {
  if (request.method === "GET") return void response.end('{"backlog":0}');
  const chunks: Buffer[] = [];
  request.on("data", (chunk: Buffer) => chunks.push(chunk));
  request.on("end", () => {
    const body = Buffer.concat(chunks);
    JSON.parse(body.toString());
    waiting.push({ body, response });
    if (!isFlushing) void flush();
  });
});
server.keepAliveTimeout = 0;
server.listen(0, "127.0.0.1", () => {
  console.log(`listening on http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});
