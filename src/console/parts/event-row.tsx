import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Event } from "../api/types.ts";
import { gistOf, titleOf } from "./event-text.ts";
import { clock, cut } from "./format.ts";
import { Identifier } from "./identifier.tsx";
import { Code } from "./values.tsx";

const MAX_GIST_CHARACTERS = 160;

interface ExpandableProps {
  summary: ReactNode;
  startsOpen?: boolean;
  onToggle?(isOpen: boolean): void;
  /** The content is rendered only when the row is opened. */
  children(): ReactNode;
}

export function Expandable({ summary, startsOpen = false, onToggle, children }: ExpandableProps): ReactNode {
  const [isOpen, setOpen] = useState(startsOpen);
  const toggled = (open: boolean): void => {
    setOpen(open);
    if (open !== isOpen) onToggle?.(open);
  };
  return (
    <details className="row" open={isOpen} onToggle={({ currentTarget }) => toggled(currentTarget.open)}>
      <summary>
        <ChevronRight aria-hidden />
        {summary}
      </summary>
      {isOpen && <div className="row-detail">{children()}</div>}
    </details>
  );
}

interface EventRowProps extends Pick<ExpandableProps, "startsOpen" | "onToggle"> {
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
  children,
  ...opening
}: EventRowProps): ReactNode {
  const title = cut(titleOf(event), MAX_GIST_CHARACTERS);
  return (
    <Expandable
      {...opening}
      summary={
        <>
          <time className="muted" dateTime={time} title={time}>
            {clock(time)}
          </time>
          <bdi className={event.type === "track" ? "event-name" : "event-name built-in"} title={title}>
            {title}
          </bdi>
          <bdi className="gist">{cut(gistOf(event), MAX_GIST_CHARACTERS)}</bdi>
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
