import { hash } from "node:crypto";
import { type Identifier, type KeyOf, typeNameOf, valueOfIdentifier } from "../identity/identifier.ts";

// An entity is stored under two UUIDs that differ only in their version digit. Its id has an 8 there, and the log of
// its unowned events has a 9. A person's keys have a 5. Seven more digits are a hash of the type's name, so a key
// alone says which definitions apply to it.

const VERSION_PLACE = 14;
const MARK = "@";

export interface EntityName {
  type: string;
  key: string;
}

/** The anchor of the entity's unowned events, such as `@company:acme`. No identifier type can begin like this. */
export function anchorOf(type: string, key: string): Identifier {
  return `${MARK}${type}:${key}`;
}

export function entityNamedBy(anchor: Identifier): EntityName {
  return { type: typeNameOf(anchor).slice(MARK.length), key: valueOfIdentifier(anchor) };
}

export function isEntityId(key: string): boolean {
  return key[VERSION_PLACE] === "8";
}

export function isUnownedLog(key: string): boolean {
  return key[VERSION_PLACE] === "9";
}

export function isPersonKey(key: string): boolean {
  return !isEntityId(key) && !isUnownedLog(key);
}

export function entityIdOf(unownedLog: string): string {
  return withVersion(unownedLog, "8");
}

export function unownedLogOf(entityId: string): string {
  return withVersion(entityId, "9");
}

export function idOfEntity(keyOf: KeyOf, type: string, key: string): string {
  return entityIdOf(keyOf(anchorOf(type, key)));
}

export function tagOf(type: string): string {
  return hash("sha1", type).slice(0, 7);
}

export function tagIn(key: string): string {
  return key.slice(9, 13) + key.slice(15, 18);
}

/** The same keys for identifiers, and for an entity's anchor the key of its unowned events. */
export function withEntities(keyOf: KeyOf): KeyOf {
  const middles = new Map<string, string>();
  return (identifier) => {
    const key = keyOf(identifier);
    if (identifier[0] !== MARK) return key;
    const marked = typeNameOf(identifier);
    if (!middles.has(marked)) {
      const tag = tagOf(marked.slice(MARK.length));
      middles.set(marked, `${tag.slice(0, 4)}-9${tag.slice(4)}`);
    }
    return key.slice(0, 9) + middles.get(marked) + key.slice(18);
  };
}

function withVersion(key: string, version: string): string {
  return key.slice(0, VERSION_PLACE) + version + key.slice(VERSION_PLACE + 1);
}
