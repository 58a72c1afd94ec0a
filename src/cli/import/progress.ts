import { count } from "../terminal.ts";

const REDRAW_MS = 200;
const LOG_MS = 5000;

/**
 * Shows one stage's progress on standard error. A terminal gets one line that is redrawn, and a log a new line now
 * and then.
 */
export class Progress {
  readonly #startedAt = performance.now();
  #shownAt = this.#startedAt;

  /** `share` is from 0 to 1, or null if it is not known. */
  show(stage: string, rows: number, share: number | null): void {
    const now = performance.now();
    const { isTTY, columns } = process.stderr;
    if (now - this.#shownAt < (isTTY ? REDRAW_MS : LOG_MS)) return;
    this.#shownAt = now;
    const text = progressLine(stage, rows, share, (now - this.#startedAt) / 1000);
    process.stderr.write(isTTY ? `\r${text.slice(0, (columns || 80) - 1)}\x1b[K` : `${text}\n`);
  }

  static clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}

export function progressLine(stage: string, rows: number, share: number | null, seconds: number): string {
  const rate = `${count(rows)} rows, ${count(Math.round(rows / seconds))} a second`;
  if (share === null) return `${stage}: ${rate}`;
  const done = Math.min(share, 1);
  const left = done > 0 ? `, ${duration((seconds * (1 - done)) / done)} left` : "";
  return `${stage}: ${Math.floor(done * 100)}%, ${rate}${left}`;
}

function duration(seconds: number): string {
  if (seconds < 100) return `${Math.ceil(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
