import type { ReactNode } from "react";
import { LIVE_MS, useApi } from "../../api/queries.ts";
import type { Refusal, Status } from "../../api/types.ts";
import { number } from "../../parts/format.ts";
import { Card, Table } from "../../parts/page.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";

const CAUSES: Record<Refusal["cause"], [what: string, advice: string]> = {
  write_key: ["Wrong or missing write key", "Give the SDK one of the server's write_keys."],
  snowplow_closed: ["Snowplow's paths are closed", "List the trackers' app ids in snowplow.app_ids."],
  too_large: ["Too large", "Send smaller batches, of under 5 MB."],
  bad_encoding: ["Bad compression", "Send valid gzip, or leave out Content-Encoding."],
  bad_body: ["Unreadable body", "It was cut off, or is not the JSON that the path takes."],
  unknown_path: ["Unknown path", "Check the address that the SDK was given."],
  overloaded: ["Server overloaded", "SDKs try again. If it goes on, add capacity."],
  server_fault: ["The server or its store failed", "SDKs try again. The server's log has the cause."],
};

/** Requests that were refused whole. Most leave nothing among the rejected events. */
export function RefusedRequests(): ReactNode {
  const status = useApi<Status>("/status", { everyMs: LIVE_MS });
  const scope = status.data?.refusals && (
    <span>
      By this server, which started <Time time={status.data.startedAt} />
    </span>
  );
  return (
    <Card title="Refused requests" aside={scope}>
      <Loaded query={status}>{({ refusals }) => <Refusals refusals={refusals} />}</Loaded>
    </Card>
  );
}

function Refusals({ refusals }: { refusals: Refusal[] | undefined }): ReactNode {
  if (!refusals)
    return (
      <Empty title="This server is no collector">
        Each collector counts the requests that it refuses, in its status and metrics.
      </Empty>
    );
  if (refusals.length === 0) return <Empty title="No request has been refused" />;
  return (
    <Table label="Refused requests" columns={["Cause", "Requests", "The last"]}>
      {refusals.map(({ cause, count, lastAt }) => (
        <tr key={cause}>
          <td>
            <div className="strong">{CAUSES[cause][0]}</div>
            <div className="muted small">{CAUSES[cause][1]}</div>
          </td>
          <td>{number(count)}</td>
          <td className="muted">
            <Time time={lastAt} />
          </td>
        </tr>
      ))}
    </Table>
  );
}
