import type { Store } from "../../core/store.ts";
import { offerKeyDigest, recordedKeyDigest, recordKeyDigest } from "../storage/key-digest.ts";

// Servers that share a store must accept the same secret key, so the store holds the key's digest. A single server
// has nobody to agree with, and stores none.

/** The digest of the key that the store's servers use, if they have agreed on one. */
export async function agreedKeyDigest(store: Store): Promise<string | undefined> {
  return store.sharing && recordedKeyDigest(store);
}

/** Resolves to the digest that this server must use. It is the one given, unless another server has proposed one first. */
export async function proposeKeyDigest(store: Store, digest: string): Promise<string> {
  return store.sharing ? offerKeyDigest(store, digest) : digest;
}

/** Makes this digest the agreed one. Call it only after joining, which shows that no running server has another. */
export async function confirmKeyDigest(store: Store, digest: string): Promise<void> {
  if (store.sharing) await recordKeyDigest(store, digest);
}
