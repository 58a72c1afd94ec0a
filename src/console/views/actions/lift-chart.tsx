import type { ReactNode } from "react";
import type { Results } from "../../api/types.ts";

export type Interval = NonNullable<Results["lift"]>;

/** The axis reaches equally far on both sides of zero, by the least of these that holds the interval. */
const REACHES = [0.002, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8];
const TICKS = [-1, -0.5, 0, 0.5, 1];
const POINTS = new Intl.NumberFormat(undefined, { maximumFractionDigits: 1, signDisplay: "exceptZero" });
const SMALL_POINTS = new Intl.NumberFormat(undefined, {
  maximumSignificantDigits: 2,
  signDisplay: "exceptZero",
});

/** A difference of two rates, in percentage points. A small one is not rounded to zero, since its sign matters. */
export function points(difference: number): string {
  return (Math.abs(difference) < 0.01 ? SMALL_POINTS : POINTS).format(100 * difference);
}

export function LiftChart({ lift: { estimate, low, high } }: { lift: Interval }): ReactNode {
  const reach = REACHES.find((each) => each >= Math.max(-low, high)) ?? 1;
  const x = (value: number): string => `${50 + (45 * value) / reach}%`;
  return (
    <svg
      className={`lift-chart ${low > 0 ? "good" : high < 0 ? "bad" : "muted"}`}
      role="img"
      aria-label={`A lift of ${points(estimate)} points, with a 95% interval from ${points(low)} to ${points(high)}`}
    >
      {TICKS.map((tick) => tick * reach).map((value) => (
        <g key={value} className={value === 0 ? "zero" : undefined}>
          <line x1={x(value)} x2={x(value)} y1={0} y2={52} />
          <text x={x(value)} y={68}>
            {value === 0 ? "No effect" : points(value)}
          </text>
        </g>
      ))}
      <line className="interval" x1={x(low)} x2={x(high)} y1={26} y2={26} />
      <circle cx={x(estimate)} cy={26} r={7} />
    </svg>
  );
}
