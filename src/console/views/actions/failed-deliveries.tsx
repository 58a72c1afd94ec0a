import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { Link } from "react-router";
import { call, withQuery } from "../../api/http.ts";
import { LIVE_MS, useConfig, useFirstPage, useIdentifiers, usePages } from "../../api/queries.ts";
import type { Answers } from "../../api/types.ts";
import { Confirm } from "../../parts/confirm.tsx";
import { ActionLink, DeliveryBadge, recordPath } from "../../parts/firing.tsx";
import { counted } from "../../parts/format.ts";
import { useParameter } from "../../parts/hooks.ts";
import { ownerHeading, ProfileLink } from "../../parts/identifier.tsx";
import { Card, Table } from "../../parts/page.tsx";
import { GuardedButton } from "../../parts/rights.tsx";
import { Empty, Failure, Notice, Paged } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";

type Delivery = Answers["Delivery"];
type Filter = Record<"action" | "state", string>;

const STATES: Record<string, string> = { retrying: "Still retrying", failed: "Failed, and given up" };

export function FailedDeliveries({ action: only }: { action?: string }): ReactNode {
  const [chosenAction, setAction] = useParameter("action");
  const [chosenState, setState] = useParameter("state");
  const filter = {
    action: only ?? chosenAction,
    state: Object.hasOwn(STATES, chosenState) ? chosenState : "",
  };
  const path = withQuery("/deliveries?limit=20", filter);
  const pages = usePages<Delivery>(path, "deliveries", { everyMs: LIVE_MS });
  const page = useFirstPage<Answers["DeliveryPage"]>(path);
  const total = page && `${page.isTotalExact ? "" : "At least "}${deliveries(page.total)}`;
  const [isConfirming, setConfirming] = useState(false);
  const [retried, setRetried] = useState<{ path: string; count: number; time: string }>();
  const retryAll = async (): Promise<void> => {
    const { count } = await call<Answers["Retried"]>(withQuery("/deliveries/retry", filter), {
      method: "POST",
    });
    setRetried({ path, count, time: new Date().toISOString() });
  };

  const senders = useConfig().actions.flatMap(({ name, hasWebhook }) => (hasWebhook ? name : []));
  const isFiltered = filter.state !== "" || (!only && filter.action !== "");
  const tools = (isFiltered || page?.total !== 0) && (
    <>
      <span>{total}</span>
      {!only && (
        <select aria-label="Action" value={filter.action} onChange={({ target }) => setAction(target.value)}>
          <option value="">Any action</option>
          {[...new Set([...senders, filter.action])].filter(Boolean).map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
      <select aria-label="State" value={filter.state} onChange={({ target }) => setState(target.value)}>
        <option value="">Any state</option>
        {Object.entries(STATES).map(([state, label]) => (
          <option key={state} value={state}>
            {label}
          </option>
        ))}
      </select>
      <GuardedButton
        right="send"
        className="button small"
        disabled={!page?.total}
        onClick={() => setConfirming(true)}
      >
        Retry all…
      </GuardedButton>
    </>
  );
  const nothing = only ? "None of this action's deliveries is failing" : "No webhook is failing";
  return (
    <Card title="Failed deliveries" aside={tools}>
      {isConfirming && (
        <Confirm title="Retry all?" verb="Retry all" act={retryAll} onClose={() => setConfirming(false)}>
          <p>
            {total} will be sent again now, with any that fail before you confirm. This covers{" "}
            {scopeOf(filter)}, on every page.
          </p>
          <p className="muted">
            A policy's condition is checked again first. No automatic attempt is used up.
          </p>
        </Confirm>
      )}
      {retried?.path === path && (
        <Notice>
          <span>
            You asked to retry {deliveries(retried.count)} <Time time={retried.time} />. Any that fail again
            stay in this list.
          </span>
        </Notice>
      )}
      <Paged
        pages={pages}
        empty={<Empty title={isFiltered ? "No failed delivery matches the filter" : nothing} />}
      >
        {(rows) => <Rows rows={rows} onRetried={pages.refetch} />}
      </Paged>
    </Card>
  );
}

function deliveries(count: number): string {
  return counted(count, "delivery", "deliveries");
}

function scopeOf({ action, state }: Filter): string {
  const which = {
    retrying: "the deliveries that are still retrying",
    failed: "the deliveries that were given up",
  }[state];
  return `${which ?? "the failed deliveries"}, of ${action || "every action"}`;
}

function Rows({ rows, onRetried }: { rows: Delivery[]; onRetried(): unknown }): ReactNode {
  const identifiers = useIdentifiers(rows.map(({ profile }) => profile));
  return (
    <Table
      label="Failed deliveries"
      columns={[
        "Action",
        ownerHeading(rows.map(({ profile }) => profile)),
        "State",
        "Last error",
        "Attempts",
        "Next attempt",
      ]}
    >
      {rows.map((delivery) => (
        <tr key={delivery.id}>
          <td className="strong">
            <ActionLink name={delivery.action} />
          </td>
          <td>
            <ProfileLink id={delivery.profile} identifier={identifiers[delivery.profile]} />
          </td>
          <td>
            <DeliveryBadge state={delivery.state} />
          </td>
          <td>
            <bdi>{delivery.error}</bdi>{" "}
            {identifiers[delivery.profile] !== null && (
              <Link to={recordPath(delivery.profile, delivery.id)}>Record</Link>
            )}
          </td>
          <td>{delivery.attempts}</td>
          <td>
            {/* Each new attempt starts the button afresh. */}
            <NextAttempt key={delivery.attempts} delivery={delivery} onRetried={onRetried} />
          </td>
        </tr>
      ))}
    </Table>
  );
}

function NextAttempt({ delivery, onRetried }: { delivery: Delivery; onRetried(): unknown }): ReactNode {
  const retry = useMutation({
    mutationFn: () => call(`/deliveries/${delivery.id}/retry`, { method: "POST" }),
    onSettled: () => void onRetried(),
  });
  const isAsked = retry.isPending || retry.isSuccess;
  return (
    <>
      <div className="spread">
        <span className="muted">
          {delivery.nextAttemptAt ? <Time time={delivery.nextAttemptAt} /> : "Given up"}
        </span>
        <GuardedButton
          right="send"
          className="button small"
          disabled={isAsked}
          onClick={() => retry.mutate()}
        >
          {isAsked ? "Retrying…" : "Retry now"}
        </GuardedButton>
      </div>
      {retry.error && <Failure error={retry.error} />}
    </>
  );
}
