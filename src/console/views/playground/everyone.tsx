import type { ReactNode } from "react";
import type { Answers } from "../../api/types.ts";
import { ScanStatus, useScanning } from "../../parts/asking/scanning.tsx";
import { counted, number } from "../../parts/format.ts";
import { Card, Table } from "../../parts/page.tsx";
import { GuardedButton } from "../../parts/rights.tsx";
import { Notice } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";

/** The exact size of each audience under the draft. */
export function Everyone({ draft, isBroken }: { draft: string; isBroken: boolean }): ReactNode {
  const scanning = useScanning<{ definitions: string }, Answers["Comparison"]>("/compare");
  const { finished, isRunning } = scanning;
  const body = { definitions: draft };
  const isStale = finished !== null && !scanning.isFor(finished, body);
  const uncounted = finished?.answer.uncounted.map(({ name }) => name) ?? [];
  const button = (
    <GuardedButton right="query" disabled={isBroken || isRunning} onClick={() => scanning.start(body)}>
      Count everyone
    </GuardedButton>
  );
  return (
    <div aria-busy={isStale}>
      <Card title="On everyone" aside={button}>
        <div className="card-body">
          <ScanStatus scanning={scanning} body={body} />
          {isStale && !isRunning && (
            <Notice isWarning>The draft, or what is live, has changed since this count.</Notice>
          )}
          {uncounted.length > 0 && (
            <Notice isWarning>
              Not counted, since an entity type is still being built: {uncounted.join(", ")}.
            </Notice>
          )}
          <p className="muted small">
            {finished ? (
              <>
                All {counted(finished.answer.profiles, "profile")}, counted <Time time={finished.time} />
              </>
            ) : (
              "A sample can miss a small audience. Counting reads every profile, and is exact."
            )}
          </p>
        </div>
        {finished && <Sizes {...finished.answer} />}
      </Card>
    </div>
  );
}

function Sizes({ audiences, edits }: Answers["Comparison"]): ReactNode {
  const { added, removed } = edits.audiences;
  return (
    <Table label="Audiences among everyone" columns={["Audience", "Now", "With the draft", "Change"]}>
      {audiences.map(({ name, membersNow, members, entering, leaving }) => (
        <tr key={name}>
          <td>
            <bdi className="strong">{name}</bdi>
          </td>
          <td className="muted">{added.includes(name) ? "new" : number(membersNow)}</td>
          <td className={entering + leaving > 0 ? "changed" : undefined}>
            {removed.includes(name) ? "removed" : number(members)}
          </td>
          <td className="muted">
            {entering + leaving > 0 ? `${number(entering)} in, ${number(leaving)} out` : "none"}
          </td>
        </tr>
      ))}
    </Table>
  );
}
