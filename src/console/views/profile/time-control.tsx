import { History } from "lucide-react";
import type { ReactNode } from "react";
import { dateAndTime } from "../../parts/format.ts";

const SLIDER_STEPS = 200;

interface TimeControlProps {
  firstSeen: string;
  /** When the profile was read, in ms. */
  now: number;
  /** Empty for now. */
  at: string;
  onChange(at: string): void;
}

export function TimeControl({ firstSeen, now, at, onChange }: TimeControlProps): ReactNode {
  const start = Date.parse(firstSeen);
  const stepMs = Math.max(now - start, 1) / SLIDER_STEPS;
  const time = Date.parse(at);
  const isNow = Number.isNaN(time);
  const change = (next: number): void => onChange(Number.isNaN(next) ? "" : new Date(next).toISOString());
  return (
    <div className={isNow ? "time-control" : "time-control moved"}>
      <label>
        <History aria-hidden /> As of
        <input
          type="datetime-local"
          step={1}
          value={inputValueOf(isNow ? now : time)}
          onChange={({ target }) => target.value && change(Date.parse(target.value))}
        />
      </label>
      <input
        type="range"
        aria-label="Time, from the first event to now"
        aria-valuetext={isNow ? "Now" : dateAndTime(time)}
        max={SLIDER_STEPS}
        value={isNow ? SLIDER_STEPS : Math.round((time - start) / stepMs)}
        onChange={({ target: { valueAsNumber: step } }) =>
          change(step === SLIDER_STEPS ? Number.NaN : start + step * stepMs)
        }
      />
      {!isNow && <span className="small">Identity is still today's</span>}
      <button type="button" className="button small" disabled={at === ""} onClick={() => onChange("")}>
        Now
      </button>
    </div>
  );
}

/** The input's value has no time zone, and is in the browser's. */
function inputValueOf(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
