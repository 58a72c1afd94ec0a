import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { type ReactNode, useState } from "react";
import { LIVE_MS, useApi, useConfig, useIdentifiers, usePages } from "../../api/queries.ts";
import type { Answers, Config } from "../../api/types.ts";
import { AudienceList, NoAudiences } from "../../parts/audience-sizes.tsx";
import { Chart } from "../../parts/chart.tsx";
import { EntityLink } from "../../parts/entity.tsx";
import { useParameter } from "../../parts/hooks.ts";
import { ProfileLink } from "../../parts/identifier.tsx";
import { Card, Choice, Page, Table } from "../../parts/page.tsx";
import { GuardedButton } from "../../parts/rights.tsx";
import { Empty, Failure, Loaded, Notice, Paged } from "../../parts/states.tsx";
import { Unconfigured } from "../../parts/unconfigured.tsx";
import { Time } from "../../parts/values.tsx";
import { CsvCard } from "./csv-card.tsx";
import { downloadAudience } from "./download.ts";

const PAGE_ROWS = 20;
const SLOW_MS = 10_000;

export default function Audiences(): ReactNode {
  const [chosen] = useParameter("name");
  const chosenIn = ({ audiences }: Config) =>
    chosen ? audiences.find(({ name }) => name === chosen) : audiences[0];
  const audience = chosenIn(useConfig());
  const download = useMutation({ mutationFn: downloadAudience });
  const [isChoosing, setChoosing] = useState(false);
  const isBuilding = useApi<Answers["Audiences"]>("/audiences", { everyMs: LIVE_MS }).data?.isBuilding;
  if (!audience) {
    return (
      <Page title="Audiences">
        <Unconfigured key={chosen} isIn={(config) => Boolean(chosenIn(config))}>
          {({ audiences }) =>
            audiences.length === 0 ? <NoAudiences /> : <Empty title="There is no such audience" />
          }
        </Unconfigured>
      </Page>
    );
  }
  const path = `/audiences/${encodeURIComponent(audience.name)}`;
  const tools = (
    <>
      <GuardedButton
        right={["export", "query"]}
        aria-expanded={isChoosing}
        onClick={() => setChoosing(!isChoosing)}
      >
        <Download aria-hidden /> Export as CSV…
      </GuardedButton>
      <GuardedButton
        right="export"
        disabled={download.isPending}
        onClick={() => download.mutate(audience.name)}
      >
        <Download aria-hidden /> {download.isPending ? "Exporting…" : "Export as JSON Lines"}
      </GuardedButton>
    </>
  );
  return (
    <Page
      title="Audiences"
      heading={<bdi>{audience.name}</bdi>}
      lead={<code>{audience.condition}</code>}
      tools={tools}
    >
      {download.error && download.variables === audience.name && (
        <Failure error={`The export failed. ${download.error.message}`} />
      )}
      {isChoosing && <CsvCard key={audience.entity} audience={audience.name} entity={audience.entity} />}
      {isBuilding && (
        <Notice isWarning>
          The member lists are being built for the latest definitions. Until that ends, a new or edited
          audience's size and members are not final.
        </Notice>
      )}
      <div className="columns wide-first">
        <SizeOverTime path={path} />
        <Card title="All audiences" aside="Members">
          <AudienceList current={audience.name} />
        </Card>
      </div>
      <div className="columns">
        <Members path={path} type={audience.entity} isBuilding={isBuilding !== false} />
        <LatestChanges path={path} isOfEntities={audience.entity !== undefined} />
      </div>
    </Page>
  );
}

function SizeOverTime({ path }: { path: string }): ReactNode {
  const [chosen, choose] = useParameter("span");
  const span = chosen === "90d" ? chosen : "24h";
  const history = useApi<Answers["SizeHistory"]>(`${path}/history?span=${span}`, {
    everyMs: SLOW_MS,
  });
  return (
    <Card
      title="Size over time"
      aside={<Choice label="Span" options={["24h", "90d"]} value={span} onChange={choose} />}
    >
      <Loaded query={history}>
        {({ sizes }) => (
          <Chart
            label="Size over time"
            points={sizes}
            series={[{ field: "size", name: "Members", color: "accent" }]}
          />
        )}
      </Loaded>
    </Card>
  );
}

interface MembersProps {
  path: string;
  /** The type of the members, if they are entities. */
  type: string | undefined;
  isBuilding: boolean;
}

function Members({ path, type, isBuilding }: MembersProps): ReactNode {
  const pages = usePages<Answers["MemberPage"]["members"][number]>(
    `${path}/members?limit=${PAGE_ROWS}`,
    "members",
    {
      everyMs: LIVE_MS,
    },
  );
  const identifiers = useIdentifiers(type ? [] : (pages.data?.map(({ id }) => id) ?? []));
  return (
    <Card title="Members">
      <Paged
        pages={pages}
        empty={
          <Empty
            title={
              isBuilding ? "No member has been found yet" : `${type ? `No ${type}` : "Nobody"} is in it now`
            }
          />
        }
      >
        {(members) => (
          <Table label="Members" columns={[type ? "Entity" : "Profile", "Entered"]}>
            {members.map(({ id, since }) => (
              <tr key={id}>
                <td>
                  {type ? (
                    <EntityLink entity={{ type, key: id }} />
                  ) : (
                    <ProfileLink id={id} identifier={identifiers[id]} />
                  )}
                </td>
                <td className="muted">
                  <Time time={since} />
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}

function LatestChanges({ path, isOfEntities }: { path: string; isOfEntities: boolean }): ReactNode {
  const latest = useApi<Answers["LatestChanges"]>(`${path}/changes?limit=${PAGE_ROWS}`, {
    everyMs: SLOW_MS,
  });
  const identifiers = useIdentifiers(latest.data?.changes.map(({ profile }) => profile) ?? []);
  return (
    <Card title="Recent entries and exits">
      <Loaded query={latest}>
        {({ changes }) =>
          changes.length === 0 ? (
            <Empty title="None in the last 7 days" />
          ) : (
            <Table
              label="Recent entries and exits"
              columns={[isOfEntities ? "Entity" : "Profile", "Change", "Cause", "When"]}
            >
              {changes.map(({ id, type, profile, cause, time, erased }) => (
                <tr key={id}>
                  <td>
                    <ProfileLink id={profile} identifier={erased ? null : identifiers[profile]} />
                  </td>
                  <td>
                    <span className={type === "entered" ? "badge good" : "badge"}>{type}</span>
                  </td>
                  <td className="muted">{cause}</td>
                  <td className="muted">
                    <Time time={time} />
                  </td>
                </tr>
              ))}
            </Table>
          )
        }
      </Loaded>
    </Card>
  );
}
