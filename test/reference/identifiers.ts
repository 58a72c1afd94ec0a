import { createHash } from "node:crypto";
import type { Config, Identifier, Json, Kind } from "./types.ts";
import { compareText } from "./values.ts";

export interface IdentifierType {
  name: string;
  kind: Kind;
  limit: number;
  from?: string;
}

const DEFAULT_TYPES: IdentifierType[] = [
  { name: "user_id", kind: "account", limit: 10 },
  { name: "email", kind: "contact", limit: 10 },
  { name: "anonymous_id", kind: "device", limit: 500 },
  { name: "device_id", kind: "device", limit: 50 },
  { name: "advertising_id", kind: "device", limit: 50 },
  { name: "network_id", kind: "device", limit: 50 },
];

const JUNK_WORDS = [
  ...["-1", "null", "undefined", "nil", "<nil>", "none", "nan", "n/a", "na", "true", "false"],
  ...["anonymous", "anon", "guest", "unknown", "invalid", "id", "distinct_id", "not_authenticated"],
  ...["[object object]", "[]", "{}", "9774d56d682e549c", "deface", "android"],
  "00000000-0000-4000-a000-000000000000",
  ...["\\n", "<na>", "<null>", "(null)", "(none)", "(not set)", "#n/a"],
];

/** Strongest first. */
export function typesOf(config: Config): IdentifierType[] {
  return (config.identity.types ?? DEFAULT_TYPES).map((type) => {
    const defaults = DEFAULT_TYPES.find(({ name }) => name === type.name);
    return {
      ...type,
      kind: type.kind ?? defaults?.kind ?? "device",
      limit: type.limit ?? defaults?.limit ?? 50,
    };
  });
}

function isJunk(text: string, config: Config): boolean {
  if ([...text].length > 256 || /[\p{Cc}\p{Cs}\uFFFD]/u.test(text) || /^[0-]*$/.test(text)) return true;
  const lower = text.toLowerCase();
  const unquoted = lower.replace(/^(["'])(.*)\1$/, "$2");
  if (JUNK_WORDS.includes(unquoted)) return true;
  if (unquoted.startsWith("{{") && unquoted.endsWith("}}")) return true;
  if (unquoted.startsWith("${") && unquoted.endsWith("}")) return true;
  for (const type of [...DEFAULT_TYPES, ...(config.identity.types ?? [])]) {
    const name = type.name.toLowerCase();
    if (unquoted === name || unquoted === name.replaceAll("_", "")) return true;
  }
  return (config.identity.ignore ?? []).some((ignored) => String(ignored).trim().toLowerCase() === lower);
}

/** The text of an id, or undefined if it is junk. */
export function cleanId(value: Json, config: Config): string | undefined {
  if (typeof value !== "string" && typeof value !== "number") return undefined;
  const text = String(value).trim();
  return isJunk(text, config) ? undefined : text;
}

/** The different usable values among some candidates, smallest first. */
export function cleanValues(type: string, candidates: Json[], config: Config): string[] {
  const values = new Set<string>();
  for (const candidate of candidates) {
    const text = cleanId(candidate, config);
    if (text === undefined) continue;
    values.add(type === "email" || type === "advertising_id" ? text.toLowerCase() : text);
  }
  return [...values].sort(compareText);
}

export function nameOf({ type, value }: Identifier): string {
  return `${type}:${value}`;
}

export function identifierNamed(name: string): Identifier {
  const colon = name.indexOf(":");
  return { type: name.slice(0, colon), value: name.slice(colon + 1) };
}

/** The UUIDv5 of `type:value`. */
export function keyOf(name: string, config: Config): string {
  const namespace = Buffer.from(config.identity.namespace.replaceAll("-", ""), "hex");
  const hash = createHash("sha1").update(namespace).update(name, "utf8").digest();
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x50, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString("hex", 0, 16).replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Sorts the strongest identifier first: by the rank of its type, and then by the smaller key. */
export function byStrength(config: Config): (a: string, b: string) => number {
  const ranking = typesOf(config).map((type) => type.name);
  const rankOf = (name: string) => ranking.indexOf(identifierNamed(name).type);
  return (a, b) => rankOf(a) - rankOf(b) || compareText(keyOf(a, config), keyOf(b, config));
}

/** The id of a profile with these identifiers. */
export function idOf(names: string[], config: Config): string {
  return keyOf(names.toSorted(byStrength(config))[0], config);
}
