import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { TestContext } from "vitest";

/** The path of a file in the `shared` folder beside the checkout. Without it, the test is skipped. */
export function sharedFile(context: TestContext, path: string) {
  const file = fileURLToPath(new URL(`../../../shared/${path}`, import.meta.url));
  if (!existsSync(file)) {
    const reason = `Skipped: it needs ../shared/${path}, which is not part of this repository.`;
    // The default reporter does not show a skip's note.
    console.warn(reason);
    context.skip(reason);
  }
  return file;
}
