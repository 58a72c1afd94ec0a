import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { runCli, SECRET_KEY, startServer } from "./server.ts";

// A product for teams, with two companies and a catalogue, on a real server.

export const company = {
  key: "groupId != null ? groupId : context.groupId",
  traits_from: "group",
  attributes: {
    seats: { aggregate: "distinct", of: "ids.user_id" },
    users: { event: "Viewed", aggregate: "list", of: "ids.user_id" },
  },
  audiences: { qualified: 'seats >= 2 && traits.plan == "trial"' },
};
export const product = {
  key: "properties.sku",
  attributes: { views: { event: "Viewed", aggregate: "count" } },
};
export const COMPANIES = {
  entities: { company, product },
  attributes: { colleagues: { value: "company.seats - 1" } },
  audiences: { lead: "company.qualified" },
};

export const group = (groupId: string, traits: object, timestamp?: string) => ({
  type: "group",
  groupId,
  traits,
  timestamp,
});
export const viewed = (userId: string, groupId: string | undefined, sku: string, timestamp?: string) => ({
  ...{ type: "track", event: "Viewed", userId, timestamp },
  ...{ context: { groupId }, properties: { sku } },
});

export const HISTORY = [
  group("acme", { plan: "trial" }, "2024-01-01"),
  group("bolt", { plan: "paid" }, "2024-01-01"),
  viewed("ann", "acme", "hat", "2024-02-01"),
  viewed("bob", "acme", "hat", "2024-03-01"),
  viewed("cy", "bolt", "hat", "2024-03-01"),
  viewed("dee", undefined, "mug", "2024-04-01"),
];

export const recordsIn = (lines: string) =>
  lines
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export async function startCompanies(config: object = COMPANIES, messages: object[] = HISTORY) {
  const server = await startServer({ config });
  await server.settled();
  if (messages.length > 0) await server.send(...messages);
  const run = (...words: string[]) => runCli([...words, "--url", server.url], { cwd: server.cwd });
  const call = (path: string, body?: object, key = SECRET_KEY) =>
    server.post(`/api${path}`, body, { authorization: `Bearer ${key}` });
  return {
    ...server,
    run,
    call,
    ask: async (body: object) => (await call("/query", body)).json(),
    write: (name: string, content: string | object) =>
      writeFileSync(join(server.cwd, name), typeof content === "string" ? content : JSON.stringify(content)),
    async printed(...words: string[]) {
      const { code, stdout, stderr } = await run(...words);
      expect(code, stderr).toBe(0);
      return stdout;
    },
  };
}
