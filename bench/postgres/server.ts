// What a team would build instead: Fastify on PostgreSQL. It stores events and links, and works a profile out in SQL.
// It has no identity rules beyond "linked is the same person", and keeps member lists only if asked to.
import type { AddressInfo } from "node:net";
import Fastify from "fastify";
import pg from "pg";
import { BACKLOG, INSERT_AND_QUEUE, keepLists, LISTS_SCHEMA, LIVE_PROFILE, listRoutes } from "./lists.ts";
import { INSERT, PROFILE, SCHEMA } from "./sql.ts";

/** Requests that wait together share a statement. Two at a time keep PostgreSQL busy during a sync. */
const WRITERS = 2;

interface Message {
  type: string;
  event?: string;
  messageId: string;
  userId?: string;
  anonymousId?: string;
  timestamp: string;
  properties?: object;
  traits?: { email?: string };
  context?: { userAgent?: string };
}

interface Waiting {
  messages: Message[];
  resolve(): void;
  reject(error: unknown): void;
}

const keepsLists = process.argv[3] === "lists";
const pool = new pg.Pool({ host: process.argv[2], user: "bench", database: "postgres", max: 8 });
await pool.query(keepsLists ? SCHEMA + LISTS_SCHEMA : SCHEMA);

const writtenLinks = new Set<string>();
const waiting: Waiting[] = [];
let writers = 0;

async function insert(messages: Message[]): Promise<void> {
  const links = new Map<string, { a: string; b: string }>();
  const rows = messages.map(
    ({ type, event = type, messageId, userId, anonymousId, timestamp, properties, traits, context }) => {
      const [anchor, ...others] = [
        userId && `user_id:${userId}`,
        traits?.email && `email:${traits.email}`,
        anonymousId && `anonymous_id:${anonymousId}`,
      ].filter(Boolean) as [string, ...string[]];
      for (const other of others)
        if (!writtenLinks.has(`${anchor} ${other}`)) links.set(`${anchor} ${other}`, { a: anchor, b: other });
      return { anchor, id: messageId, event, time: timestamp, properties: properties ?? traits, context };
    },
  );
  await pool.query({
    name: "insert",
    text: keepsLists ? INSERT_AND_QUEUE : INSERT,
    values: [JSON.stringify(rows), JSON.stringify([...links.values()])],
  });
  for (const name of links.keys()) writtenLinks.add(name);
}

async function write(): Promise<void> {
  writers++;
  while (waiting.length > 0) {
    const group = waiting.splice(0);
    try {
      await insert(group.flatMap(({ messages }) => messages));
      for (const { resolve } of group) resolve();
    } catch (error) {
      for (const { reject } of group) reject(error);
    }
  }
  writers--;
}

const app = Fastify({ bodyLimit: 5 * 2 ** 20 });
app.post<{ Body: Message & { batch?: Message[] } }>("/v1/:type", async ({ body }) => {
  const messages = (body.batch ?? [body]).filter(({ context }) => !context?.userAgent?.includes("Googlebot"));
  await new Promise<void>((resolve, reject) => {
    waiting.push({ messages, resolve, reject });
    if (writers < WRITERS) void write();
  });
  return { success: true };
});
app.get<{ Params: { ref: string } }>("/api/profiles/:ref", async ({ params }) => {
  const { rows } = await pool.query({
    name: "profile",
    text: keepsLists ? LIVE_PROFILE : PROFILE,
    values: [params.ref],
  });
  return rows[0].profile;
});
app.get("/api/status", async () => (keepsLists ? (await pool.query(BACKLOG)).rows[0] : { backlog: 0 }));
if (keepsLists) {
  listRoutes(app, pool);
  // If the worker fails, the unhandled rejection ends the server, and so the run.
  void keepLists(pool, () => writers > 0);
}
await app.listen({ host: "127.0.0.1", port: 0 });
console.log(`listening on http://127.0.0.1:${(app.server.address() as AddressInfo).port}`);
