import type { ReactNode } from "react";
import { withQuery } from "../../api/http.ts";
import { useConfig, usePages } from "../../api/queries.ts";
import type { Event } from "../../api/types.ts";
import { EventRow } from "../../parts/event-row.tsx";
import { identifiersOf } from "../../parts/event-text.ts";
import { counted, dateAndTime } from "../../parts/format.ts";
import { kindOf } from "../../parts/identifier.tsx";
import { Card } from "../../parts/page.tsx";
import { Empty, Paged } from "../../parts/states.tsx";

const PAGE_EVENTS = 30;
const MINUTE_MS = 60_000;
/** The default of the `sessions` aggregate. */
const GAP_MS = 30 * MINUTE_MS;

/** Newest first, as the sessions are. */
type Session = [Event, ...Event[]];

export function Timeline({ path, at }: { path: string; at: string }): ReactNode {
  const config = useConfig();
  const pages = usePages<Event>(withQuery(`${path}/events`, { limit: PAGE_EVENTS, at }), "events", {
    isSteady: true,
  });
  const deviceOf = (event: Event): string | undefined =>
    identifiersOf(event).find((each) => kindOf(config, each) === "device");
  return (
    <Card title="Timeline" aside="All devices, by session">
      <Paged pages={pages} empty={<Empty title="No events" />}>
        {(events) =>
          sessionsOf(events).map((session, place, all) => {
            const first = session.at(-1) as Event;
            const minutes = Math.round((Date.parse(session[0].time) - Date.parse(first.time)) / MINUTE_MS);
            const devices = new Set(session.flatMap((event) => deviceOf(event) ?? [])).size;
            const mayGoOn = pages.hasNextPage && place === all.length - 1;
            return (
              <div key={session[0].time}>
                <h3 className="session">
                  {dateAndTime(first.time)}
                  <span className="muted">
                    {mayGoOn && "at least "}
                    {counted(session.length, "event")}
                    {minutes > 0 && ` in ${minutes} min`}
                    {devices > 1 && ` on ${devices} devices`}
                  </span>
                </h3>
                {session.map((event) => (
                  <EventRow
                    key={JSON.stringify([event.id, event.event, event.ids])}
                    event={event}
                    identifier={deviceOf(event) ?? identifiersOf(event)[0]}
                  />
                ))}
              </div>
            );
          })
        }
      </Paged>
    </Card>
  );
}

function sessionsOf(events: Event[]): Session[] {
  const sessions: Session[] = [];
  for (const event of events) {
    const open = sessions.at(-1);
    if (open && Date.parse((open.at(-1) as Event).time) - Date.parse(event.time) <= GAP_MS) open.push(event);
    else sessions.push([event]);
  }
  return sessions;
}
