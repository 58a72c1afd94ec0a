import { hash } from "node:crypto";

/** `type:value`. A type's name holds no colon. */
export type Identifier = string;

/** The kinds of identifier, from strongest to weakest. */
export const KINDS = ["account", "contact", "device"] as const;
export type Kind = (typeof KINDS)[number];

export function typeNameOf(identifier: Identifier): string {
  return identifier.slice(0, identifier.indexOf(":"));
}

export function valueOfIdentifier(identifier: Identifier): string {
  return identifier.slice(identifier.indexOf(":") + 1);
}

export const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Where each of a UUID's 16 bytes begins in its text. */
const BYTE_PLACES = Uint8Array.of(0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34);
const HEX_DIGITS = Buffer.from("0123456789abcdef");
const VERSION_PLACE = 14;
const VARIANT_PLACE = 19;

/** Gives an identifier's key: its UUIDv5 in the installation's namespace. */
export type KeyOf = (identifier: Identifier) => string;

export function keysIn(namespace: string): KeyOf {
  const prefix = Buffer.from(namespace.replaceAll("-", ""), "hex");
  // Making a buffer costs more than hashing it, so one is kept for each length of identifier.
  const inputs = new Map<number, Buffer>();
  // The key is built in a buffer so that it becomes one flat string. Joined strings take more memory, and caches
  // hold hundreds of thousands of keys.
  const text = Buffer.from(namespace, "latin1");
  return (identifier) => {
    const length = prefix.length + Buffer.byteLength(identifier);
    let input = inputs.get(length);
    if (!input) {
      input = Buffer.concat([prefix], length);
      inputs.set(length, input);
    }
    input.write(identifier, prefix.length);
    const digest = hash("sha1", input, "binary");
    for (let index = 0; index < BYTE_PLACES.length; index++) {
      const byte = digest.charCodeAt(index);
      const place = BYTE_PLACES[index] as number;
      text[place] = HEX_DIGITS[byte >> 4] as number;
      text[place + 1] = HEX_DIGITS[byte & 15] as number;
    }
    text[VERSION_PLACE] = HEX_DIGITS[5] as number;
    text[VARIANT_PLACE] = HEX_DIGITS[8 | ((digest.charCodeAt(8) >> 4) & 3)] as number;
    return text.toString("latin1");
  };
}
