import { History } from "lucide-react";
import type { ReactNode } from "react";
import { dateAndTime } from "../../parts/format.ts";
import { TimeInput } from "../../parts/time-input.tsx";

const SLIDER_STEPS = 200;

interface TimeControlProps {
  firstSeen: string;
  /** When the profile or entity was read, in ms. */
  now: number;
  /** Empty for now. */
  at: string;
  /** It is shown beside a past time. */
  note: string;
  onChange(at: string): void;
}

export function TimeControl({ firstSeen, now, at, note, onChange }: TimeControlProps): ReactNode {
  const start = Date.parse(firstSeen);
  const stepMs = Math.max(now - start, 1) / SLIDER_STEPS;
  const time = Date.parse(at);
  const isNow = Number.isNaN(time);
  const change = (next: number): void => onChange(Number.isNaN(next) ? "" : new Date(next).toISOString());
  return (
    <div className={isNow ? "time-control" : "time-control moved"}>
      <span className="as-of">
        <History aria-hidden /> As of
        <TimeInput time={isNow ? now : time} onChange={change} />
      </span>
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
      {!isNow && <span className="small">{note}</span>}
      <button type="button" className="button small" disabled={at === ""} onClick={() => onChange("")}>
        Now
      </button>
    </div>
  );
}
