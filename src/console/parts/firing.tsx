// How a firing is put into words, in every view that lists one.
import type { ReactNode } from "react";
import { Link } from "react-router";
import { isEntityId } from "../api/entities.ts";
import { useConfig } from "../api/queries.ts";
import type { FiringRecord } from "../api/types.ts";

const DELIVERY_BADGES = {
  cancelled: "badge",
  delivered: "badge good",
  pending: "badge",
  retrying: "badge warn",
  failed: "badge bad",
};

const OUTCOMES = {
  fired: ["Fired", "badge accent"],
  held_out: ["Held out", "badge"],
  suppressed: ["Suppressed", "badge warn"],
  cancelled: ["Cancelled", "badge warn"],
} as const;

const REASONS = {
  policy: "The policy's condition did not hold.",
  cap: "The action's own cap had been reached.",
  policy_cap: "The cap that the policy's actions share had been reached.",
  expired: "The delivery had not succeeded by the time that it expired.",
  erased: "An identifier in the message was erased before it was delivered.",
};

export function recordPath(profile: string, firing: string): string {
  return `/${isEntityId(profile) ? "entities" : "profiles"}/${profile}/firings/${firing}`;
}

/** An action that has since left the configuration has no page to link to. */
export function ActionLink({ name }: { name: string }): ReactNode {
  const isConfigured = useConfig().actions.some((action) => action.name === name);
  return isConfigured ? <Link to={`/actions/${encodeURIComponent(name)}`}>{name}</Link> : name;
}

export function DeliveryBadge({ state }: { state: FiringRecord["delivery"] }): ReactNode {
  return state ? (
    <span className={DELIVERY_BADGES[state]}>{state}</span>
  ) : (
    <span className="muted">None</span>
  );
}

export function OutcomeBadge({ outcome }: Pick<FiringRecord, "outcome">): ReactNode {
  const [label, className] = OUTCOMES[outcome];
  return <span className={className}>{label}</span>;
}

/** Why nothing was sent. Undefined if the action fired and was not cancelled. */
export function reasonOf({ outcome, reason }: FiringRecord): string | undefined {
  if (outcome === "held_out") return "The person is in the holdout, so nothing was sent.";
  if (outcome === "cancelled" && reason === "policy")
    return "The policy's condition no longer held when the delivery was to be tried.";
  return reason ? REASONS[reason] : undefined;
}
