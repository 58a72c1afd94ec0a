import type { ReactNode } from "react";
import type { Action, Results } from "../../api/types.ts";
import { number, percent } from "../../parts/format.ts";
import { Empty } from "../../parts/states.tsx";

interface Step {
  label: string;
  count: number;
  tone?: "good" | "warn" | "bad" | "muted";
  /** It is a part of the last step that is not. */
  isPart?: boolean;
  /** The settings give no way to reach it, so it is shown only if earlier settings did. */
  isUnused?: boolean;
}

export function Funnel({ action, results }: { action: Action; results: Results }): ReactNode {
  const { firings, suppressedBy, treated } = results;
  const { policy, cap, holdout, goal, hasWebhook, entity } = action;
  if (firings.triggered === 0) return <Empty title="No firing is recorded" />;
  const suppression = { tone: "warn", isPart: true } as const;
  const delivery = { isPart: true, isUnused: !hasWebhook };
  return (
    <>
      <Steps
        unit="Firings"
        note={`One ${entity ?? "person"} can have many. A firing counts as triggered only if the action's own audience and condition held.`}
        steps={[
          { label: "Triggered", count: firings.triggered },
          { label: "Suppressed", count: firings.suppressed, tone: "warn" },
          {
            label: "By the policy's condition",
            count: suppressedBy.policy,
            ...suppression,
            isUnused: !policy?.when,
          },
          {
            label: "By the shared cap",
            count: suppressedBy.policyCap,
            ...suppression,
            isUnused: !policy?.cap,
          },
          { label: "By its own cap", count: suppressedBy.cap, ...suppression, isUnused: !cap },
          { label: "Held out", count: firings.heldOut, tone: "muted", isUnused: !holdout },
          { label: "Fired", count: firings.fired },
          { label: "Cancelled", count: firings.cancelled, tone: "warn", ...delivery },
          { label: "Failed", count: firings.failed, tone: "bad", ...delivery },
          { label: "Still being tried", count: firings.pending, tone: "muted", ...delivery },
          { label: "Delivered", count: firings.delivered, tone: "good", ...delivery },
        ]}
      />
      <Steps
        unit={entity ? "Entities" : "People"}
        note={`Each ${entity ?? "person"} counts once, and is treated if the action fired, even if the delivery failed or was cancelled.`}
        steps={[
          { label: "Treated", count: treated.people },
          { label: "Can still convert", count: treated.open, tone: "muted", isPart: true, isUnused: !goal },
          { label: "Converted", count: treated.converted, tone: "good", isPart: true, isUnused: !goal },
        ]}
      />
    </>
  );
}

/** Bars and percentages are shares of the first step. */
function Steps({ unit, note, steps }: { unit: string; note: string; steps: Step[] }): ReactNode {
  const whole = steps[0]?.count ?? 0;
  return (
    <div className="funnel">
      <h3>{unit}</h3>
      <ol aria-label={unit}>
        {steps
          .filter(({ count, isUnused }) => count > 0 || !isUnused)
          .map(({ label, count, tone, isPart }) => (
            <li key={label} className={isPart ? "part" : undefined}>
              <span>{label}</span>
              <span className="track">
                {count > 0 && <span className={tone} style={{ width: `${(100 * count) / whole}%` }} />}
              </span>
              <span className="strong">{number(count)}</span>
              <span className="muted small">{percent(count, whole)}</span>
            </li>
          ))}
      </ol>
      <p className="muted small">{note}</p>
    </div>
  );
}
