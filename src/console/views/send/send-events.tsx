import type { ReactNode } from "react";
import { useApi, useConfig } from "../../api/queries.ts";
import type { Status } from "../../api/types.ts";
import { useParameter } from "../../parts/hooks.ts";
import { Card, Choice, Page } from "../../parts/page.tsx";
import { Loaded } from "../../parts/states.tsx";
import { Code } from "../../parts/values.tsx";
import { snippetsFor } from "./snippets.ts";

export function SendEvents(): ReactNode {
  const status = useApi<Status>("/status");
  return (
    <Page title="Send events" lead="How to point each SDK at this server.">
      <Card title="Snippets">
        <Loaded query={status}>{(data) => <Snippets status={data} />}</Loaded>
      </Card>
    </Page>
  );
}

export function Snippets({ status }: { status: Status }): ReactNode {
  const { sources, snowplowAppIds } = useConfig();
  const [chosen, choose] = useParameter("sdk");
  const isCollector = status.roles.includes("collector");
  const url = isCollector ? new URL(".", location.href).href.slice(0, -1) : "https://YOUR-COLLECTOR";
  const snippets = snippetsFor(url, sources ? "WRITE_KEY" : "any", snowplowAppIds?.[0] ?? "shop");
  const name = Object.hasOwn(snippets, chosen) ? chosen : "curl";
  return (
    <div className="card-body">
      <p className="muted">
        An SDK needs only its address changed.{" "}
        {sources
          ? `For WRITE_KEY, put the key of one of your sources: ${sources.join(", ")}.`
          : "Any write key is accepted."}
        {snowplowAppIds?.length === 0 &&
          " For Snowplow's trackers, first list their app ids in snowplow.app_ids."}
      </p>
      <Choice label="SDK" options={Object.keys(snippets)} value={name} onChange={choose} />
      <Code text={snippets[name] as string} label="Copy the snippet" />
    </div>
  );
}
