import { Check, Copy } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Json } from "../api/types.ts";
import { cut, dateAndTime, oneLine, relative } from "./format.ts";
import { Empty } from "./states.tsx";
import { useTicking } from "./ticking.ts";

const MAX_VALUE_CHARACTERS = 2000;
const COPIED_MS = 1500;

export function Value({ value }: { value: Json | undefined }): ReactNode {
  const kind = value === null || value === undefined ? "null" : typeof value;
  return <bdi className={`value ${kind}`}>{cut(oneLine(value), MAX_VALUE_CHARACTERS)}</bdi>;
}

export function Values({ values, empty }: { values: Record<string, Json>; empty: string }): ReactNode {
  const entries = Object.entries(values);
  if (entries.length === 0) return <Empty title={empty} />;
  return (
    <dl className="values">
      {entries.map(([name, value]) => (
        <div key={name}>
          <dt>
            <bdi>{name}</bdi>
          </dt>
          <dd>
            <Value value={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

/** How long ago a time was, or how far off it is. It keeps itself up to date. */
export function Time({ time }: { time: string }): ReactNode {
  const text = useTicking(() => relative(time));
  return (
    <time dateTime={time} title={`${dateAndTime(time)}\n${time}`}>
      {text}
    </time>
  );
}

export function Code({ text, label }: { text: string; label: string }): ReactNode {
  return (
    <div className="code">
      <pre>{text}</pre>
      <CopyButton text={text} label={label} isIcon />
    </div>
  );
}

export function CopyButton({
  text,
  label,
  isIcon,
}: {
  text: string;
  label: string;
  isIcon?: boolean;
}): ReactNode {
  const [isCopied, setCopied] = useState(false);
  const copy = async (): Promise<void> => {
    await writeToClipboard(text);
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  };
  return (
    <button type="button" className={isIcon ? "icon-button" : "button"} title={label} onClick={copy}>
      {isCopied ? <Check aria-hidden /> : <Copy aria-hidden />}
      <span className={isIcon ? "unseen" : undefined} aria-live="polite">
        {isCopied ? "Copied" : label}
      </span>
    </button>
  );
}

/** A page without TLS has no `navigator.clipboard`, unless it is on this machine. The older command works anywhere. */
async function writeToClipboard(text: string): Promise<void> {
  const fill = (event: ClipboardEvent): void => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}
