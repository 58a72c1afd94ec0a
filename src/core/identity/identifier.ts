import { hash } from "node:crypto";

/** `type:value`. A type's name holds no colon. */
export type Identifier = string;

/** From surest to least sure. */
export const KINDS = ["account", "contact", "device"] as const;
export type Kind = (typeof KINDS)[number];

export function typeNameOf(identifier: Identifier): string {
  return identifier.slice(0, identifier.indexOf(":"));
}

export function valueOfIdentifier(identifier: Identifier): string {
  return identifier.slice(identifier.indexOf(":") + 1);
}

export const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** Gives an identifier's key: its UUIDv5 in the installation's namespace. */
export type KeyOf = (identifier: Identifier) => string;

export function keysIn(namespace: string): KeyOf {
  const prefix = Buffer.from(namespace.replaceAll("-", ""), "hex");
  return (identifier) => {
    const hex = hash("sha1", Buffer.concat([prefix, Buffer.from(identifier)]), "hex");
    const variant = "89ab"[Number.parseInt(hex.charAt(16), 16) & 3];
    // Joined, not concatenated, to make one flat string: keys are cached by the hundred thousand.
    const groups = [hex.slice(0, 8), hex.slice(8, 12), `5${hex.slice(13, 16)}`, variant + hex.slice(17, 20)];
    return [...groups, hex.slice(20, 32)].join("-");
  };
}
