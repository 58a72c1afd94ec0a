import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { call } from "../api/http.ts";
import { LIVE_MS, useConfig, useIdentifiers, usePages } from "../api/queries.ts";
import type { Action, Answers } from "../api/types.ts";
import { ProfileLink } from "../parts/identifier.tsx";
import { Card, Page, Table } from "../parts/page.tsx";
import { Empty, Failure, Paged } from "../parts/states.tsx";
import { Time } from "../parts/values.tsx";

const BADGES = {
  cancelled: "",
  delivered: "badge good",
  pending: "badge",
  retrying: "badge warn",
  failed: "badge bad",
};

export function Actions(): ReactNode {
  const { actions } = useConfig();
  return (
    <Page title="Actions" lead="What has fired, for whom, and how its webhook fared.">
      <Card title="Configured">
        {actions.length === 0 ? (
          <Empty title="No actions yet">
            Add them under <code>actions</code> in the configuration, to answer <code>decide</code> or to call
            a webhook.
          </Empty>
        ) : (
          <Table label="Configured actions" columns={["Action", "Fires on", "Only if", "Cap", "Goes to"]}>
            {actions.map((action) => (
              <Configured key={action.name} action={action} />
            ))}
          </Table>
        )}
      </Card>
      <FailedDeliveries />
      <Firings />
    </Page>
  );
}

function Configured({ action }: { action: Action }): ReactNode {
  const { name, on, audience, when, cap, hasWebhook } = action;
  const crossing = on.entered ? `entering ${on.entered}` : `leaving ${on.exited}`;
  const outlets = [on.event && (action.public ? "public decide" : "decide"), hasWebhook && "webhook"];
  return (
    <tr>
      <td className="strong">{name}</td>
      <td>
        {on.event ? [on.event].flat().join(" or ") : crossing}{" "}
        {on.where && <code className="muted">{on.where}</code>}
      </td>
      <td>
        {audience && `in ${audience}`} {when && <code className="muted">{when}</code>}
      </td>
      <td>{cap && `${cap.count} ${cap.window ? `in ${cap.window}` : "ever"}`}</td>
      <td>{outlets.filter(Boolean).join(", ")}</td>
    </tr>
  );
}

function FailedDeliveries(): ReactNode {
  const pages = usePages<Answers["Delivery"]>("/deliveries?limit=20", "deliveries", { everyMs: LIVE_MS });
  const identifiers = useIdentifiers(pages.data?.map(({ profile }) => profile) ?? []);
  const mayChange = useConfig().access === "all";
  const retry = useMutation({
    mutationFn: ({ id }: Answers["Delivery"]) => call(`/deliveries/${id}/retry`, { method: "POST" }),
    onSettled: () => pages.refetch(),
  });
  const isAsked = ({ id, attempts }: Answers["Delivery"]): boolean =>
    !retry.error && retry.variables?.id === id && retry.variables.attempts === attempts;
  return (
    <Card title="Failed deliveries">
      {retry.error && <Failure error={retry.error} />}
      <Paged pages={pages} empty={<Empty title="No webhook is failing" />}>
        {(deliveries) => (
          <Table
            label="Failed deliveries"
            columns={["Action", "Profile", "State", "Last error", "Attempts", "Next attempt"]}
          >
            {deliveries.map((delivery) => (
              <tr key={delivery.id}>
                <td className="strong">{delivery.action}</td>
                <td>
                  <ProfileLink id={delivery.profile} identifier={identifiers[delivery.profile]} />
                </td>
                <td>
                  <span className={BADGES[delivery.state]}>{delivery.state}</span>
                </td>
                <td>{delivery.error}</td>
                <td>{delivery.attempts}</td>
                <td>
                  <div className="spread">
                    <span className="muted">
                      {delivery.nextAttemptAt ? <Time time={delivery.nextAttemptAt} /> : "Given up"}
                    </span>
                    <button
                      type="button"
                      className="button small"
                      disabled={!mayChange || isAsked(delivery)}
                      onClick={() => retry.mutate(delivery)}
                    >
                      {isAsked(delivery) ? "Retrying…" : "Retry now"}
                    </button>
                  </div>
                </td>
              </tr>
            ))}
          </Table>
        )}
      </Paged>
    </Card>
  );
}

function Firings(): ReactNode {
  const pages = usePages<Answers["FiringPage"]["firings"][number]>("/firings?limit=30", "firings", {
    everyMs: LIVE_MS,
  });
  const identifiers = useIdentifiers(pages.data?.map(({ profile }) => profile) ?? []);
  return (
    <Card title="Latest firings" aside="Each leads to the profile as it was then">
      <Paged pages={pages} empty={<Empty title="Nothing has fired yet" />}>
        {(firings) => (
          <Table label="Latest firings" columns={["Action", "Profile", "Webhook", "When"]}>
            {firings.map(({ id, action, profile, delivery, time }) => (
              <tr key={id}>
                <td className="strong">{action}</td>
                <td>
                  <ProfileLink id={profile} identifier={identifiers[profile]} at={time} />
                </td>
                <td>
                  {delivery ? (
                    <span className={BADGES[delivery]}>{delivery}</span>
                  ) : (
                    <span className="muted">None</span>
                  )}
                </td>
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
