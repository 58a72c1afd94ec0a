import type { ReactNode } from "react";
import { useConfig, useFreshConfig } from "../../api/queries.ts";
import { ActionLink } from "../../parts/firing.tsx";
import { Card, Page, Table } from "../../parts/page.tsx";
import { Empty } from "../../parts/states.tsx";
import { FailedDeliveries } from "./failed-deliveries.tsx";
import { LatestFirings } from "./latest-firings.tsx";
import { outletsOf, Trigger } from "./settings.tsx";
import { Syncs } from "./syncs.tsx";

export function Actions(): ReactNode {
  useFreshConfig();
  const { actions } = useConfig();
  return (
    <Page title="Actions" lead="What has fired, for whom, and what came of it.">
      <Card title="Configured" aside={actions.length > 0 && "Choose one for its settings and results"}>
        {actions.length === 0 ? (
          <Empty title="No actions yet">
            Add them under <code>actions</code> in the configuration, to answer <code>decide</code> or to call
            a webhook.
          </Empty>
        ) : (
          <Table label="Configured actions" columns={["Action", "Fires on", "Policy", "Holdout", "Goes to"]}>
            {actions.map((action) => (
              <tr key={action.name}>
                <td className="strong">
                  <ActionLink name={action.name} />
                </td>
                <td>
                  <Trigger on={action.on} />
                </td>
                <td>
                  {action.policy ? <bdi>{action.policy.name}</bdi> : <span className="muted">None</span>}
                </td>
                <td>{action.holdout ? `${action.holdout}%` : <span className="muted">None</span>}</td>
                <td>{outletsOf(action)}</td>
              </tr>
            ))}
          </Table>
        )}
      </Card>
      <Syncs />
      <FailedDeliveries />
      <LatestFirings />
    </Page>
  );
}
