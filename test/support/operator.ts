import { runCli, SECRET_KEY, type startServer } from "./server.ts";

export type Server = Awaited<ReturnType<typeof startServer>>;

/** Calls the API with any method and key. A body that is text is sent as it is. */
export async function ask({ url }: Server, method: string, path: string, body?: unknown, key = SECRET_KEY) {
  const response = await fetch(`${url}/api${path}`, {
    method,
    headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  return { status: response.status, body: await response.json() };
}

export const correct = (server: Server, method: string, path: string, ...identifiers: string[]) =>
  ask(server, method, path, { identifiers });

export const erase = (server: Server, ref: string) =>
  ask(server, "DELETE", `/profiles/${encodeURIComponent(ref)}`);

/** Runs a command against the server, in its folder. */
export const command = ({ url, cwd }: Pick<Server, "url" | "cwd">, ...args: string[]) =>
  runCli([...args, "--url", url], { cwd });

export async function feedOf(server: Server) {
  const all = [];
  for (let cursor = ""; ; ) {
    const page = await server.json(`/changes?limit=1000&cursor=${cursor}`);
    if (page.changes.length === 0) return all;
    all.push(...page.changes);
    cursor = page.cursor;
  }
}

export async function membersOf(server: Server, audience: string) {
  const { members } = await server.json(`/audiences/${audience}/members?limit=1000`);
  return members.map(({ id }) => id).sort();
}
