import { readdirSync } from "node:fs";
import { getPriority } from "node:os";
import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";

test("of a server's threads exactly one has a low priority, and it is not the main one", async () => {
  const { child } = await startServer();
  const threads = readdirSync(`/proc/${child.pid}/task`).map(Number);
  const lowered = threads.filter((thread) => getPriority(thread) > getPriority());
  expect(lowered).toHaveLength(1);
  expect(lowered).not.toContain(child.pid);
});
