import type { ReactNode } from "react";
import { LIVE_MS, usePages } from "../../api/queries.ts";
import type { Answers } from "../../api/types.ts";
import { Expandable } from "../../parts/event-row.tsx";
import { groupedBy } from "../../parts/lists.ts";
import { Card, Page } from "../../parts/page.tsx";
import { Empty, Paged } from "../../parts/states.tsx";
import { Code, Time } from "../../parts/values.tsx";
import { EventTabs } from "./tabs.tsx";

export function RejectedEvents(): ReactNode {
  const pages = usePages<Answers["RejectedPage"]["rejected"][number]>("/rejected?limit=50", "rejected", {
    everyMs: LIVE_MS,
  });
  return (
    <Page
      title="Live events"
      lead="What could not be stored, with the cause and what was sent."
      tools={<EventTabs />}
    >
      <Card title="Rejected">
        <Paged pages={pages} empty={<Empty title="Nothing has been rejected" />}>
          {(items) =>
            groupedBy(items, (item) => JSON.stringify(item)).map(
              ([key, [{ reason, receivedAt, raw }, ...twins]]) => (
                <Expandable
                  key={key}
                  summary={
                    <>
                      <bdi className="reason">{reason}</bdi>
                      {twins.length > 0 && <span className="badge">× {twins.length + 1}</span>}
                      <span className="muted">
                        <Time time={receivedAt} />
                      </span>
                    </>
                  }
                >
                  {() => <Code text={raw} label="Copy the input" />}
                </Expandable>
              ),
            )
          }
        </Paged>
      </Card>
    </Page>
  );
}
