import type { ReactNode } from "react";
import { Link } from "react-router";
import { withQuery } from "../../api/http.ts";
import { LIVE_MS, useIdentifiers, usePages } from "../../api/queries.ts";
import type { Answers } from "../../api/types.ts";
import { ActionLink, DeliveryBadge, recordPath } from "../../parts/firing.tsx";
import { ownerHeading, ProfileLink } from "../../parts/identifier.tsx";
import { Card, Table } from "../../parts/page.tsx";
import { Empty, Paged } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";

type Firing = Answers["FiringPage"]["firings"][number];

export function LatestFirings({ action: only }: { action?: string }): ReactNode {
  const path = withQuery("/firings", { action: only, limit: 30 });
  const pages = usePages<Firing>(path, "firings", { everyMs: LIVE_MS });
  const identifiers = useIdentifiers(pages.data?.map(({ profile }) => profile) ?? []);
  const empty = (
    <Empty title={only ? "None of the latest firings is this action's" : "Nothing has fired yet"} />
  );
  return (
    <Card title="Latest firings" aside="Suppressed and held-out ones are on each profile's or entity's page">
      <Paged pages={pages} empty={empty}>
        {(firings) => (
          <Table
            label="Latest firings"
            columns={[
              "Action",
              ownerHeading(firings.map(({ profile }) => profile)),
              "Webhook",
              "When",
              "Why",
            ]}
          >
            {firings.map(({ id, action, profile, delivery, time }) => (
              <tr key={id}>
                <td className="strong">{only ?? <ActionLink name={action} />}</td>
                <td>
                  <ProfileLink id={profile} identifier={identifiers[profile]} at={time} />
                </td>
                <td>
                  <DeliveryBadge state={delivery} />
                </td>
                <td className="muted">
                  <Time time={time} />
                </td>
                <td>
                  {identifiers[profile] === null ? (
                    <span className="muted">No record</span>
                  ) : (
                    <Link to={recordPath(profile, id)}>Record</Link>
                  )}
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}
