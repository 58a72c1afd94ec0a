import { RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import { isEntityId } from "../api/entities.ts";
import { LIVE_MS, queryClient, useApi, useConfig, usePages } from "../api/queries.ts";
import type { Answers, Status } from "../api/types.ts";
import { counted, dateAndTime, number, percent } from "../parts/format.ts";
import { IdentifierLink, SetAside } from "../parts/identifier.tsx";
import { Card, Figures, Page, Table } from "../parts/page.tsx";
import { Empty, Loaded, Paged, ReadFailure } from "../parts/states.tsx";
import { Time, Value, Values } from "../parts/values.tsx";

const COUNTING = { isCostly: true };

export function IdentityHealth(): ReactNode {
  const health = useApi<Answers["IdentityHealth"]>("/identity", COUNTING);
  const coverage = useApi<Answers["Coverage"]>("/identity/coverage", COUNTING);
  const { isEveryone, profiles, events } = coverage.data ?? {};
  const shareOf = (share: Answers["Coverage"]["profiles"] | undefined): string =>
    share ? percent(share.withAccount, share.counted) : "…";
  const countOf = (count: number | undefined): string => (count === undefined ? "…" : number(count));
  const basis =
    profiles && `${isEveryone ? "Of all" : "In a sample of"} ${counted(profiles.counted, "profile")}`;
  const tools = (
    <>
      {health.data && <span className="muted small">Counted {dateAndTime(health.dataUpdatedAt)}</span>}
      <button
        type="button"
        className="button"
        disabled={health.isFetching}
        onClick={() => queryClient.invalidateQueries()}
      >
        <RefreshCw aria-hidden /> Count again
      </button>
    </>
  );
  return (
    <Page
      title="Identity health"
      lead="Signs of tracking bugs. Counting reads every link, which takes a while on a large store."
      tools={tools}
    >
      <ReadFailure query={coverage} />
      <Figures
        items={[
          ["Events tied to an account", shareOf(events), basis],
          ["Profiles with an account", shareOf(profiles), basis],
          [
            "Crowds",
            countOf(health.data?.crowds.count),
            `Among ${countOf(health.data?.identifiers)} identifiers`,
          ],
          ["Identifiers in tangles", countOf(health.data?.tangled.count)],
        ]}
      />
      <div className="columns">
        <Card title="Crowds" aside="Linked to too many of one type">
          <Loaded query={health}>{({ crowds }) => <Crowds examples={crowds.examples} />}</Loaded>
        </Card>
        <Card title="Tangles" aside="In a cluster too large to be one person">
          <Loaded query={health}>
            {({ tangled: { examples } }) =>
              examples.length === 0 ? (
                <Empty title="No tangles" />
              ) : (
                <div className="card-body chips">
                  {examples.map((identifier) => (
                    <SetAside key={identifier} identifier={identifier} />
                  ))}
                </div>
              )
            }
          </Loaded>
        </Card>
      </div>
      <Corrections />
      <IgnoredValues />
    </Page>
  );
}

function Crowds({ examples }: { examples: Answers["IdentityHealth"]["crowds"]["examples"] }): ReactNode {
  const { types } = useConfig().identity;
  if (examples.length === 0) return <Empty title="No crowds" />;
  return (
    <Table label="Crowds" columns={["Identifier", "Linked to", "Limit"]}>
      {examples.map(({ identifier, type, links }) => (
        <tr key={`${type} ${identifier}`}>
          <td>
            <SetAside identifier={identifier} />
          </td>
          <td>
            {number(links)} × {type}
          </td>
          <td className="muted">{types.find(({ name }) => name === type)?.limit}</td>
        </tr>
      ))}
    </Table>
  );
}

function IgnoredValues(): ReactNode {
  const { ignore } = useConfig().identity;
  const status = useApi<Status>("/status");
  return (
    <Card title="Ignored values" aside="Such as “null” and all zeros">
      <h3 className="session">Met since the server started</h3>
      <Loaded query={status}>{({ junk }) => <Values values={junk} empty="None" />}</Loaded>
      <h3 className="session">Added by identity.ignore</h3>
      <p className="card-body">
        {ignore.length > 0 ? <Value value={ignore} /> : <span className="muted">None</span>}
      </p>
    </Card>
  );
}

function Corrections(): ReactNode {
  const pages = usePages<Answers["AuditPage"]["audit"][number]>("/audit?limit=20", "audit", {
    everyMs: LIVE_MS,
  });
  return (
    <Card title="Merges, unlinks and erasures">
      <Paged pages={pages} empty={<Empty title="No operator has changed a profile" />}>
        {(entries) => (
          <Table label="Merges, unlinks and erasures" columns={["Action", "Identifiers", "By", "When"]}>
            {entries.map(({ time, action, actor, keys, identifiers }) => (
              <tr key={`${time} ${action} ${keys}`}>
                <td className="strong">{action}</td>
                <td>
                  <div className="chips">
                    {keys.map((key, place) =>
                      identifiers[place] ? (
                        <IdentifierLink key={key} identifier={identifiers[place]} />
                      ) : (
                        <span key={key} className="muted">
                          {isEntityId(key) ? "An erased entity" : "Erased"}
                        </span>
                      ),
                    )}
                  </div>
                </td>
                <td>{actor === null ? <span className="muted">Not recorded</span> : <bdi>{actor}</bdi>}</td>
                <td className="muted">
                  <Time time={time} />
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}
