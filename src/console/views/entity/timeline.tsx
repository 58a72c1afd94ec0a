import type { ReactNode } from "react";
import { Link } from "react-router";
import { withQuery } from "../../api/http.ts";
import { usePages } from "../../api/queries.ts";
import type { Event } from "../../api/types.ts";
import { EventRow } from "../../parts/event-row.tsx";
import { identifiersOf } from "../../parts/event-text.ts";
import { date } from "../../parts/format.ts";
import { searchPath } from "../../parts/identifier.tsx";
import { groupedBy } from "../../parts/lists.ts";
import { Card } from "../../parts/page.tsx";
import { Empty, Paged } from "../../parts/states.tsx";

const PAGE_EVENTS = 30;

/** The events are many people's, so they are grouped by day and not by session. */
export function EntityTimeline({ path, at }: { path: string; at: string }): ReactNode {
  const pages = usePages<Event>(withQuery(`${path}/events`, { limit: PAGE_EVENTS, at }), "events", {
    isSteady: true,
  });
  return (
    <Card title="Timeline" aside="Everyone's events, by day">
      <Paged pages={pages} empty={<Empty title="No events" />}>
        {(events) =>
          groupedBy(events, ({ time }) => date(time)).map(([day, own]) => (
            <div key={day}>
              <h3 className="session">{day}</h3>
              {own.map((event) => (
                <Row key={JSON.stringify([event.id, event.event, event.ids])} event={event} />
              ))}
            </div>
          ))
        }
      </Paged>
    </Card>
  );
}

function Row({ event }: { event: Event }): ReactNode {
  const [sender] = identifiersOf(event);
  return (
    <EventRow event={event} identifier={sender}>
      {sender ? (
        <Link to={searchPath(sender)}>Open the profile</Link>
      ) : (
        <p className="muted">It belongs to no person.</p>
      )}
    </EventRow>
  );
}
