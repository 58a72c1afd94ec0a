import { type ReactNode, useState } from "react";
import { LIVE_MS, usePages } from "../../api/queries.ts";
import type { Answers } from "../../api/types.ts";
import { Expandable } from "../../parts/event-row.tsx";
import { groupedBy } from "../../parts/lists.ts";
import { Card, Page } from "../../parts/page.tsx";
import { Empty, Paged } from "../../parts/states.tsx";
import { Code, Time } from "../../parts/values.tsx";
import { PauseButton } from "./pause-button.tsx";
import { RefusedRequests } from "./refused.tsx";
import { EventTabs } from "./tabs.tsx";

type Rejected = Answers["RejectedPage"]["rejected"][number];

export function RejectedEvents(): ReactNode {
  const [isPaused, setPaused] = useState(false);
  const pages = usePages<Rejected>("/rejected?limit=50", "rejected", { everyMs: LIVE_MS, isPaused });
  const tools = (
    <>
      <PauseButton isPaused={isPaused} onChange={setPaused} />
      <EventTabs />
    </>
  );
  const state = (
    <>
      From all servers, and kept over restarts
      {isPaused && <span className="badge">Paused</span>}
    </>
  );
  return (
    <Page
      title="Live events"
      lead="What could not be stored, and why. Opening an event pauses the list."
      tools={tools}
    >
      <RefusedRequests />
      <Card title="Rejected" aside={state}>
        <Paged pages={pages} empty={<Empty title="No event has been rejected" />}>
          {(items) =>
            groupedBy(items, (item) => JSON.stringify(item)).map(
              ([key, [{ reason, receivedAt, raw }, ...twins]]) => (
                <Expandable
                  key={key}
                  onToggle={(isOpen) => isOpen && setPaused(true)}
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
