import { messageOf, UserError } from "../core/errors.ts";
import { field, isObject, type Json } from "../core/json.ts";
import type { Profile } from "../engine/read/profiles.ts";
import { findSecretKey, secretKeyFile } from "./data-folder.ts";
import { printable } from "./terminal.ts";

interface Options {
  url: string;
  data: string;
  at?: string;
  json?: boolean;
}

export async function showProfile(ref: string, options: Options): Promise<void> {
  const query = options.at === undefined ? "" : `?${new URLSearchParams({ at: options.at })}`;
  const profile = (await callApi(`/api/profiles/${encodeURIComponent(ref)}${query}`, options)) as Profile;
  const lines = options.json ? JSON.stringify(profile, null, 2).split("\n") : describe(profile);
  console.log(lines.map(printable).join("\n"));
}

async function callApi(path: string, { url, data }: Options): Promise<unknown> {
  const key = findSecretKey(data);
  if (key === undefined) {
    throw new UserError(
      `There is no secret key in ${secretKeyFile(data)}. Give the server's data folder with --data, or set BACKSTITCH_SECRET_KEY.`,
    );
  }
  let response: Response;
  try {
    response = await fetch(url.replace(/\/+$/, "") + path, { headers: { authorization: `Bearer ${key}` } });
  } catch (error) {
    const cause = messageOf((error as Error).cause ?? error);
    throw new UserError(`Cannot reach ${url} (${cause}). Start the server, or give its address with --url.`);
  }
  const body = (await response.json().catch(() => null)) as Json;
  if (response.ok && isObject(body)) return body;
  const detail =
    field(body, "detail") ?? `${url} answered ${response.status}, and does not look like Backstitch.`;
  throw new UserError(printable(String(detail)));
}

function describe(profile: Profile): string[] {
  const { id, eventCount, firstSeen, lastSeen, identifiers, traits, attributes, audiences } = profile;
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
