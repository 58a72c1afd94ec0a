import { keepPreviousData, type UseQueryResult, useQuery, useQueryClient } from "@tanstack/react-query";
import { Pause, Play } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { Link } from "react-router";
import { call, withQuery } from "../../api/http.ts";
import type { LatestEvents } from "../../api/types.ts";
import { EventRow, identifiersOf } from "../../parts/event-row.tsx";
import { useTypedParameter } from "../../parts/hooks.ts";
import { Card, Page } from "../../parts/page.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { EventTabs } from "./tabs.tsx";

// However fast events come, the page and the server do no more than this.
const POLL_MS = 1000;
const EVENTS_PER_POLL = 50;
const KEPT_EVENTS = 200;

export function LiveEvents(): ReactNode {
  const [typed, containing, type] = useTypedParameter("containing");
  const [isPaused, setPaused] = useState(false);
  const tail = useTail(containing, isPaused);
  const tools = (
    <>
      <input
        type="search"
        aria-label="Filter"
        placeholder="Filter by name, id or value"
        value={typed}
        onChange={({ target }) => type(target.value)}
      />
      <button type="button" className="button" onClick={() => setPaused(!isPaused)}>
        {isPaused ? <Play aria-hidden /> : <Pause aria-hidden />}
        {isPaused ? "Resume" : "Pause"}
      </button>
      <EventTabs />
    </>
  );
  const state = (
    <>
      {tail.data?.isSample && !isPaused && "Events come faster than this, so it is a sample"}
      {isPaused && <span className="badge">Paused</span>}
      {!isPaused && !tail.error && <span className="badge live">Live</span>}
    </>
  );
  return (
    <Page
      title="Live events"
      lead="Events as they arrive, newest first. Opening one pauses the tail."
      tools={tools}
    >
      <Card title="Stored" aside={state}>
        <Loaded query={tail}>
          {({ events }) =>
            events.length === 0 ? (
              <Empty title={containing ? "No recent event has that text" : "Waiting for events"}>
                New ones show here within a second.
              </Empty>
            ) : (
              events.map((event) => <Row key={event.key} latest={event} setPaused={setPaused} />)
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}

interface RowProps {
  latest: LatestEvents["events"][number];
  setPaused(isPaused: boolean): void;
}

const Row = memo(
  ({ latest: { key, ref, ...event }, setPaused }: RowProps): ReactNode => (
    <EventRow
      event={event}
      time={event.receivedAt}
      identifier={identifiersOf(event)[0]}
      onOpen={() => setPaused(true)}
    >
      <Link to={`/profiles/${ref}`}>Open the profile</Link>
    </EventRow>
  ),
);

function useTail(containing: string, isPaused: boolean): UseQueryResult<LatestEvents> {
  const client = useQueryClient();
  return useQuery({
    queryKey: ["tail", containing],
    refetchInterval: !isPaused && POLL_MS,
    refetchOnWindowFocus: false,
    placeholderData: keepPreviousData,
    structuralSharing: false,
    async queryFn({ queryKey, signal }) {
      const { cursor, events = [] } = client.getQueryData<LatestEvents>(queryKey) ?? {};
      const latest = await call<LatestEvents>(
        withQuery("/events", { limit: EVENTS_PER_POLL, cursor, containing }),
        { signal },
      );
      const known = new Set(events.map(({ key }) => key));
      return {
        ...latest,
        events: [...latest.events.filter(({ key }) => !known.has(key)), ...events].slice(0, KEPT_EVENTS),
      };
    },
  });
}
