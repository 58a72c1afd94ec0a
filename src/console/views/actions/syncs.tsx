import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { LIVE_MS, useApi } from "../../api/queries.ts";
import type { Answers, Sync } from "../../api/types.ts";
import { number } from "../../parts/format.ts";
import { Card, Table } from "../../parts/page.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";

const STATES = {
  building: ["Building", "badge"],
  sending: ["Sending", "badge accent"],
  waiting: ["Waiting to retry", "badge bad"],
  refused: ["Some refused", "badge warn"],
  current: ["Up to date", "badge good"],
} as const;

export function useSyncs(): UseQueryResult<Answers["Syncs"]> {
  return useApi<Answers["Syncs"]>("/syncs", { everyMs: LIVE_MS });
}

export function SyncBadge({ state }: Pick<Sync, "state">): ReactNode {
  const [label, className] = STATES[state];
  return <span className={className}>{label}</span>;
}

/** While the members are being read, the server does not know how much there is to send. */
export function pendingOf({ state, pending }: Sync): string {
  return state === "building" ? "Counting" : number(pending);
}

export function Syncs(): ReactNode {
  return (
    <Card title="Syncs">
      <Loaded query={useSyncs()}>
        {({ syncs }) =>
          syncs.length === 0 ? (
            <Empty title="No syncs yet">
              Add one under <code>syncs</code> in the configuration, to keep a list in another system equal to
              an audience.
            </Empty>
          ) : (
            <Table
              label="Syncs"
              columns={["Sync", "Audience", "State", "Records there", "Changes to send", "Refused"]}
            >
              {syncs.map((sync) => (
                <tr key={sync.name}>
                  <td className="strong">
                    <Link to={`/actions/syncs/${encodeURIComponent(sync.name)}`}>{sync.name}</Link>
                  </td>
                  <td>
                    <bdi>{sync.audience}</bdi>
                  </td>
                  <td>
                    <SyncBadge state={sync.state} />
                  </td>
                  <td>{number(sync.sent)}</td>
                  <td>{pendingOf(sync)}</td>
                  <td>{number(sync.refused)}</td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
    </Card>
  );
}
