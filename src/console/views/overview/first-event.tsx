import type { ReactNode } from "react";
import { Link } from "react-router";
import { useConfig } from "../../api/queries.ts";
import type { Status } from "../../api/types.ts";
import { counted } from "../../parts/format.ts";
import { useParameter } from "../../parts/hooks.ts";
import { Card, Choice } from "../../parts/page.tsx";
import { Code } from "../../parts/values.tsx";
import { snippetsFor } from "./snippets.ts";

export function FirstEvent({ status }: { status: Status | undefined }): ReactNode {
  const { sources, snowplowAppIds } = useConfig();
  const [chosen, choose] = useParameter("sdk");
  const rejected = status?.events.rejected ?? 0;
  const isCollector = status?.roles.includes("collector") ?? true;
  const url = isCollector ? new URL(".", location.href).href.slice(0, -1) : "https://YOUR-COLLECTOR";
  const snippets = snippetsFor(url, sources ? "WRITE_KEY" : "any", snowplowAppIds?.[0] ?? "shop");
  const name = Object.hasOwn(snippets, chosen) ? chosen : "curl";
  return (
    <Card title="Send your first event" aside={<span className="badge live">Waiting for events</span>}>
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
        {rejected > 0 && (
          <Link to="/events/rejected">
            {counted(rejected, "event")} arrived but could not be stored. See why.
          </Link>
        )}
      </div>
    </Card>
  );
}
