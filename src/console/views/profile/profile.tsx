import type { UseQueryResult } from "@tanstack/react-query";
import { GitMerge, RefreshCw, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Navigate, useParams } from "react-router";
import { isEntityId } from "../../api/entities.ts";
import { hasStatus, withQuery } from "../../api/http.ts";
import { queryClient, useApi } from "../../api/queries.ts";
import type { Explanation, Profile } from "../../api/types.ts";
import { counted, dateAndTime } from "../../parts/format.ts";
import { useTypedParameter } from "../../parts/hooks.ts";
import { ownerPath, partsOf, strongestOf } from "../../parts/identifier.tsx";
import { Card, Page } from "../../parts/page.tsx";
import { GuardedButton } from "../../parts/rights.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { CopyButton, Time, Values } from "../../parts/values.tsx";
import { Verdicts } from "../../parts/verdicts.tsx";
import { ChangeDialog } from "./change-dialog.tsx";
import type { Change } from "./changes.ts";
import { Consent } from "./consent.tsx";
import { IdentityCard } from "./identity-card.tsx";
import { Messages } from "./messages.tsx";
import { OwnEntities } from "./own-entities.tsx";
import { TimeControl } from "./time-control.tsx";
import { Timeline } from "./timeline.tsx";

export function ProfileView(): ReactNode {
  const { id = "" } = useParams();
  // The change feed gives an entity's id as `profile`, so a link that is made from it can lead here.
  return isEntityId(id) ? <Navigate to={ownerPath(id)} replace /> : <ProfilePage id={id} />;
}

function ProfilePage({ id }: { id: string }): ReactNode {
  const path = `/profiles/${encodeURIComponent(id)}`;
  const today = useApi<Profile>(path);
  if (today.data && !isMissing(today.error))
    return <Shown key={path} path={path} today={today.data} readAt={today.dataUpdatedAt} />;
  return (
    <Page title="Profile">
      {isMissing(today.error) ? (
        <Empty title="There is no such profile">
          It may have been erased, or its events may have expired.
        </Empty>
      ) : (
        <Loaded query={today}>{() => null}</Loaded>
      )}
    </Page>
  );
}

function isMissing(error: Error | null): boolean {
  return hasStatus(error, 404);
}

function Shown({ path, today, readAt }: { path: string; today: Profile; readAt: number }): ReactNode {
  const [typedAt, at, setAt] = useTypedParameter("at");
  const [change, setChange] = useState<Change>();
  const isUnseen = Date.parse(at) < Date.parse(today.firstSeen);
  const past = useApi<Profile>(at && !isUnseen ? withQuery(path, { at }) : null, {
    isSteady: true,
    isCostly: true,
  });
  const { name } = today.traits;
  const lead = (
    <>
      {at === "" ? (
        <>
          {counted(today.eventCount, "event")} since {dateAndTime(today.firstSeen)}, the last{" "}
          <Time time={today.lastSeen} />
        </>
      ) : isUnseen ? (
        "No events by then"
      ) : (
        pastActivity(past)
      )}{" "}
      <span className="profile-id">
        <code>{today.id}</code>
        <CopyButton text={today.id} label="Copy the profile id" isIcon />
      </span>
    </>
  );
  const tools = (
    <>
      <button type="button" className="button" onClick={() => queryClient.invalidateQueries()}>
        <RefreshCw aria-hidden /> Refresh
      </button>
      <GuardedButton right="correct" onClick={() => setChange({ kind: "merge" })}>
        <GitMerge aria-hidden /> Merge…
      </GuardedButton>
      <GuardedButton right="erase" onClick={() => setChange({ kind: "erase" })}>
        <Trash2 aria-hidden /> Erase…
      </GuardedButton>
    </>
  );
  const heading = (
    <bdi>{typeof name === "string" && name.trim() ? name : partsOf(strongestOf(today)).value}</bdi>
  );
  return (
    <Page title="Profile" heading={heading} lead={lead} tools={tools}>
      <ChangeDialog profile={today} change={change} onChange={setChange} />
      <TimeControl
        firstSeen={today.firstSeen}
        now={readAt}
        at={typedAt}
        note="Identity is still today's"
        onChange={setAt}
      />
      {isUnseen ? (
        <Empty title="This person had not been seen yet" />
      ) : (
        <AsOf path={path} at={at} today={today} past={past} onChange={setChange} />
      )}
    </Page>
  );
}

function pastActivity({ data, isPlaceholderData }: UseQueryResult<Profile>): string {
  if (!data || isPlaceholderData) return "…";
  return `${counted(data.eventCount, "event")} by then, the last on ${dateAndTime(data.lastSeen)}`;
}

interface AsOfProps {
  path: string;
  at: string;
  today: Profile;
  past: UseQueryResult<Profile>;
  onChange(change: Change): void;
}

function AsOf({ path, at, today, past, onChange }: AsOfProps): ReactNode {
  const reading = { isSteady: true, isCostly: at !== "" };
  const profile = at ? past : { data: today, error: null, refetch() {} };
  const explanation = useApi<Explanation>(withQuery(`${path}/explain`, { at }), reading);
  return (
    <div
      className="columns wide-first"
      aria-busy={explanation.isPlaceholderData || (at !== "" && past.isPlaceholderData)}
    >
      <div className="stack">
        <IdentityCard profile={today} explanation={explanation} onChange={onChange} />
        <Messages path={`/profiles/${today.id}`} owner="person" id={today.id} isPast={at !== ""} />
        <Timeline path={path} at={at} />
      </div>
      <div className="stack">
        {today.entities && (
          <Card title="Entities">
            <Loaded query={profile}>{({ entities }) => <OwnEntities entities={entities} at={at} />}</Loaded>
          </Card>
        )}
        <Card title="Audiences">
          <Loaded query={explanation}>{({ audiences }) => <Verdicts verdicts={audiences} />}</Loaded>
        </Card>
        <Card title="Consent">
          <Loaded query={profile}>{({ consent }) => <Consent consent={consent} />}</Loaded>
        </Card>
        <Card title="Attributes">
          <Loaded query={profile}>
            {({ attributes }) => <Values values={attributes} empty="No attributes are defined" />}
          </Loaded>
        </Card>
        <Card title="Traits">
          <Loaded query={profile}>
            {({ traits }) => <Values values={traits} empty="No identify event has set any" />}
          </Loaded>
        </Card>
      </div>
    </div>
  );
}
