import { getOne, type RowKey, type Store } from "../../core/store.ts";

// A shared store holds the secret key's digest, so every server can check the key and none has to be told it.

const KEY_ROW: RowKey = { table: "meta", partition: "installation", key: "key" };

export function recordedKeyDigest(store: Store): Promise<string | undefined> {
  return getOne(store, KEY_ROW);
}

/** Resolves to the digest that stands: this one, unless another server was first. */
export async function offerKeyDigest(store: Store, digest: string): Promise<string> {
  await store.compareAndSet(KEY_ROW, undefined, digest);
  return (await recordedKeyDigest(store)) ?? digest;
}

/** For a server that has joined, and so is known to differ from none that runs. */
export async function recordKeyDigest(store: Store, digest: string): Promise<void> {
  const recorded = await recordedKeyDigest(store);
  if (recorded !== digest) await store.compareAndSet(KEY_ROW, recorded, digest);
}
