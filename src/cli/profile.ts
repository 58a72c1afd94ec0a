import type { Answers } from "../api/answers.ts";
import type { Json } from "../core/json.ts";
import { callApi, type Remote } from "./remote.ts";
import { printable } from "./terminal.ts";

interface Options extends Remote {
  at?: string;
  json?: boolean;
}

export async function showProfile(ref: string, options: Options): Promise<void> {
  const query = options.at === undefined ? "" : `?${new URLSearchParams({ at: options.at })}`;
  const profile = await callApi<Answers["Profile"]>(
    options,
    `/api/profiles/${encodeURIComponent(ref)}${query}`,
  );
  const lines = options.json ? JSON.stringify(profile, null, 2).split("\n") : describe(profile);
  console.log(lines.map(printable).join("\n"));
}

function describe(profile: Answers["Profile"]): string[] {
  const { id, eventCount, firstSeen, lastSeen, identifiers, traits, attributes, consent, audiences } =
    profile;
  const asRows = (values: Json): string[][] =>
    Object.entries(values ?? {}).map(([name, value]) => [name, JSON.stringify(value)]);
  return [
    `Profile ${id}`,
    `${eventCount} ${eventCount === 1 ? "event" : "events"}, from ${firstSeen} to ${lastSeen}`,
    ...section(
      "Identifiers",
      identifiers.map(({ type, value, shared }) => [type, shared ? `${value} (shared)` : value]),
    ),
    ...section("Traits", asRows(traits)),
    ...section("Attributes", asRows(attributes)),
    ...(Object.keys(consent).length > 0 ? section("Consent", asRows(consent)) : []),
    ...section(
      "Audiences",
      audiences.map((name) => [name]),
    ),
  ];
}

function section(title: string, rows: string[][]): string[] {
  const width = Math.min(Math.max(...rows.map(([name = ""]) => name.length)), 40);
  const lines = rows.map(([name = "", value = ""]) => `  ${name.padEnd(width)}  ${value}`.trimEnd());
  return ["", title, ...(lines.length > 0 ? lines : ["  none"])];
}
