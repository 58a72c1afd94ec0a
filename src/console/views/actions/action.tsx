import { useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useParams } from "react-router";
import { call } from "../../api/http.ts";
import { useConfig, useFreshConfig } from "../../api/queries.ts";
import type { Action, Config, Results } from "../../api/types.ts";
import { Card, Page } from "../../parts/page.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { Unconfigured } from "../../parts/unconfigured.tsx";
import { Time } from "../../parts/values.tsx";
import { FailedDeliveries } from "./failed-deliveries.tsx";
import { Funnel } from "./funnel.tsx";
import { LatestFirings } from "./latest-firings.tsx";
import { Lift } from "./lift.tsx";
import { Settings } from "./settings.tsx";

export function ActionView(): ReactNode {
  const { name } = useParams();
  useFreshConfig();
  const namedIn = ({ actions }: Config) => actions.find((each) => each.name === name);
  const action = namedIn(useConfig());
  if (action) return <Shown key={action.name} action={action} />;
  return (
    <Page title="Action">
      <Unconfigured key={name} isIn={(config) => Boolean(namedIn(config))}>
        {() => (
          <Empty title="There is no such action">
            It may have been removed from the configuration. See <Link to="/actions">all actions</Link>.
          </Empty>
        )}
      </Unconfigured>
    </Page>
  );
}

function Shown({ action }: { action: Action }): ReactNode {
  const { name, goal, on, hasWebhook } = action;
  // The server reads every record for this, so it is read again only when asked, or for another goal.
  const results = useQuery({
    queryKey: ["results", name, goal],
    queryFn: ({ signal }) => call<Results>(`/actions/${encodeURIComponent(name)}/results`, { signal }),
    enabled: !on.erased,
    staleTime: Number.POSITIVE_INFINITY,
  });
  const lead = results.data && (
    <>
      Results counted <Time time={new Date(results.dataUpdatedAt).toISOString()} />
    </>
  );
  const tools = !on.erased && (
    <button type="button" className="button" disabled={results.isFetching} onClick={() => results.refetch()}>
      <RefreshCw aria-hidden /> {results.isFetching ? "Counting…" : "Count again"}
    </button>
  );
  return (
    <Page title="Action" heading={<bdi>{name}</bdi>} lead={lead} tools={tools}>
      <div className="columns">
        <div className="stack">
          <Card title="Funnel">
            {on.erased ? (
              <Empty title="An erasure leaves no record">
                So there is nothing to count. This action's firings appear only among the latest, below.
              </Empty>
            ) : (
              <Loaded query={results}>{(data) => <Funnel action={action} results={data} />}</Loaded>
            )}
          </Card>
        </div>
        <div className="stack">
          {results.data && !on.erased && !action.entity && <Lift action={action} results={results.data} />}
          <Settings action={action} />
        </div>
      </div>
      {hasWebhook && <FailedDeliveries action={name} />}
      <LatestFirings action={name} />
    </Page>
  );
}
