import { useSyncExternalStore } from "react";

const KEY_ITEM = "backstitch key";

const listeners = new Set<() => void>();
let isRefused = false;

// Another tab has signed in or out.
addEventListener("storage", ({ key }) => key === KEY_ITEM && tellListeners());

function tellListeners(): void {
  for (const listener of listeners) listener();
}

export function currentKey(): string | null {
  return sessionStorage.getItem(KEY_ITEM) ?? localStorage.getItem(KEY_ITEM);
}

export function useKey(): string | null {
  return useSyncExternalStore(onSessionChange, currentKey);
}

export function onSessionChange(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** The key is forgotten with the tab, unless it `lasts`. */
export function signIn(key: string, lasts = false): void {
  (lasts ? localStorage : sessionStorage).setItem(KEY_ITEM, key);
  tellListeners();
}

export function signOut(): void {
  isRefused = false;
  sessionStorage.clear();
  localStorage.removeItem(KEY_ITEM);
  tellListeners();
}

/** Forgets a key that the server has refused, and lets the form say why. Any other key stays, and so does a draft. */
export function refuseKey(key: string): void {
  if (key !== currentKey()) return;
  for (const storage of [sessionStorage, localStorage])
    if (storage.getItem(KEY_ITEM) === key) storage.removeItem(KEY_ITEM);
  isRefused = currentKey() === null;
  tellListeners();
}

export function wasKeyRefused(): boolean {
  return isRefused;
}
