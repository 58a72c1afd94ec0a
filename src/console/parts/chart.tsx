import type { ReactNode } from "react";
import { Area, AreaChart, CartesianGrid, Tooltip, XAxis, YAxis } from "recharts";
import { clock, dateAndTime, number } from "./format.ts";

const HOUR_MS = 3_600_000;
const COMPACT = new Intl.NumberFormat(undefined, { notation: "compact" });
const MINUTE = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const TIP = {
  background: "var(--surface)",
  borderColor: "var(--line-strong)",
  borderRadius: 7,
  fontSize: 12.5,
};
const AXIS = { tickLine: false, axisLine: false, tick: { fill: "var(--muted)", fontSize: 11 } };

export interface Series {
  field: string;
  name: string;
  color: "accent" | "bad" | "good" | "warn";
}

interface ChartProps {
  label: string;
  /** Oldest first. */
  points: { time: string }[];
  series: Series[];
  unit?: string;
}

export function Chart({ label, points, series, unit = "" }: ChartProps): ReactNode {
  if (points.length < 2) return <p className="chart chart-waiting">The first readings are on their way.</p>;
  const data = points.map((point) => ({ ...point, time: Date.parse(point.time) }));
  const spanMs = (data.at(-1)?.time ?? 0) - (data[0]?.time ?? 0);
  const tickOf =
    spanMs < HOUR_MS / 4 ? clock : (time: number) => (spanMs < 48 * HOUR_MS ? MINUTE : DAY).format(time);
  return (
    <div className="chart">
      <AreaChart
        responsive
        width="100%"
        height="100%"
        data={data}
        title={label}
        margin={{ top: 12, right: 28 }}
      >
        <CartesianGrid vertical={false} stroke="var(--line)" />
        <XAxis
          {...AXIS}
          dataKey="time"
          type="number"
          domain={["dataMin", "dataMax"]}
          tickFormatter={tickOf}
          minTickGap={40}
        />
        <YAxis
          {...AXIS}
          width={48}
          tickCount={4}
          allowDecimals={false}
          tickFormatter={(value) => COMPACT.format(value)}
        />
        <Tooltip
          isAnimationActive={false}
          contentStyle={TIP}
          cursor={{ stroke: "var(--line-strong)" }}
          labelFormatter={(time) => (spanMs < HOUR_MS ? clock : dateAndTime)(Number(time))}
          formatter={(value) => number(Number(value)) + unit}
        />
        {series.map(({ field, name, color }) => (
          <Area
            key={field}
            dataKey={field}
            name={name}
            stroke={`var(--${color})`}
            strokeWidth={1.5}
            fill={`var(--${color})`}
            fillOpacity={0.08}
            isAnimationActive={false}
            connectNulls
          />
        ))}
      </AreaChart>
    </div>
  );
}
