// Reads a process's use of memory, CPU and disk from /proc, so it works only on Linux.
import { readFileSync } from "node:fs";

const SAMPLE_MS = 100;
const TICKS_PER_SECOND = 100;

/** Follows a process's own resident memory. Files that it has mapped are left out: the system takes those back at need. */
export class MemoryWatch {
  peakBytes = 0;
  readonly #timer: NodeJS.Timeout;

  constructor(pid: number | undefined) {
    this.#timer = setInterval(() => {
      const kilobytes = Number(/RssAnon:\s*(\d+)/.exec(procFile(pid, "status"))?.[1] ?? 0);
      this.peakBytes = Math.max(this.peakBytes, kilobytes * 1024);
    }, SAMPLE_MS).unref();
  }

  stop(): void {
    clearInterval(this.#timer);
  }
}

/** Includes the CPU time of the process's children, whether they are running or have ended. */
export function cpuSecondsOf(pid: number | string | undefined): number {
  const children = procFile(pid, `task/${pid}/children`).split(" ").filter(Boolean);
  return sum([...cpuTimes(procFile(pid, "stat")), ...children.map(cpuSecondsOf)]);
}

export function mainThreadSecondsOf(pid: number | undefined): number {
  return sum(cpuTimes(procFile(pid, `task/${pid}/stat`)).slice(0, 2));
}

/** The CPU time of all the processes that this one has started, and that have ended. */
export function endedChildrenSeconds(): number {
  return sum(cpuTimes(procFile(process.pid, "stat")).slice(2));
}

/** The seconds in user mode and in the kernel, followed by the same two for the children that have ended. */
function cpuTimes(stat: string): number[] {
  const ticks = stat.split(") ")[1]?.split(" ").slice(11, 15) ?? [];
  return ticks.map((count) => Number(count) / TICKS_PER_SECOND);
}

function sum(values: number[]): number {
  return values.reduce((total, each) => total + each, 0);
}

/** The bytes that the process has sent to the disk. Each sync of a small write counts as a whole page. */
export function bytesWrittenBy(pid: number | undefined): number {
  return Number(/^write_bytes: (\d+)/m.exec(procFile(pid, "io"))?.[1]);
}

function procFile(pid: number | string | undefined, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, "utf8");
  } catch {
    return "";
  }
}
