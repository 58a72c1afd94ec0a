import type { ReactNode } from "react";
import { Link } from "react-router";
import { useFirstPage, usePages } from "../../api/queries.ts";
import type { Answers, FiringRecord } from "../../api/types.ts";
import { ActionLink, DeliveryBadge, OutcomeBadge, reasonOf, recordPath } from "../../parts/firing.tsx";
import { counted } from "../../parts/format.ts";
import { Card, Table } from "../../parts/page.tsx";
import { Empty, Paged } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";

interface MessagesProps {
  /** The profile's or the entity's path in the API. */
  path: string;
  /** "person", or an entity's type. */
  owner: string;
  /** A person's id today. Their records may have been written under earlier ones. */
  id?: string;
  isPast: boolean;
}

/** The records of a person's or an entity's firings. They do not follow the time control, and with `isPast` the card says so. */
export function Messages({ path: ownerPath, owner, id, isPast }: MessagesProps): ReactNode {
  const path = `${ownerPath}/firings?limit=5`;
  const pages = usePages<FiringRecord>(path, "firings");
  const suppressed = Object.entries(useFirstPage<Answers["RecordPage"]>(path)?.suppressed ?? {});
  return (
    <Card title="Messages" aside={isPast && "Up to today, whatever time is chosen"}>
      {suppressed.length > 0 && (
        <p className="card-note">
          Suppressed in all:{" "}
          {suppressed.map(([action, count]) => `${action} ${counted(count, "time")}`).join(", ")}. Only an
          action's latest 20 suppressions keep their records.
        </p>
      )}
      <Paged pages={pages} empty={<Empty title={`No firing is recorded for this ${owner}`} />}>
        {(records) => (
          <Table label="Messages" columns={["Action", "Outcome", "Webhook", "When"]}>
            {records.map((record) => (
              <tr key={record.id}>
                <td className="strong">
                  <ActionLink name={record.action} />
                </td>
                <td>
                  <OutcomeBadge outcome={record.outcome} />
                  <p className="muted small">{reasonOf(record)}</p>
                </td>
                <td>
                  <DeliveryBadge state={record.delivery} />
                </td>
                <td>
                  <div className="spread muted">
                    <Time time={record.time} />
                    <Link to={recordPath(id ?? record.profile, record.id)}>Record</Link>
                  </div>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}
