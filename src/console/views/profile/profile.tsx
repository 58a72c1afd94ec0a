import { GitMerge, RefreshCw, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useParams } from "react-router";
import { ApiError, withQuery } from "../../api/http.ts";
import { queryClient, useApi, useConfig } from "../../api/queries.ts";
import type { Explanation, Profile } from "../../api/types.ts";
import { counted, dateAndTime } from "../../parts/format.ts";
import { useTypedParameter } from "../../parts/hooks.ts";
import { partsOf, strongestOf } from "../../parts/identifier.tsx";
import { Card, Page } from "../../parts/page.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { CopyButton, Time, Values } from "../../parts/values.tsx";
import { Verdicts } from "../../parts/verdicts.tsx";
import { EraseDialog, MergeDialog } from "./dialogs.tsx";
import { IdentityCard } from "./identity-card.tsx";
import { TimeControl } from "./time-control.tsx";
import { Timeline } from "./timeline.tsx";

export function ProfileView(): ReactNode {
  const path = `/profiles/${encodeURIComponent(useParams().id ?? "")}`;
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
  return error instanceof ApiError && error.status === 404;
}

function Shown({ path, today, readAt }: { path: string; today: Profile; readAt: number }): ReactNode {
  const [typedAt, at, setAt] = useTypedParameter("at");
  const [dialog, setDialog] = useState<"merge" | "erase">();
  const mayChange = useConfig().access === "all";
  const { name } = today.traits;
  const lead = (
    <>
      {counted(today.eventCount, "event")} since {dateAndTime(today.firstSeen)}, the last{" "}
      <Time time={today.lastSeen} />{" "}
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
      <button type="button" className="button" disabled={!mayChange} onClick={() => setDialog("merge")}>
        <GitMerge aria-hidden /> Merge…
      </button>
      <button type="button" className="button" disabled={!mayChange} onClick={() => setDialog("erase")}>
        <Trash2 aria-hidden /> Erase…
      </button>
    </>
  );
  const heading = (
    <bdi>{typeof name === "string" && name.trim() ? name : partsOf(strongestOf(today)).value}</bdi>
  );
  return (
    <Page title="Profile" heading={heading} lead={lead} tools={tools}>
      <TimeControl firstSeen={today.firstSeen} now={readAt} at={typedAt} onChange={setAt} />
      {Date.parse(at) < Date.parse(today.firstSeen) ? (
        <Empty title="This person had not been seen yet" />
      ) : (
        <AsOf path={path} at={at} today={today} />
      )}
      {dialog === "merge" && <MergeDialog profile={today} onClose={() => setDialog(undefined)} />}
      {dialog === "erase" && <EraseDialog profile={today} onClose={() => setDialog(undefined)} />}
    </Page>
  );
}

function AsOf({ path, at, today }: { path: string; at: string; today: Profile }): ReactNode {
  const reading = { isSteady: true, isCostly: at !== "" };
  const past = useApi<Profile>(at ? withQuery(path, { at }) : null, reading);
  const profile = at ? past : { data: today, error: null, refetch() {} };
  const explanation = useApi<Explanation>(withQuery(`${path}/explain`, { at }), reading);
  return (
    <div
      className="columns wide-first"
      aria-busy={explanation.isPlaceholderData || (at !== "" && past.isPlaceholderData)}
    >
      <div className="stack">
        <IdentityCard profile={today} explanation={explanation} />
        <Timeline path={path} at={at} />
      </div>
      <div className="stack">
        <Card title="Audiences">
          <Loaded query={explanation}>{({ audiences }) => <Verdicts verdicts={audiences} />}</Loaded>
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
