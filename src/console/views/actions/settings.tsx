import type { ReactNode } from "react";
import type { Action } from "../../api/types.ts";
import { Facts } from "../../parts/facts.tsx";
import { counted, duration } from "../../parts/format.ts";
import { Card } from "../../parts/page.tsx";

export function Settings({ action }: { action: Action }): ReactNode {
  const { on, audience, when, policy, cap, holdout, goal, expiresMs, hasWebhook, backfill, entity } = action;
  const expiry = expiresMs
    ? `A delivery is cancelled if it has not succeeded in ${duration(expiresMs)}`
    : "None";
  return (
    <Card title="Settings" aside="As they are now">
      <Facts
        items={[
          ["Fires on", <Trigger key="on" on={on} />],
          ["Fires for", entity && `Each ${entity}, and not for its people`],
          ["History", backfill && "Imports and changed definitions fire it too"],
          ["Audience", audience && `Only members of ${audience}`],
          ["Only if", when && <code>{when}</code>],
          ["Policy", !entity && (policy ? <Policy policy={policy} /> : "None")],
          ["Own cap", cap ? capText(cap, entity) : "None"],
          ["Holdout", !entity && (holdout ? `${holdout}% of people are sent nothing` : "None")],
          ["Goal", !entity && (goal ? <Goal goal={goal} /> : "None")],
          ["Expiry", hasWebhook && expiry],
          ["Goes to", outletsOf(action)],
        ]}
      />
    </Card>
  );
}

export function Trigger({ on }: Pick<Action, "on">): ReactNode {
  if (on.erased) return "an erasure";
  if (on.manual) return <code>backstitch fire</code>;
  if (on.entered) return <bdi>entering {on.entered}</bdi>;
  if (on.exited) return <bdi>leaving {on.exited}</bdi>;
  return <Matching event={on.event} where={on.where} />;
}

export function outletsOf({ on, public: isPublic, hasWebhook }: Action): string {
  const isOnEvent = !(on.erased || on.manual || on.entered || on.exited);
  return [isOnEvent && (isPublic ? "public decide" : "decide"), hasWebhook && "webhook"]
    .filter(Boolean)
    .join(", ");
}

function Matching({
  event,
  where,
}: {
  event: string | string[] | undefined;
  where: string | undefined;
}): ReactNode {
  return (
    <span>
      <bdi>{[event ?? "any event"].flat().join(" or ")}</bdi>{" "}
      {where && <code className="muted">{where}</code>}
    </span>
  );
}

function Policy({ policy: { name, when, cap } }: { policy: NonNullable<Action["policy"]> }): ReactNode {
  return (
    <>
      <bdi>{name}</bdi>
      {when && (
        <p className="muted">
          Only if <code>{when}</code>
        </p>
      )}
      {cap && <p className="muted">{capText(cap)}, of all its actions together</p>}
    </>
  );
}

function Goal({ goal: { event, where, of, withinMs } }: { goal: NonNullable<Action["goal"]> }): ReactNode {
  return (
    <>
      <Matching event={event} where={where} /> within {duration(withinMs)} of a person's first firing
      {of && (
        <p className="muted">
          Valued by <code>{of}</code>
        </p>
      )}
    </>
  );
}

function capText({ count, window, per }: NonNullable<Action["cap"]>, entity?: string): string {
  const whom = entity ? `each ${entity}` : per ? `a person, and for each ${per},` : "a person";
  return `At most ${counted(count, "firing")} for ${whom} ${window ? `in ${window}` : "ever"}`;
}
