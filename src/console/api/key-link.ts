import { call } from "./http.ts";
import { currentKey, onSessionChange, signIn } from "./session.ts";
import { Signal } from "./signal.ts";

/** Why the key in a link was not taken. */
export const linkFailure = new Signal<string | undefined>(undefined);
onSessionChange(() => linkFailure.set(undefined));

/** The demo's link has the key in its fragment, which is never sent. It is taken out of the address at once. */
export function takeKeyFromAddress(): void {
  const take = (): void => {
    const key = location.hash.startsWith("#key=") && new URLSearchParams(location.hash.slice(1)).get("key");
    if (!key) return;
    history.replaceState(null, "", "#/");
    if (currentKey() === null) signIn(key);
    else void switchTo(key);
  };
  take();
  addEventListener("popstate", take);
}

/** A link may be from an earlier run of the server, so its key must work before it replaces one. */
async function switchTo(key: string): Promise<void> {
  try {
    await call("/config", { key });
    signIn(key);
  } catch (error) {
    if (currentKey() !== null) linkFailure.set((error as Error).message);
  }
}
