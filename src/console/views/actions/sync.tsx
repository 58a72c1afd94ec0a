import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, useParams } from "react-router";
import { call } from "../../api/http.ts";
import { LIVE_MS, useIdentifiers, usePages } from "../../api/queries.ts";
import type { Answers, Sync } from "../../api/types.ts";
import { Facts } from "../../parts/facts.tsx";
import { number } from "../../parts/format.ts";
import { ownerHeading, ProfileLink } from "../../parts/identifier.tsx";
import { Card, Figures, Page, Table } from "../../parts/page.tsx";
import { GuardedButton } from "../../parts/rights.tsx";
import { Empty, Failure, Loaded, Paged } from "../../parts/states.tsx";
import { Time, Value } from "../../parts/values.tsx";
import { pendingOf, SyncBadge, useSyncs } from "./syncs.tsx";

const MEANINGS = {
  building: "The audience's members are being checked against what has been sent.",
  sending: "Changes are on their way.",
  waiting: "A request failed. Nothing more is sent until the next attempt.",
  refused: "All is sent but the records below. Each is tried again at its own time.",
  current: "The other side has confirmed every change.",
};

export function SyncView(): ReactNode {
  const { name } = useParams();
  const query = useSyncs();
  const sync = query.data?.syncs.find((each) => each.name === name);
  const lead =
    sync &&
    `Mirrors the members of ${sync.audience}${sync.policy ? ` who meet the condition of the policy ${sync.policy}` : ""}.`;
  return (
    <Page title="Sync" heading={<bdi>{sync?.name ?? "Sync"}</bdi>} lead={lead}>
      <Loaded query={query}>
        {() =>
          sync ? (
            <Shown key={sync.name} sync={sync} />
          ) : (
            <Empty title="There is no such sync">
              It may have been removed from the configuration. See <Link to="/actions">all syncs</Link>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Shown({ sync }: { sync: Sync }): ReactNode {
  const { name, state, sent, refused, error, errorAt, nextAttemptAt } = sync;
  const path = `/syncs/${encodeURIComponent(name)}`;
  const isStuck = state === "waiting" || refused > 0;
  return (
    <>
      <Figures
        items={[
          ["Records there", number(sent), "Confirmed by the other side"],
          ["Changes to send", pendingOf(sync), "With those that are refused"],
          ["Refused", number(refused)],
        ]}
      />
      {/* Each new failure starts the button afresh. */}
      <Card title="State" aside={isStuck && <Retry key={errorAt} path={path} />}>
        <Facts
          items={[
            [
              "Now",
              <>
                <SyncBadge state={state} /> {MEANINGS[state]}
              </>,
            ],
            ["Last error", error && <bdi>{error}</bdi>],
            ["Failed", errorAt && <Time time={errorAt} />],
            ["Next attempt", nextAttemptAt && <Time time={nextAttemptAt} />],
          ]}
        />
      </Card>
      <RefusedRecords path={`${path}/refused?limit=20`} />
    </>
  );
}

function Retry({ path }: { path: string }): ReactNode {
  const retry = useMutation({ mutationFn: () => call(`${path}/retry`, { method: "POST" }) });
  return (
    <>
      {retry.error && <Failure error={retry.error} />}
      <span role="status">{retry.isSuccess && "A retry has been asked for."}</span>
      <GuardedButton
        right="send"
        className="button small"
        disabled={retry.isPending}
        onClick={() => retry.mutate()}
      >
        Retry now
      </GuardedButton>
    </>
  );
}

function RefusedRecords({ path }: { path: string }): ReactNode {
  const pages = usePages<Answers["RefusedPage"]["refused"][number]>(path, "refused", { everyMs: LIVE_MS });
  const identifiers = useIdentifiers(pages.data?.flatMap(({ profile }) => profile ?? []) ?? []);
  return (
    <Card title="Refused records">
      <Paged pages={pages} empty={<Empty title="No record is refused" />}>
        {(records) => (
          <Table
            label="Refused records"
            columns={[
              "Change",
              "Record",
              ownerHeading(records.map(({ profile }) => profile)),
              "Error",
              "Attempts",
              "Next attempt",
            ]}
          >
            {records.map(({ change, record, profile, error, attempts, nextAttemptAt }, place) => (
              <tr key={place}>
                <td>{change === "add" ? "Add" : "Remove"}</td>
                <td>
                  {record === null ? (
                    <span className="muted">Not shown: too large, or an erased member's</span>
                  ) : (
                    <Value value={record} />
                  )}
                </td>
                <td>
                  {profile ? (
                    <ProfileLink id={profile} identifier={identifiers[profile]} />
                  ) : (
                    <span className="muted">Not known</span>
                  )}
                </td>
                <td>
                  <bdi>{error}</bdi>
                </td>
                <td>{attempts}</td>
                <td className="muted">{nextAttemptAt ? <Time time={nextAttemptAt} /> : "Queued"}</td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}
