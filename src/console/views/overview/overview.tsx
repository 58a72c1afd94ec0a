import { useQuery, useQueryClient } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { call } from "../../api/http.ts";
import { LIVE_MS, useApi, useConfig } from "../../api/queries.ts";
import type { Activity, Status } from "../../api/types.ts";
import { AudienceList } from "../../parts/audience-sizes.tsx";
import { Chart } from "../../parts/chart.tsx";
import { counted, number } from "../../parts/format.ts";
import { LiveBadge } from "../../parts/live-badge.tsx";
import { Card, Figures, Page } from "../../parts/page.tsx";
import { Loaded } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";
import { Snippets } from "../send/send-events.tsx";
import { Losses } from "./losses.tsx";

const KEPT_SAMPLES = 150;
/** The figures at the top cover this many of the latest steps. */
const RECENT_STEPS = 5;

type StatusSample = Status & { time: string };

export default function Overview(): ReactNode {
  const activity = useApi<Activity>("/activity", { everyMs: LIVE_MS });
  const samples = useStatusSamples();
  const status = samples.data?.at(-1);
  const { isDemo } = useConfig();
  const lead = status && (
    <>
      Version {status.version}, started <Time time={status.startedAt} />.{scopeOf(status)}
    </>
  );
  return (
    <Page
      title="Overview"
      lead={lead}
      tools={
        <>
          {activity.data?.hasEvents && (
            <Link className="button" to="/send">
              Send events
            </Link>
          )}
          {isDemo && (
            <Link className="button primary" to="/shop">
              Try the demo shop
            </Link>
          )}
        </>
      }
    >
      <Loaded query={activity}>
        {({ hasEvents, steps }) =>
          hasEvents ? (
            <Loaded query={samples}>{(all) => <Dashboard steps={steps} samples={all} />}</Loaded>
          ) : (
            <Card
              title="Send your first event"
              aside={
                <>
                  {status && <Losses status={status} />}
                  <LiveBadge query={activity}>Waiting for events</LiveBadge>
                </>
              }
            >
              <Loaded query={{ ...samples, data: status }}>{(latest) => <Snippets status={latest} />}</Loaded>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}

function scopeOf({ roles, cluster }: Status): string {
  if (!roles.includes("collector"))
    return " This server is no collector, so trackers' events are not in its rates. Each collector has its own metrics.";
  return cluster && cluster.servers > 1
    ? ` Events and latency are this server's, one of ${cluster.servers}.`
    : "";
}

/** The server keeps no history of its backlog, which takes a scan to count. */
function useStatusSamples(): ReturnType<typeof useQuery<StatusSample[]>> {
  const client = useQueryClient();
  return useQuery({
    queryKey: ["status samples"],
    refetchInterval: LIVE_MS,
    gcTime: KEPT_SAMPLES * LIVE_MS,
    async queryFn({ queryKey, signal }) {
      const sample = { ...(await call<Status>("/status", { signal })), time: new Date().toISOString() };
      return [...(client.getQueryData<StatusSample[]>(queryKey) ?? []), sample].slice(-KEPT_SAMPLES);
    },
  });
}

function Dashboard({ steps, samples }: { steps: Activity["steps"]; samples: StatusSample[] }): ReactNode {
  const status = samples.at(-1) as StatusSample;
  const { events, backlog, backlogSeconds, deliveries, roles } = status;
  const recent = steps.slice(-RECENT_STEPS);
  const rate = recent.reduce((total, { stored }) => total + stored / recent.length, 0);
  const timed = recent.findLast(({ p50 }) => p50 !== null);
  return (
    <>
      <Figures
        items={[
          ["Events a second", number(rate), `${number(events.stored)} since the start`],
          [
            "Time to store",
            timed ? `${number(timed.p50 ?? 0)} ms` : "–",
            timed ? `${number(timed.p99 ?? 0)} ms at p99` : "No recent requests",
          ],
          [
            "Backlog",
            backlog > 0 ? `${number(backlogSeconds)} s behind` : "None",
            `${counted(deliveries.pending, "webhook")} pending`,
          ],
          [
            "Rejected since the start",
            roles.includes("collector") ? number(events.rejected) : "–",
            <Losses key="losses" status={status} />,
          ],
        ]}
      />
      <div className="columns">
        <Card title="Events a second" aside="Stored and rejected">
          <Chart
            label="Events a second"
            points={steps}
            series={[
              { field: "stored", name: "Stored", color: "accent" },
              { field: "rejected", name: "Rejected", color: "bad" },
            ]}
          />
        </Card>
        <Card title="Time to store" aside="p50 and p99, in ms">
          <Chart
            label="Time to store"
            points={steps}
            unit=" ms"
            series={[
              { field: "p99", name: "p99", color: "warn" },
              { field: "p50", name: "p50", color: "accent" },
            ]}
          />
        </Card>
        <Card title="Backlog" aside="Reads are right whatever it is">
          <Chart
            label="Backlog"
            points={samples}
            unit=" s"
            series={[{ field: "backlogSeconds", name: "Behind by", color: "accent" }]}
          />
        </Card>
        <Card title="Audiences" aside="Members">
          <AudienceList />
        </Card>
      </div>
    </>
  );
}
