// What an entity type costs at ingest, and how a read grows with an entity's history.
import assert from "node:assert/strict";
import { checkCounts } from "./check.ts";
import { whole } from "./format.ts";
import { costLines, type IngestResult, ingest, rateOf } from "./ingest.ts";
import { Installation, liveSettings, type StoreType } from "./installation.ts";
import { Visits } from "./live-traffic.ts";
import { flatOut } from "./load.ts";
import { type Build, type Options, THIS_BUILD } from "./options.ts";
import { inMilliseconds, medianTimes, TAIL_EVENTS } from "./reads.ts";
import { batchRequests, inBatches } from "./requests.ts";
import { inRounds, printContender, ratioLines } from "./rounds.ts";
import type { Subject } from "./subject.ts";

const CHECKED = 200;
const SMALL_PRODUCT_EVENTS = 20;
const READS = 1000;

/** Every event of the visits load is on a product's page. */
const entities = {
  product: {
    key: "context.page.path",
    attributes: {
      views_1h: { event: "Product Viewed", aggregate: "count", window: "1h" },
      revenue: { event: "Order Completed", aggregate: "sum", of: "properties.total" },
    },
  },
};
/** With an audience, each event also has to be added to its product's membership. */
const withAudience = { product: { ...entities.product, audiences: { trending: "views_1h >= 40" } } };

export async function measureEntities(options: Options, largeProductEvents: number): Promise<void> {
  const { events, store, rounds, builds } = options;
  const loadOf = (hotShare: number): { traffic: Visits; requests: Buffer[] } => {
    const traffic = new Visits(events, hotShare);
    return { traffic, requests: batchRequests(traffic.events(events)) };
  };
  const even = loadOf(0);
  const contenders = [
    { name: THIS_BUILD, against: [], ...even, settings: undefined },
    { name: "products", against: [THIS_BUILD], ...even, settings: { entities } },
    { name: "with-audience", against: [THIS_BUILD], ...even, settings: { entities: withAudience } },
    { name: "hot-product", against: ["products"], ...loadOf(1 / 3), settings: { entities } },
  ];
  const run = ({ traffic, requests, settings }: (typeof contenders)[number]): Promise<IngestResult> =>
    Installation.run(store, async (installation) => {
      const server = await installation.startServer({
        build: builds[0] as Build,
        base: liveSettings(),
        settings: settings ?? {},
      });
      const result = await ingest(server, { requests, events });
      await checkCounts(server, traffic.visitors.slice(0, CHECKED));
      for (const [product, views] of settings ? traffic.views.slice(0, CHECKED).entries() : [])
        if (views > 0) assert.equal(await viewsOf(server, product), views);
      return result;
    });

  console.log(
    `\n${whole(events)} events of the visits load, with and without an entity type: ${rounds} rounds`,
  );
  const results = await inRounds(options, contenders, run, rateOf);
  for (const { name, against } of contenders) {
    const runs = results.get(name);
    if (runs)
      printContender(name, [
        ...costLines(runs),
        ...ratioLines(results, name, against, "rate", (each) => each.eventsPerSecond),
      ]);
  }
  if (options.contenders.length === 0) await measureReads(store, largeProductEvents);
}

/** The large product's last few events are not rolled up, and its window cuts its history in two. */
function measureReads(store: StoreType, largeEvents: number): Promise<void> {
  return Installation.run(store, async (installation) => {
    const server = await installation.startServer({ base: liveSettings(), settings: { entities } });
    const send = async (product: number, count: number, spanMs: number): Promise<void> => {
      await flatOut(server.port, inBatches(viewsOver(product, count, spanMs)), 1);
      await server.untilIdle();
    };
    await send(0, SMALL_PRODUCT_EVENTS, 0);
    await send(1, largeEvents - TAIL_EVENTS, 2 * 3_600_000);
    await send(1, TAIL_EVENTS, 0);
    assert.equal((await server.get<{ eventCount: number }>(pathOf(1))).eventCount, largeEvents);
    const times = await medianTimes(server, [[pathOf(0)], [pathOf(1)]], READS);
    console.log(
      `\nMedian read of a product with ${SMALL_PRODUCT_EVENTS} and with ${whole(largeEvents)} events`,
    );
    console.log(
      `  ${inMilliseconds(times)}: ${(Number(times[1]) / Number(times[0])).toFixed(1)} times as long`,
    );

    const start = performance.now();
    await server.get("/api/profiles/user_id:viewer-7", "DELETE");
    const erasedAt = performance.now();
    assert.ok((await server.get<{ eventCount: number }>(pathOf(1))).eventCount < largeEvents);
    console.log(
      `  erasing one of its viewers, and the next read: ${inMilliseconds([erasedAt - start, performance.now() - erasedAt])}`,
    );
  });
}

/** Views by many people, spread evenly over the time up to now. */
function* viewsOver(product: number, count: number, spanMs: number): Generator<string> {
  const start = Date.now() - spanMs;
  for (let index = 0; index < count; index++) {
    const timestamp = new Date(start + (spanMs * index) / count).toISOString();
    const context = { page: { path: `/products/${product}` } };
    yield JSON.stringify({
      type: "track",
      event: "Product Viewed",
      userId: `viewer-${index % 100_000}`,
      timestamp,
      context,
    });
  }
}

async function viewsOf(server: Subject, product: number): Promise<number> {
  return (await server.get<{ attributes: { views_1h: number } }>(pathOf(product))).attributes.views_1h;
}

function pathOf(product: number): string {
  return `/api/entities/product/${encodeURIComponent(`/products/${product}`)}`;
}
