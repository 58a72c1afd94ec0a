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

const DIGIT_PLACES = [...Array(36).keys()].filter((place) => ![8, 13, 18, 23].includes(place));
const VERSION_PLACE = 14;
const VARIANT_PLACE = 19;

/** Gives an identifier's key: its UUIDv5 in the installation's namespace. */
export type KeyOf = (identifier: Identifier) => string;

export function keysIn(namespace: string): KeyOf {
  const prefix = Buffer.from(namespace.replaceAll("-", ""), "hex");
  const spelling = Buffer.from(namespace, "latin1");
  return (identifier) => {
    const named = Buffer.allocUnsafe(prefix.length + Buffer.byteLength(identifier));
    named.set(prefix);
    named.write(identifier, prefix.length);
    const hex = hash("sha1", named, "hex");
    // The key is built in a buffer so that it becomes one flat string. Joined strings take more memory, and caches
    // hold hundreds of thousands of keys.
    for (let digit = 0; digit < DIGIT_PLACES.length; digit++)
      spelling[DIGIT_PLACES[digit] as number] = hex.charCodeAt(digit);
    spelling[VERSION_PLACE] = "5".charCodeAt(0);
    spelling[VARIANT_PLACE] = "89ab".charCodeAt(Number.parseInt(hex.charAt(16), 16) & 3);
    return spelling.toString("latin1");
  };
}
