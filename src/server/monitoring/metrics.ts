import { setTimeout } from "node:timers/promises";
import type { FastifyInstance } from "fastify";
import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from "prom-client";
import type { Answers } from "../../api/answers.ts";
import { VERSION } from "../version.ts";

/** Half of the time that Prometheus gives a scrape by default. */
const STATUS_TIMEOUT_MS = 5000;
const BUCKET_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10];

type Counts = Record<string, number>;
type Status = Answers["Status"];

/** prom-client samples the event loop's delay every 10 ms by default, which alone takes 1% of a core on an idle server. */
const LOOP_SAMPLE_MS = 100;

/** Gives the current metrics in Prometheus's text format. */
export type Scrape = () => Promise<{ contentType: string; text: string }>;

/**
 * A metric has one value, or one for each value of its label. It is a counter if its name ends in `_total`, and
 * otherwise a gauge.
 */
type Metric = [name: string, help: string, value: number | Counts | undefined, label?: string];

/** Starts to time every request to `app`. The other metrics come from `status` at each scrape. */
export function measure(app: FastifyInstance, status: () => Promise<Status>): Scrape {
  const lasting = new Registry();
  measureProcess(lasting);
  const durations = new Histogram({
    name: "backstitch_http_request_duration_seconds",
    help: "Time from a request's headers to the end of its answer.",
    labelNames: ["method", "route", "status"],
    buckets: BUCKET_SECONDS,
    registers: [lasting],
  });
  app.addHook("onResponse", ({ method, routeOptions }, { statusCode, elapsedTime }, done) => {
    // The label is the route's pattern and not the URL, which can name a person.
    durations.observe(
      { method, route: routeOptions.url ?? "unknown", status: statusCode },
      elapsedTime / 1000,
    );
    done();
  });

  return async () => {
    const timeout = setTimeout(STATUS_TIMEOUT_MS, undefined, { ref: false });
    const known = await Promise.race([status().catch(() => undefined), timeout]);
    const registry = Registry.merge([lasting, registryOf(metricsOf(known))]);
    return { contentType: registry.contentType, text: await registry.metrics() };
  };
}

function metricsOf(status: Status | undefined): Metric[] {
  const { backlog, events, junk, deliveries, rollupSteps, overloads, cluster, store, kafka } = status ?? {};
  const storeRows = store && { read: store.rowsRead, written: store.rowsWritten };
  const storeBytes = store && { read: store.bytesRead, written: store.bytesWritten };
  const refusals =
    status && Object.fromEntries((status.refusals ?? []).map(({ cause, count }) => [cause, count]));
  return [
    ["info", "Always 1.", { [VERSION]: 1 }, "version"],
    ["store_up", "1 if the store answered for this scrape.", Number(status !== undefined)],
    ["events_total", "Events that this server has taken in.", events, "outcome"],
    ["junk_identifiers_total", "Identifier values set aside as junk.", junk, "type"],
    ["overloads_total", "Requests refused with 429 for lack of memory.", overloads],
    [
      "snowplow_refusals_total",
      "Requests refused because Snowplow's paths are closed.",
      status?.snowplowRefusals,
    ],
    ["refused_requests_total", "Trackers' requests that were refused whole.", refusals, "cause"],
    ["backlog", "Background work that is due and not done, on all servers.", backlog],
    ["backlog_seconds", "How long the oldest event or timer in it has waited.", status?.backlogSeconds],
    ["rollup_steps_total", "Steps that this server has taken in making rollups.", rollupSteps],
    ["deliveries", "Webhook deliveries that have not succeeded, on all servers.", deliveries, "state"],
    ["restoring", "1 while a restore is unfinished.", status && Number(status.restoring === true)],
    ["servers", "Servers on the store.", cluster?.servers],
    ["workers", "Servers on the store that do background work.", cluster?.workers],
    ["shards_held", "Shards of the background work that this server holds.", cluster?.shardsHeld],
    ["store_requests_total", "Requests from this server to a shared store.", store?.requests],
    ["store_rows_total", "Rows to and from a shared store.", storeRows, "direction"],
    ["store_bytes_total", "Bytes of keys and values to and from a shared store.", storeBytes, "direction"],
    ["kafka_up", "0 while consuming, publishing or reading the lag fails.", kafka && Number(!kafka.error)],
    ["kafka_lag", "Offsets that the consumer group has yet to commit.", kafka?.topics, "topic"],
  ];
}

/** A metric whose value is unknown is left out, because a stale value or 0 would mislead. */
function registryOf(metrics: Metric[]): Registry {
  const registry = new Registry();
  for (const [name, help, value, label = ""] of metrics) {
    if (value === undefined) continue;
    const options = {
      name: `backstitch_${name}`,
      help,
      labelNames: label ? [label] : [],
      registers: [registry],
    };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    if (typeof value === "number") metric.inc(value);
    else for (const [labelValue, each] of Object.entries(value)) metric.inc({ [label]: labelValue }, each);
  }
  return registry;
}

/** Adds prom-client's default metrics. */
function measureProcess(register: Registry): void {
  collectDefaultMetrics({ register, eventLoopMonitoringPrecision: LOOP_SAMPLE_MS });
  // Node reports the whole time between two samples. The interval is taken off, so that it does not look like delay.
  for (const statistic of ["min", "max", "mean", "p50", "p90", "p99"]) {
    const gauge = register.getSingleMetric(`nodejs_eventloop_lag_${statistic}_seconds`) as Gauge;
    const set = gauge.set.bind(gauge);
    gauge.set = (_labels: unknown, seconds = 0) => set(Math.max(Number(seconds) - LOOP_SAMPLE_MS / 1000, 0));
  }
}
