import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Event } from "../api/types.ts";
import { clock, cut, oneLine } from "./format.ts";
import { Identifier } from "./identifier.tsx";
import { Code } from "./values.tsx";

const MAX_GIST_CHARACTERS = 160;

interface ExpandableProps {
  summary: ReactNode;
  onOpen?: (() => void) | undefined;
  /** The content is rendered only when the row is opened. */
  children(): ReactNode;
}

export function Expandable({ summary, onOpen, children }: ExpandableProps): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const toggled = (open: boolean): void => {
    setOpen(open);
    if (open) onOpen?.();
  };
  return (
    <details className="row" onToggle={({ currentTarget }) => toggled(currentTarget.open)}>
      <summary>
        <ChevronRight aria-hidden />
        {summary}
      </summary>
      {isOpen && <div className="row-detail">{children()}</div>}
    </details>
  );
}

interface EventRowProps extends Pick<ExpandableProps, "onOpen"> {
  event: Event;
  /** By default, when it happened. */
  time?: string;
  /** Whose it is, or on which device. */
  identifier: string | undefined;
  /** Above the event's JSON. */
  children?: ReactNode;
}

export function EventRow({
  event,
  time = event.time,
  identifier,
  onOpen,
  children,
}: EventRowProps): ReactNode {
  const content = oneLine(event.type === "identify" ? event.traits : event.properties).replace(
    /^\{(.*)\}$/s,
    "$1",
  );
  return (
    <Expandable
      onOpen={onOpen}
      summary={
        <>
          <time className="muted" dateTime={time} title={time}>
            {clock(time)}
          </time>
          <bdi className={event.type === "track" ? "event-name" : "event-name built-in"}>
            {cut(event.event, MAX_GIST_CHARACTERS)}
          </bdi>
          <bdi className="gist">{cut(content, MAX_GIST_CHARACTERS)}</bdi>
          {identifier && <Identifier identifier={identifier} />}
        </>
      }
    >
      {() => (
        <>
          {children}
          <Code text={JSON.stringify(event, null, 2)} label="Copy the event" />
        </>
      )}
    </Expandable>
  );
}

export function identifiersOf({ ids }: Event): string[] {
  return Object.entries(ids).flatMap(([type, values]) => [values].flat().map((value) => `${type}:${value}`));
}
