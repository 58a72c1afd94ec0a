import { type ReactNode, useEffect, useRef, useState } from "react";

/** While a year is being typed, the field passes through years such as 0002 and 0020. */
const EARLIEST = "1000-01-01T00:00";
const LATEST = "9999-01-01T00:00";

/** The field is left alone while it has the focus. Half-typed dates such as 31 November must survive until they are whole. */
export function TimeInput({ time, onChange }: { time: number; onChange(time: number): void }): ReactNode {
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
