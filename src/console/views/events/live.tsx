import { memo, type ReactNode, useCallback, useRef } from "react";
import { Link } from "react-router";
import { isEntityId } from "../../api/entities.ts";
import type { LatestEvents } from "../../api/types.ts";
import { EventRow } from "../../parts/event-row.tsx";
import { identifierFor, matches } from "../../parts/event-text.ts";
import { counted } from "../../parts/format.ts";
import { useTypedParameter } from "../../parts/hooks.ts";
import { ownerPath } from "../../parts/identifier.tsx";
import { LiveBadge } from "../../parts/live-badge.tsx";
import { Card, Page } from "../../parts/page.tsx";
import { usePlace } from "../../parts/place.ts";
import { Empty, Loaded } from "../../parts/states.tsx";
import { PauseButton } from "./pause-button.tsx";
import { EventTabs } from "./tabs.tsx";
import { useTail } from "./tail.ts";

type Rows = LatestEvents["events"];

export function LiveEvents(): ReactNode {
  const [typed, inAddress, type] = useTypedParameter("containing");
  const filter = inAddress.trim();
  const [paused, setPaused] = usePlace<Rows | null>("paused rows", null);
  const [openKeys, setOpenKeys] = usePlace<string[]>("open rows", []);
  const tail = useTail(filter, paused !== null);
  const rows = paused ?? tail.data?.events;

  // The rows are read through a ref, so that a poll does not make every row render again.
  const current = useRef(rows);
  current.current = rows;
  const toggled = useCallback(
    (key: string, isOpen: boolean): void => {
      setOpenKeys((keys) => (isOpen ? [...keys, key] : keys.filter((each) => each !== key)));
      if (isOpen) setPaused(current.current ?? []);
    },
    [setOpenKeys, setPaused],
  );

  const tools = (
    <>
      <input
        type="search"
        aria-label="Filter"
        placeholder="Filter by name, id or value"
        value={typed}
        onChange={({ target }) => type(target.value)}
      />
      <PauseButton
        isPaused={paused !== null}
        onChange={(pauses) => setPaused(pauses ? (rows ?? []) : null)}
      />
      <EventTabs />
    </>
  );
  const state = paused ? (
    <>
      {filter && `Searching only the ${counted(paused.length, "paused event")}`}
      <span className="badge">Paused</span>
    </>
  ) : (
    <>
      {tail.data?.isSample && "Events come faster than this, so it is a sample"}
      <LiveBadge query={tail} />
    </>
  );
  const empty = paused ? (
    <Empty title={filter ? "No paused event has that text" : "No events"}>Resume to see new ones.</Empty>
  ) : (
    <Empty title={filter ? "No recent event has that text" : "Waiting for events"}>
      New ones show here within a second. See <Link to="/send">how to send one</Link>.
    </Empty>
  );
  // Rows that were read for the filter before are no proof that nothing matches this one.
  const matching = rows?.filter((event) => matches(event, filter));
  const isUnknown = !paused && tail.isPlaceholderData && matching?.length === 0;
  return (
    <Page
      title="Live events"
      lead="Events as they arrive, newest first. Opening one pauses the tail."
      tools={tools}
    >
      <Card title="Stored" aside={state}>
        <Loaded query={{ ...tail, data: isUnknown ? undefined : matching }}>
          {(events) =>
            events.length === 0
              ? empty
              : events.map((event) => (
                  <Row
                    key={event.key}
                    latest={event}
                    filter={filter}
                    startsOpen={openKeys.includes(event.key)}
                    onToggle={toggled}
                  />
                ))
          }
        </Loaded>
      </Card>
    </Page>
  );
}

interface RowProps {
  latest: Rows[number];
  filter: string;
  startsOpen: boolean;
  onToggle(key: string, isOpen: boolean): void;
}

const Row = memo(
  ({ latest: { key, ref, ...event }, filter, startsOpen, onToggle }: RowProps): ReactNode => (
    <EventRow
      event={event}
      time={event.receivedAt}
      identifier={identifierFor(event, filter)}
      startsOpen={startsOpen}
      onToggle={(isOpen) => onToggle(key, isOpen)}
    >
      <Link to={ownerPath(ref)}>Open the {isEntityId(ref) ? "entity" : "profile"}</Link>
    </EventRow>
  ),
);
