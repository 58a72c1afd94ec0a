import type { ReactNode } from "react";
import type { Action, Results } from "../../api/types.ts";
import { counted, number, percent } from "../../parts/format.ts";
import { Card, Table } from "../../parts/page.tsx";
import { Empty } from "../../parts/states.tsx";
import { type Interval, LiftChart, points } from "./lift-chart.tsx";

/** With fewer people in an arm, or fewer conversions in all, one person moves the estimate a long way. */
const FEW_PEOPLE = 30;
const FEW_CONVERSIONS = 10;
const AMOUNT = new Intl.NumberFormat(undefined, { maximumFractionDigits: 2 });

export function Lift({
  action: { goal, holdout },
  results,
}: {
  action: Action;
  results: Results;
}): ReactNode {
  const { treated, heldOut, lift } = results;
  if (!goal) {
    return (
      <Card title="Lift">
        <Empty title="This action has no goal">
          Give it a <code>goal</code> and a <code>holdout</code> to measure what it changes.
        </Empty>
      </Card>
    );
  }
  const open = treated.open + heldOut.open;
  const arms = Object.entries({ Treated: treated, "Held out": heldOut });
  return (
    <Card title="Lift" aside="The treated's conversion rate, less the holdout's">
      {lift ? (
        <div className="card-body">
          <div>
            <p>
              <span className="figure">{points(lift.estimate)}</span> percentage points{" "}
              <span className="muted">
                (95% interval: {points(lift.low)} to {points(lift.high)})
              </span>
            </p>
            <p>{readingOf(lift)}</p>
          </div>
          <LiftChart lift={lift} />
          {isSmall(results) && (
            <p className="caution">The counts are small. Go by the interval, and not by the single figure.</p>
          )}
        </div>
      ) : (
        <Empty title="There is nothing to compare">{emptyArmOf(results, Boolean(holdout))}</Empty>
      )}
      {open > 0 && (
        <p className="card-note caution">
          Not final: {counted(open, "person", "people")} can still convert, and until then count as not
          converted.
        </p>
      )}
      <Table label="Arms" columns={["Arm", "People", "Converted", ...(goal.of ? ["Value per person"] : [])]}>
        {arms.map(([label, { people, converted, value }]) => (
          <tr key={label}>
            <td className="strong">{label}</td>
            <td>{number(people)}</td>
            <td>
              {number(converted)}{" "}
              {people > 0 && <span className="muted">({percent(converted, people)})</span>}
            </td>
            {/* The arms differ in size, so their totals could not be compared. */}
            {goal.of && <td>{people > 0 ? AMOUNT.format(value / people) : "–"}</td>}
          </tr>
        ))}
      </Table>
    </Card>
  );
}

function readingOf({ low, high }: Interval): string {
  if (low > 0) return "The treated have converted more often than the holdout.";
  if (high < 0) return "The treated have converted less often than the holdout.";
  return "The interval includes zero, so this shows neither that the action helps nor that it harms.";
}

function isSmall({ treated, heldOut }: Results): boolean {
  return (
    Math.min(treated.people, heldOut.people) < FEW_PEOPLE ||
    treated.converted + heldOut.converted < FEW_CONVERSIONS
  );
}

function emptyArmOf({ treated, heldOut }: Results, hasHoldout: boolean): string {
  if (heldOut.people === 0 && !hasHoldout)
    return "This action has no holdout, so nothing says how many would have converted without it.";
  if (treated.people > 0) return "Nobody has been held out.";
  return heldOut.people > 0 ? "Nobody has been treated." : "Nobody has been treated or held out.";
}
