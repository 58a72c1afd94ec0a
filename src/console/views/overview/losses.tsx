import type { ReactNode } from "react";
import { Link } from "react-router";
import { LIVE_MS, useApi } from "../../api/queries.ts";
import type { Answers, Status } from "../../api/types.ts";
import { counted } from "../../parts/format.ts";
import { Time } from "../../parts/values.tsx";

/** Links to what was sent and not stored. The list outlives the server's counters, so its latest entry is read too. */
export function Losses({ status }: { status: Status }): ReactNode {
  const { data } = useApi<Answers["RejectedPage"]>("/rejected?limit=1", { everyMs: LIVE_MS });
  const [latest] = data?.rejected ?? [];
  const refused = (status.refusals ?? []).reduce((total, { count }) => total + count, 0);
  return (
    <span className="lines">
      {latest && (
        <Link to="/events/rejected">
          An event was last rejected <Time time={latest.receivedAt} />
        </Link>
      )}
      {refused > 0 && <Link to="/events/rejected">{counted(refused, "request")} refused</Link>}
    </span>
  );
}
