import { once } from "node:events";
import type { FastifyInstance, FastifyReply } from "fastify";
import type { Answers } from "../../api/answers.ts";
import type { Engine, Feed, FeedCursor } from "../../engine/engine.ts";
import { BadRequest } from "../../protocols/request.ts";
import { type Call, route } from "../http/route.ts";

/** Proxies close a connection that is silent for long. */
const KEEP_ALIVE_MS = 15_000;

/** `GET /api/changes`, as pages or as server-sent events. */
export function changeRoutes(app: FastifyInstance, { feed }: Engine): void {
  const streams = new Set<AbortController>();
  app.addHook("preClose", async () => {
    for (const stream of streams) stream.abort();
  });

  const listChanges = async ({
    query,
    request,
    reply,
  }: Call<"listChanges">): Promise<Answers["ChangePage"] | FastifyReply> => {
    const { headers } = request;
    // A browser's EventSource reconnects to the same address, so its header is newer than the address's cursor.
    const cursor = await readCursor(feed, String(headers["last-event-id"] ?? "") || query.cursor);
    if (!headers.accept?.includes("text/event-stream")) {
      const changes: Answers["Change"][] = [];
      for await (const change of feed.read(cursor)) if (changes.push(change) === query.limit) break;
      return { changes, cursor: writeCursor(cursor) };
    }

    if ("limit" in (request.query as object))
      throw new BadRequest("A stream of changes has no end, so it takes no limit.");
    // This read throws if the cursor has expired. Once the stream has begun, it is too late to answer 410.
    await feed.read(structuredClone(cursor)).next();
    const stream = new AbortController();
    streams.add(stream);
    await sendEvents(feed, cursor, reply, stream);
    streams.delete(stream);
    return reply;
  };
  route(app, "listChanges", listChanges, { exposeHeadRoute: false });
}

async function sendEvents(
  feed: Feed,
  cursor: FeedCursor,
  reply: FastifyReply,
  stream: AbortController,
): Promise<void> {
  const { signal } = stream;
  const { raw } = reply.hijack();
  raw.on("close", () => stream.abort());
  if (raw.socket?.destroyed ?? true) return;
  raw.writeHead(200, {
    "content-type": "text/event-stream",
    "cache-control": "no-store",
    "x-accel-buffering": "no",
  });
  const write = (data: string): boolean => raw.write(`id: ${writeCursor(cursor)}\n${data}\n`);
  const keepAlive = setInterval(() => raw.writableNeedDrain || write(""), KEEP_ALIVE_MS);
  try {
    write("");
    for await (const change of feed.follow(cursor, signal)) {
      keepAlive.refresh();
      if (!write(`data: ${JSON.stringify(change)}\n`)) await once(raw, "drain", { signal });
      signal.throwIfAborted();
    }
  } catch {
    // The client reconnects with its last id. If the fault is still there, that request fails with its cause.
  }
  clearInterval(keepAlive);
  raw.end();
}

function writeCursor(cursor: FeedCursor): string {
  return cursor.map((position) => position.map((number) => number.toString(36)).join(".")).join("-");
}

async function readCursor(feed: Feed, text: string | undefined): Promise<FeedCursor> {
  if (!text || text === "latest") return feed.cursorAt(text ? "latest" : "oldest");
  const positions = text.split("-");
  if (!positions.every((position) => /^[\da-z]{1,8}\.[\da-z]{1,2}$/.test(position)))
    throw new BadRequest('cursor is not one that the feed has given, nor "latest".');
  return positions.map((position) =>
    position.split(".").map((digits) => Number.parseInt(digits, 36)),
  ) as FeedCursor;
}
