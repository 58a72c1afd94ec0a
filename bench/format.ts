import { percentile } from "./load.ts";

export function spread(latencies: number[]): string {
  return `p50 ${percentile(latencies, 0.5).toFixed(1)} ms, p99 ${percentile(latencies, 0.99).toFixed(1)} ms`;
}

export function whole(value: number): string {
  return Math.round(value).toLocaleString("en-US");
}

export function megabytes(bytes: number): string {
  return `${whole(bytes / 2 ** 20)} MB`;
}

/** The median, with the lowest and highest value in brackets. */
export function range(values: number[], show: (value: number) => string): string {
  if (values.length === 1) return show(values[0] as number);
  return `${show(percentile(values, 0.5))} (${show(Math.min(...values))} to ${show(Math.max(...values))})`;
}
