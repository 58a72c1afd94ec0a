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
  forgetKey(false);
}

/** Signs out, and lets the form say why. */
export function refuseKey(): void {
  forgetKey(true);
}

export function wasKeyRefused(): boolean {
  return isRefused;
}

function forgetKey(asRefused: boolean): void {
  isRefused = asRefused;
  sessionStorage.clear();
  localStorage.removeItem(KEY_ITEM);
  tellListeners();
}

/** The demo's link has the key in its fragment, which is never sent. It is taken out of the address at once. */
export function takeKeyFromAddress(): void {
  const take = (): void => {
    const key = location.hash.startsWith("#key=") && new URLSearchParams(location.hash.slice(1)).get("key");
    if (!key) return;
    history.replaceState(null, "", "#/");
    signIn(key);
  };
  take();
  addEventListener("popstate", take);
}
