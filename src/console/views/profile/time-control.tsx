import { History } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { dateAndTime } from "../../parts/format.ts";

const SLIDER_STEPS = 200;
/** While a year is being typed, the field passes through years such as 0002 and 0020. */
const EARLIEST = "1000-01-01T00:00";
const LATEST = "9999-01-01T00:00";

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
      {!isNow && <span className="small">Identity is still today's</span>}
      <button type="button" className="button small" disabled={at === ""} onClick={() => onChange("")}>
        Now
      </button>
    </div>
  );
}

/** The field is left alone while it has the focus. Half-typed dates such as 31 November must survive until they are whole. */
function TimeInput({ time, onChange }: { time: number; onChange(time: number): void }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const [isTyping, setTyping] = useState(false);
  useEffect(() => {
    if (!isTyping && input.current) input.current.value = inputValueOf(time);
  }, [isTyping, time]);
  return (
    <input
      ref={input}
      type="datetime-local"
      aria-label="As of"
      step={1}
      min={EARLIEST}
      max={LATEST}
      onFocus={() => setTyping(true)}
      onBlur={() => setTyping(false)}
      onInput={({ currentTarget: { value, validity } }) =>
        value && validity.valid && onChange(Date.parse(value))
      }
    />
  );
}

/** The input's value has no time zone, and is in the browser's. */
function inputValueOf(time: number): string {
  return new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}
