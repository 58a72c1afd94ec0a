import querystring from "node:querystring";
import { BadEvent } from "../../core/errors.ts";
import type { Event } from "../../core/event.ts";
import { valueOfIdentifier } from "../../core/identity/identifier.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import { quickHash } from "../../util/quick-hash.ts";

// Finds whom a rejected event may be about. It is text that may be malformed or cut off, so no parser can be relied on.

/** Encodings can be nested, as when a URL is in JSON, which is in base64, which is in a pixel's query. */
const DECODINGS: ((text: string) => string)[] = [querystring.unescape, jsonUnescaped, textInBase64];
const DECODING_DEPTH = 4;

/** A value such as `1` or `ann` turns up by chance in versions, dates and prose. Any other is distinctive. */
const SHORT_VALUE = /^[\w.-]{1,7}$/;
/** A name with its value, in JSON or a query. The value is matched by a lookahead, since it may hold further fields. */
const FIELD = /(?<![\w-])([a-z_][\w-]*)["']? *[:=](?=\s*(?:["']([^"']{0,64})|([^\s,;&#"'{}[\]]{1,64})))/g;
/** A short value with no name: an item of a list, or a cell of a row. */
const CELL = /(?<![^,;|\t\n[]) *["']?([\w.-]{1,7})["']? *(?![^,;|\t\r\n\]])/g;
const JSON_OR_QUERY = /^\s*[{[]|^\w+=/;

/** The fields that say whose an event is. All names here are in lower case, and without `_` and `-`. */
const SENDER_FIELDS = ["userid", "anonymousid", "uid", "duid"];
/** The fields from which the protocols take identifiers. */
const IDENTIFIER_FIELDS = [
  ...[...SENDER_FIELDS, "previousid", "email", "id", "advertisingid", "nuid", "tnuid"],
  ...["appleidfv", "appleidfa", "androididfa", "appsetid"],
];

/** What one rejected event holds. Everything is in lower case. */
export class Mentions {
  /** Its text, and every decoding of it. */
  readonly #text: string;
  /** The values that count even if they are short. */
  readonly #values: Set<string>;

  constructor({ raw, reason }: { raw: string; reason: string }, identity: IdentityRules) {
    const decoded = decodingsOf(raw).join("\n").toLowerCase();
    this.#text = `${decoded}\n${decodingsOf(reason).join("\n").toLowerCase()}`;
    this.#values = new Set([...wholeValues(decoded, identity), ...configuredValues(raw, identity)]);
  }

  holds({ value, pattern }: Sought): boolean {
    return this.#values.has(value) || (pattern?.test(this.#text) ?? false);
  }

  /** Hashes of its words and values. They are much smaller than the text, and are all that `Sought.mayBeIn` needs. */
  hashes(): Int32Array {
    const hashes = [...new Set(wordsOf(this.#text))].map(hashOfWord);
    for (const value of this.#values) hashes.push(hashOfValue(value));
    return new Int32Array(hashes);
  }
}

/** An erased identifier's value. A distinctive value matches any whole word, and a short one only a whole field. */
export class Sought {
  readonly value: string;
  readonly pattern: RegExp | undefined;
  readonly #valueHash: number;
  readonly #wordHashes: number[];

  constructor(value: string) {
    this.value = value.toLowerCase();
    // A query spells a space as a plus sign.
    const escaped = this.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" ", "[ +]");
    this.pattern = SHORT_VALUE.test(value) ? undefined : new RegExp(`(?<![a-z0-9])${escaped}(?![a-z0-9])`);
    this.#valueHash = hashOfValue(this.value);
    this.#wordHashes = wordsOf(this.value).map(hashOfWord);
  }

  /** Never false for an event that holds the value, and seldom true for one that does not. */
  mayBeIn(hashes: Int32Array): boolean {
    if (hashes.includes(this.#valueHash)) return true;
    return this.pattern !== undefined && this.#wordHashes.every((hash) => hashes.includes(hash));
  }
}

/**
 * An event that says whose it is counts only its identifiers, so that a quantity of 1 is not taken for user 1. One that
 * does not may have been rejected for putting its id in the wrong field, so all of its fields count.
 */
function wholeValues(text: string, identity: IdentityRules): string[] {
  const fields = [...text.matchAll(FIELD)].map(([, name = "", quoted, bare = ""]) => ({
    name: plainName(name),
    value: (quoted ?? bare).trim(),
  }));
  const hasSender =
    JSON_OR_QUERY.test(text) &&
    fields.some(({ name, value }) => SENDER_FIELDS.includes(name) && identity.clean(value) !== undefined);
  if (!hasSender)
    return [...fields.map(({ value }) => value), ...[...text.matchAll(CELL)].map(([, value = ""]) => value)];
  const configured = identity.types.flatMap(({ from }) => from.match(/[\w-]+/g) ?? []).map(plainName);
  const names = new Set([...IDENTIFIER_FIELDS, ...configured]);
  return fields.filter(({ name }) => names.has(name)).map(({ value }) => value);
}

/** A configured type can work its value out from several fields, so the value may appear nowhere in the text. */
function configuredValues(raw: string, identity: IdentityRules): string[] {
  if (identity.types.every(({ name, from }) => from === `ids.${name}`)) return [];
  try {
    const message = JSON.parse(raw);
    const ids = { user_id: message?.userId ?? null, anonymous_id: message?.anonymousId ?? null };
    const blank = {
      id: "",
      type: "identify",
      event: "",
      source: "",
      properties: {},
      traits: {},
      context: {},
    };
    const event: Event = { ...blank, ...message, ids, time: 0, receivedAt: 0 };
    return identity.identifiersOf(event).map((identifier) => valueOfIdentifier(identifier).toLowerCase());
  } catch (error) {
    if (error instanceof SyntaxError || error instanceof BadEvent) return [];
    throw error;
  }
}

/** The text itself comes first. */
function decodingsOf(text: string): string[] {
  const found = new Set([text]);
  for (let depth = 0, latest = [text]; depth < DECODING_DEPTH; depth++) {
    const decoded = latest.flatMap((each) => DECODINGS.map((decode) => decode(each)));
    latest = decoded.filter((each) => !found.has(each) && found.add(each));
  }
  return [...found];
}

function jsonUnescaped(text: string): string {
  return text.replace(/\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g, (sequence) => JSON.parse(`"${sequence}"`));
}

/** Snowplow's trackers wrap events and contexts in base64. What only looks like base64 decodes to noise, which is left out. */
function textInBase64(text: string): string {
  const runs = text.match(/[\w+/-]{16,}/g) ?? [];
  const decoded = runs.map((run) => Buffer.from(run, "base64").toString()).join("\0");
  return decoded.match(/(?:[^\p{Cc}\uFFFD]|[\t\n\r]){6,}/gu)?.join(" … ") ?? "";
}

function plainName(name: string): string {
  return name.toLowerCase().replace(/[_-]/g, "");
}

function wordsOf(text: string): string[] {
  return text.match(/[a-z0-9]+/g) ?? [];
}

function hashOfWord(word: string): number {
  return quickHash(word) | 0;
}

function hashOfValue(value: string): number {
  return quickHash(value, 1) | 0;
}
