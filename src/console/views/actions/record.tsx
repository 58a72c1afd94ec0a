import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link, useParams } from "react-router";
import { entityNamedBy, entityResource, isEntityId } from "../../api/entities.ts";
import { call, hasStatus, withQuery } from "../../api/http.ts";
import { LIVE_MS, useIdentifiers } from "../../api/queries.ts";
import type { Answers, FiringRecord } from "../../api/types.ts";
import { Facts } from "../../parts/facts.tsx";
import { ActionLink, DeliveryBadge, OutcomeBadge, reasonOf } from "../../parts/firing.tsx";
import { dateAndTime } from "../../parts/format.ts";
import { ownerPath, ProfileLink } from "../../parts/identifier.tsx";
import { Card, Page } from "../../parts/page.tsx";
import { Empty, Loaded } from "../../parts/states.tsx";
import { Code, Time } from "../../parts/values.tsx";
import { Terms } from "../../parts/verdicts.tsx";

/** Everything here comes from the record. Nothing is worked out from today's rules or today's profile. */
export function RecordView(): ReactNode {
  const { id = "", firing = "" } = useParams();
  const query = useQuery({
    queryKey: ["record", id, firing],
    queryFn: ({ signal }) => findRecord(id, firing, signal),
    // Its delivery may go on, and an erasure may remove it.
    refetchInterval: 2 * LIVE_MS,
  });
  const lead = query.data && "As it was written then. Later edits, events and merges do not change it.";
  return (
    <Page title="Record of a firing" lead={lead}>
      <Loaded query={query}>
        {(record) =>
          record ? (
            <Shown record={record} />
          ) : (
            <Empty title="There is no such record">
              A record is gone for good once its person or entity is erased, or its retention ends. Only an
              action's latest 20 suppressions for a person keep theirs, and an action on an erasure leaves
              none.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

/** One request searches only so many of a person's records. */
async function findRecord(profile: string, id: string, signal: AbortSignal): Promise<FiringRecord | null> {
  const owner = await resourceOf(profile, signal);
  if (!owner) return null;
  const path = `${owner}/firings`;
  try {
    for (let cursor: string | null = ""; cursor !== null; ) {
      const page: Answers["RecordPage"] = await call(withQuery(path, { id, cursor }), { signal });
      if (page.firings[0]) return page.firings[0];
      cursor = page.next;
    }
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
  }
  return null;
}

/** Undefined for an entity of which nothing is left. */
async function resourceOf(id: string, signal: AbortSignal): Promise<string | undefined> {
  if (!isEntityId(id)) return `/profiles/${encodeURIComponent(id)}`;
  const { identifiers } = await call<Answers["Identifiers"]>(withQuery("/identifiers", { keys: id }), {
    signal,
  });
  const entity = entityNamedBy(identifiers[id]);
  return entity && entityResource(entity);
}

function Shown({ record }: { record: FiringRecord }): ReactNode {
  const { id, action, profile, time, outcome, delivery, trigger } = record;
  const identifier = useIdentifiers([profile])[profile];
  const isEntity = isEntityId(profile);
  const who = isEntity ? "entity" : "person";
  return (
    <div className="columns">
      <div className="stack">
        <Card
          title="What happened"
          aside={
            <Link to={ownerPath(profile, time)}>
              That time's {isEntity ? "entity" : "profile"}, by today's rules
            </Link>
          }
        >
          <Facts
            items={[
              ["Action", <ActionLink key="action" name={action} />],
              [
                isEntity ? "Entity" : "Person",
                <ProfileLink key="person" id={profile} identifier={identifier} />,
              ],
              [
                "When",
                <>
                  {dateAndTime(time)}, <Time time={time} />
                </>,
              ],
              ["Trigger", <bdi key="trigger">{triggerText(trigger, who)}</bdi>],
              [
                "Outcome",
                <>
                  <OutcomeBadge outcome={outcome} /> {reasonOf(record)}
                </>,
              ],
              ["Webhook", <DeliveryBadge key="webhook" state={delivery} />],
              ["Event id", trigger.type === "event" && <code>{trigger.eventId}</code>],
              ["Firing id", <code key="id">{id}</code>],
            ]}
          />
        </Card>
        <Card title="Payload">
          <Payload record={record} />
        </Card>
      </div>
      <div className="stack">
        <Card title="Conditions" aside="With the values that they read then">
          <Conditions terms={record.terms} who={who} />
        </Card>
      </div>
    </div>
  );
}

function triggerText(trigger: FiringRecord["trigger"], who: string): string {
  if (trigger.type === "event") return `The event “${trigger.event}”, of ${dateAndTime(trigger.time)}`;
  if (trigger.type === "manual")
    return `The one-off run “${trigger.run}”, for the members of ${trigger.audience}`;
  const cause = trigger.isBackfill ? ", through history or a changed definition" : "";
  return `The ${who} ${trigger.type === "entered" ? "entered" : "left"} ${trigger.audience}${cause}`;
}

function Conditions({ terms, who }: Pick<FiringRecord, "terms"> & { who: string }): ReactNode {
  if (terms.length === 0) return <Empty title={`No condition on the ${who} was checked`} />;
  return (
    <ul className="verdicts">
      {[...Map.groupBy(terms, ({ condition }) => condition)].map(([condition, own]) => (
        <li key={condition}>
          <bdi className="strong">
            {condition === "when" ? "The action's own condition" : `The ${condition}`}
          </bdi>
          <Terms terms={own} />
        </li>
      ))}
      {terms.some(({ value }) => value !== true) && (
        <li className="muted small">Of parts that were joined by “or”, only one had to hold.</li>
      )}
    </ul>
  );
}

function Payload({ record: { outcome, payload } }: { record: FiringRecord }): ReactNode {
  if (outcome === "suppressed" || outcome === "held_out") return <Empty title="None was made" />;
  if (payload === null) return <Empty title="It was null, or too large to keep" />;
  return (
    <div className="card-body">
      <Code text={JSON.stringify(payload, null, 2)} label="Copy the payload" />
      <p className="muted small">
        A record keeps the action's payload, and not the whole of a webhook's request.
      </p>
    </div>
  );
}
