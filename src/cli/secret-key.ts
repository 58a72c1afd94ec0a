import { rmSync } from "node:fs";
import type { Store } from "../core/store.ts";
import { agreedKeyDigest, proposeKeyDigest } from "../engine/engine.ts";
import { digestOfKey } from "../server/http/authorization.ts";
import { findSecretKey, makeSecretKey, secretKeyFile } from "./data-folder.ts";

/** The digest of the key that this server is to accept: the one it was given, the store's, or a new one. */
export async function chooseKeyDigest(store: Store, data: string): Promise<string> {
  const given = findSecretKey(data);
  if (given !== undefined) return digestOfKey(given);
  const recorded = await agreedKeyDigest(store);
  if (recorded) return recorded;

  const made = digestOfKey(makeSecretKey(data));
  const agreed = await proposeKeyDigest(store, made);
  if (agreed !== made) rmSync(secretKeyFile(data), { force: true });
  return agreed;
}
