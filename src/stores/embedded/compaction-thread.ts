import { readdir } from "node:fs/promises";
import { constants, setPriority } from "node:os";
import { setTimeout } from "node:timers/promises";
import type { ClassicLevel } from "classic-level";

const MAX_POLLS = 20;
const POLL_INTERVAL_MS = 5;

/** This process's thread ids. Only Linux lists them. */
export function listThreads(): Promise<string[]> {
  return readdir("/proc/self/task").catch(() => []);
}

/**
 * Lowers the priority of LevelDB's compaction thread, so that reads do not wait behind it for a core. LevelDB does
 * not name the thread, so it is recognized as the only one that has appeared since `threadsBefore` was listed.
 */
export async function lowerCompactionPriority(db: ClassicLevel, threadsBefore: string[]): Promise<void> {
  // LevelDB starts the thread when it first has work, so it is asked to compact an empty range.
  db.compactRange("\0", "\0").catch(() => {});
  for (let poll = 0; poll < MAX_POLLS; poll++) {
    await setTimeout(POLL_INTERVAL_MS);
    const [thread, ...others] = (await listThreads()).filter((id) => !threadsBefore.includes(id));
    if (thread === undefined) continue;
    if (others.length === 0) setPriority(Number(thread), constants.priority.PRIORITY_LOW);
    return;
  }
}
