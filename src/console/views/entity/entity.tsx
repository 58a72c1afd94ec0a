import { RefreshCw, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useParams } from "react-router";
import { entityResource } from "../../api/entities.ts";
import { withQuery } from "../../api/http.ts";
import { queryClient, useApi } from "../../api/queries.ts";
import type { Answers, Entity, EntityName } from "../../api/types.ts";
import { counted, dateAndTime } from "../../parts/format.ts";
import { useParameter, useTypedParameter } from "../../parts/hooks.ts";
import { Card, Page } from "../../parts/page.tsx";
import { GuardedButton } from "../../parts/rights.tsx";
import { Empty, Loaded, Notice } from "../../parts/states.tsx";
import { Time, Values } from "../../parts/values.tsx";
import { Verdicts } from "../../parts/verdicts.tsx";
import { Messages } from "../profile/messages.tsx";
import { TimeControl } from "../profile/time-control.tsx";
import { Building, NoEntity } from "./absence.tsx";
import { EntityEraseDialog } from "./erase-dialog.tsx";
import { People } from "./people.tsx";
import { EntityTimeline } from "./timeline.tsx";
import { useEntity, usePastEntity } from "./use-entity.ts";

export function EntityView(): ReactNode {
  const { type = "" } = useParams();
  const [key] = useParameter("key");
  return <EntityPage key={`${type}:${key}`} name={{ type, key }} />;
}

function EntityPage({ name }: { name: EntityName }): ReactNode {
  const today = useEntity(name);
  const [isErasing, setErasing] = useState(false);
  // Each erasure starts the cards anew, so that none keeps what has gone.
  const [erasures, setErasures] = useState(0);
  const entity = typeof today.data === "object" ? today.data : undefined;
  const heading = (
    <>
      <span className="muted">{name.type}</span> <bdi>{name.key}</bdi>
    </>
  );
  const tools = entity && (
    <>
      <button type="button" className="button" onClick={() => queryClient.invalidateQueries()}>
        <RefreshCw aria-hidden /> Refresh
      </button>
      <GuardedButton right="erase" onClick={() => setErasing(true)}>
        <Trash2 aria-hidden /> Erase…
      </GuardedButton>
    </>
  );
  return (
    <Page title="Entity" heading={heading} lead={entity && <Activity entity={entity} />} tools={tools}>
      {isErasing && (
        <EntityEraseDialog
          entity={name}
          onDone={() => setErasures(erasures + 1)}
          onClose={() => setErasing(false)}
        />
      )}
      {erasures > 0 && (
        <Notice>
          The entity has been erased.{entity && " People's events still name it, and are what is shown here."}
        </Notice>
      )}
      <Loaded query={today}>
        {(state) => {
          if (state === "missing") return <NoEntity />;
          if (state === "building") return <Building type={name.type} />;
          return <Shown key={erasures} today={state} readAt={today.dataUpdatedAt} />;
        }}
      </Loaded>
    </Page>
  );
}

function Activity({ entity: { eventCount, firstSeen, lastSeen } }: { entity: Entity }): ReactNode {
  if (firstSeen === null || lastSeen === null) return "Only its traits are left.";
  return (
    <>
      {counted(eventCount, "event")} since {dateAndTime(firstSeen)}, the last <Time time={lastSeen} />
    </>
  );
}

function Shown({ today, readAt }: { today: Entity; readAt: number }): ReactNode {
  const { type, key, firstSeen } = today;
  const [typedAt, at, setAt] = useTypedParameter("at");
  const past = usePastEntity({ type, key }, at);
  const then = at ? past : { data: today, error: null, refetch() {} };
  const isBehind = at !== "" && past.isPlaceholderData;
  return (
    <>
      <TimeControl
        firstSeen={firstSeen ?? new Date(readAt).toISOString()}
        now={readAt}
        at={typedAt}
        note={
          typeof past.data === "object" && !isBehind
            ? `${counted(past.data.eventCount, "event")} by then`
            : ""
        }
        onChange={setAt}
      />
      <Loaded query={then}>
        {(state) => {
          if (state === "missing") return <Empty title="This entity had not been seen yet" />;
          if (state === "building") return <Building type={type} />;
          return <AsOf entity={state} at={at} isBehind={isBehind} />;
        }}
      </Loaded>
    </>
  );
}

function AsOf({ entity, at, isBehind }: { entity: Entity; at: string; isBehind: boolean }): ReactNode {
  const path = entityResource(entity);
  const explanation = useApi<Answers["EntityExplanation"]>(withQuery(`${path}/explain`, { at }), {
    isSteady: true,
  });
  return (
    <div className="columns wide-first" aria-busy={isBehind || explanation.isPlaceholderData}>
      <div className="stack">
        <People path={path} isPast={at !== ""} />
        <Messages path={path} owner={entity.type} isPast={at !== ""} />
        <EntityTimeline path={path} at={at} />
      </div>
      <div className="stack">
        <Card title="Audiences">
          <Loaded query={explanation}>{({ audiences }) => <Verdicts verdicts={audiences} />}</Loaded>
        </Card>
        <Card title="Attributes">
          <Values values={entity.attributes} empty="No attributes are defined" />
        </Card>
        <Card title="Traits">
          <Values values={entity.traits} empty="No event has set any" />
        </Card>
      </div>
    </div>
  );
}
