import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { compileProposal } from "../../src/core/config/proposal.ts";
import { compileQuestion, rememberingCompiler } from "../../src/core/config/question.ts";
import { TooCostly } from "../../src/core/expression/budget.ts";
import { Reference } from "../reference/reference.ts";
import { collected } from "../support/collected.ts";
import { Harness, withNamespace } from "../support/harness.ts";
import { identify, login, track } from "../support/messages.ts";
import { engineRuns, seeded } from "../support/seeded.ts";
import { IS_EMBEDDED } from "../support/test-store.ts";
import { config, linking, message, pastInstant, REFS, START, tangledConfig } from "./stories.ts";

const { signal } = new AbortController();

async function finish(work) {
  for (;;) {
    const step = await work.next();
    if (step.done) return step.value;
  }
}

function ask({ engine }: Harness, asked, { sort, isDescending = false, ...options } = {}) {
  const question = compileQuestion(asked, engine.config);
  const sortBy = question.columns.find(({ name }) => name === sort);
  return finish(engine.queries.answer(question, { sortBy, isDescending, limit: 1000, signal, ...options }));
}

function trainingPages({ engine }: Harness, asked, moments) {
  return collected(engine.queries.trainingRows(compileQuestion(asked, engine.config), moments, signal));
}

/** Each request is a row of its anchors' logs, so enough of them with one sender make a long history. */
async function filled(settings, requests, isRolledUp: boolean) {
  const harness = await Harness.start(settings);
  harness.now = START;
  const reference = new Reference(withNamespace(settings));
  for (const batch of requests) {
    reference.receive({ batch }, ++harness.now);
    await harness.send(batch);
  }
  if (isRolledUp) await harness.settle();
  return { harness, reference };
}

/** Few ids, so that some messages are differing copies of one event. */
const numbered = fc.tuple(message, fc.nat(120)).map(([each, id]) => ({ ...each, messageId: `m${id}` }));
const requests = fc
  .tuple(
    fc.array(fc.array(numbered, { minLength: 1, maxLength: 5 }), { minLength: 5, maxLength: 15 }),
    fc.oneof(fc.constant([]), fc.array(numbered, { minLength: 60, maxLength: 90 })),
  )
  .map(([mixed, regular]) => [...mixed, ...regular.map((each) => [{ ...each, userId: "A" }])]);

const draftOf = ({ attributes, audiences }) => JSON.stringify({ attributes, audiences });
const columnsFor = ({ attributes }) => ({
  ...Object.fromEntries(Object.keys(attributes).map((name) => [name, name])),
  traits: "traits",
});
const valuesOf = ({ attributes, traits }) => ({ ...attributes, traits });

test("queries, training rows and comparisons agree with the reference", async () => {
  const instants = fc.array(pastInstant, { minLength: 3, maxLength: 3 });
  const story = fc.record({ inForce: config, draft: config, requests, instants, isRolledUp: fc.boolean() });
  let matches = 0;
  const property = fc.asyncProperty(story, async ({ inForce, draft, requests, instants, isRolledUp }) => {
    const { harness, reference } = await filled(inForce, requests, isRolledUp);
    const { engine, now } = harness;
    const before = reference.profiles(now);
    const merged = {
      ...inForce,
      attributes: { ...inForce.attributes, ...draft.attributes },
      audiences: { ...inForce.audiences, ...draft.audiences },
    };
    reference.config = withNamespace(merged);
    const asked = { definitions: draftOf(draft), select: columnsFor(merged) };

    for (const at of [undefined, instants[0]]) {
      const profiles = reference.profiles(now, at);
      const rows = profiles.map((profile) => ({ id: profile.id, ...valuesOf(profile) }));
      expect(await ask(harness, asked, { at })).toEqual({ count: rows.length, rows });

      const visitors = profiles
        .filter(({ attributes }) => attributes.visits > 0)
        .map(({ id, attributes: { spend } }) => ({ id, spend }))
        .sort((a, b) => b.spend - a.spend);
      const top = { at, sort: "spend", isDescending: true, limit: 2 };
      expect(await ask(harness, { where: "visits > 0", select: { spend: "spend" } }, top)).toEqual({
        count: visitors.length,
        rows: visitors.slice(0, 2),
      });
      matches += visitors.length;
    }

    const moments = instants.flatMap((at) => REFS.map((ref) => ({ identifiers: [ref], at })));
    const rows = (await trainingPages(harness, asked, moments)).flat();
    expect(rows.map(({ id, values }) => id && { id, ...values })).toEqual(
      instants
        .flatMap((at) => reference.lookUpAll(REFS, now, at))
        .map((profile) => (profile ? { id: profile.id, ...valuesOf(profile) } : null)),
    );

    reference.config = withNamespace(draft);
    const after = reference.profiles(now);
    const proposal = compileProposal({ definitions: draftOf(draft), settings: draft }, engine.config);
    const { audiences } = await finish(engine.queries.compare(proposal, signal));
    expect(audiences.map(({ name }) => name).sort()).toEqual(Object.keys(merged.audiences).sort());
    for (const { name, ...counts } of audiences) {
      const [was, willBe] = [before, after].map((all) =>
        all.filter((each) => each.audiences.includes(name)).map(({ id }) => id),
      );
      expect(counts).toEqual({
        membersNow: was.length,
        members: willBe.length,
        entering: willBe.filter((id) => !was.includes(id)).length,
        leaving: was.filter((id) => !willBe.includes(id)).length,
      });
    }
  });
  await fc.assert(property, seeded(engineRuns(48, 4)));
  expect(matches).toBeGreaterThan(0);
});

test("with retention, queries and training rows agree with the reference", async () => {
  const instants = fc.array(pastInstant, { minLength: 6, maxLength: 6 });
  const story = fc.record({ config, retention: fc.constantFrom("2d", "5d", "30d"), requests, instants });
  const property = fc.asyncProperty(story, async ({ config, retention, requests, instants }) => {
    const { harness, reference } = await filled({ ...config, retention }, requests, false);
    const asked = { select: columnsFor(config) };
    const rowOf = (profile) => (profile ? { id: profile.id, ...valuesOf(profile) } : null);
    for (const at of [undefined, instants[0]])
      expect((await ask(harness, asked, { at })).rows).toEqual(
        reference.profiles(harness.now, at).map(rowOf),
      );
    const moments = instants.flatMap((at) => REFS.map((ref) => ({ identifiers: [ref], at })));
    const rows = (await trainingPages(harness, asked, moments)).flat();
    expect(rows.map(({ id, values }) => id && { id, ...values })).toEqual(
      instants.flatMap((at) => reference.lookUpAll(REFS, harness.now, at)).map(rowOf),
    );
  });
  await fc.assert(property, seeded(engineRuns(32, 4)));
});

test("every profile is met once, among crowds, tangles and limits", async () => {
  const links = fc.array(linking, { minLength: 1, maxLength: 30, size: "max" });
  const property = fc.asyncProperty(tangledConfig, links, async (settings, messages) => {
    const batches = messages.map((each, index) => [{ ...each, messageId: `m${index}` }]);
    const { harness, reference } = await filled(settings, batches, false);
    const rows = reference.profiles(harness.now).map(({ id, attributes }) => ({ id, ...attributes }));
    expect((await ask(harness, { select: "attributes" })).rows).toEqual(rows);
  });
  await fc.assert(property, seeded(engineRuns(160, 4)));
});

test("a device past its account's limit, or unlinked from it, is a profile of its own", async () => {
  const types = [{ name: "user_id" }, { name: "anonymous_id", limit: 2 }];
  const harness = await Harness.start({ identity: { types } });
  const visits = (userId, anonymousId) => [
    track({ anonymousId }, "View"),
    track({ userId, anonymousId }, "View"),
  ];
  await harness.send([...["a", "b", "c"].flatMap((cookie) => visits("ann", cookie)), ...visits("bob", "d")]);
  expect((await ask(harness, {})).count).toBe(3);
  await harness.engine.corrections.make("unlink", ["user_id:bob", "anonymous_id:d"]);
  expect((await ask(harness, {})).count).toBe(4);
});

test("expired events count in no query or training row, and their traits stay", async () => {
  const spend = { aggregate: "sum", of: "properties.total", once_per: "properties.order" };
  const harness = await Harness.start({ retention: "30d", attributes: { spend } });
  const daysAgo = (days: number) => new Date(harness.now - days * 86_400_000).toISOString();
  const order = (userId, days, total) =>
    track({ userId, timestamp: daysAgo(days) }, "Order", { order: 1, total });
  for (const userId of ["short", "long"]) {
    await harness.send([identify({ userId, timestamp: daysAgo(40) }, { plan: "pro" }), order(userId, 40, 7)]);
    for (let more = userId === "long" ? 60 : 1; more > 0; more--) await harness.send([order(userId, 1, 5)]);
  }
  await harness.send([order("gone", 40, 9)]);
  const asked = { select: { spend: "spend", plan: "traits.plan" } };
  const values = { spend: 5, plan: "pro" };
  expect(await ask(harness, asked)).toMatchObject({ count: 2, rows: [values, values] });
  const moments = ["short", "long", "gone"].map((name) => ({
    identifiers: [`user_id:${name}`],
    at: harness.now,
  }));
  expect((await trainingPages(harness, asked, moments)).flat()).toMatchObject([
    { values },
    { values },
    { id: null, values: { spend: 0, plan: null } },
  ]);
});

test("an expired event takes no later events with it from a past training row", async () => {
  const harness = await Harness.start({ retention: "30d", attributes: { n: { aggregate: "count" } } });
  const daysAgo = (days: number) => harness.now - days * 86_400_000;
  await harness.send([identify({ userId: "ann", timestamp: daysAgo(33) }, { plan: "pro" })]);
  for (let sent = 0; sent < 70; sent++)
    await harness.send([track({ userId: "ann", timestamp: daysAgo(20) }, "View")]);
  const moments = [{ identifiers: ["user_id:ann"], at: daysAgo(10) }];
  expect(await trainingPages(harness, { select: "attributes" }, moments)).toMatchObject([
    [{ values: { n: 70 } }],
  ]);
});

test("large rows come in small pages, and a row that is too large is refused", async () => {
  const harness = await Harness.start();
  const users = Array.from({ length: 40 }, (_, index) => `u${index}`);
  // Every other history is too long to be read in a batch.
  for (const [index, user] of users.entries())
    await harness.send([identify(user, { user, text: "x".repeat(index % 2 ? 100_000 : 200_000) })]);
  const repeating = (columns: number) => ({
    select: Object.fromEntries(Array.from({ length: columns }, (_, index) => [`c${index}`, "traits"])),
  });
  const { queries, config } = harness.engine;
  const exported = (asked) => collected(queries.matchingRows(compileQuestion(asked, config), { signal }));
  const pages = await exported(repeating(20));
  expect(new Set(pages.flat().map(({ id }) => id)).size).toBe(40);
  expect(Math.max(...pages.map(({ length }) => length))).toBeLessThanOrEqual(8);

  const wanted = [...users, ...users];
  const moments = wanted.map((user) => ({ identifiers: [`user_id:${user}`], at: harness.now }));
  const passes = await trainingPages(harness, repeating(20), moments);
  expect(passes.flat().map(({ values }) => values.c0.user)).toEqual(wanted);
  expect(Math.max(...passes.map(({ length }) => length))).toBeLessThan(16);

  await expect(exported(repeating(200))).rejects.toThrow(TooCostly);
  await expect(trainingPages(harness, repeating(200), moments)).rejects.toThrow(TooCostly);
});

/** Watches the store. The result gives the calls that have read event logs, each as its list of scans. */
function watchLogReads({ store }: Harness) {
  const scan = vi.spyOn(store, "scan");
  return () =>
    scan.mock.calls
      .map(([scans]) => scans.filter(({ table }) => table === "events"))
      .filter(({ length }) => length > 0);
}

test("training rows read a person once, however many of their identifiers they name", async () => {
  const harness = await Harness.start();
  const cookies = Array.from({ length: 50 }, (_, index) => `c${index}`);
  await harness.send(cookies.map((cookie) => login("ann", cookie)));
  const reads = watchLogReads(harness);
  const moments = cookies.map((cookie) => ({ identifiers: [`anonymous_id:${cookie}`], at: harness.now }));
  expect((await trainingPages(harness, { select: "attributes" }, moments)).flat()).toHaveLength(50);
  expect(reads().flat().length).toBeLessThanOrEqual(2 * 51);
});

test("a query reads few logs at a time, and no rows that a rollup covers", async () => {
  const harness = await Harness.start({ attributes: { n: { aggregate: "count" } } });
  await harness.send(Array.from({ length: 40 }, (_, index) => track(`u${index}`, "View")));
  for (let sent = 0; sent < 10; sent++) await harness.send([track("regular", "View")]);
  const { id } = await harness.profile("user_id:regular");
  await harness.settle();
  const reads = watchLogReads(harness);
  expect((await ask(harness, { where: "n == 10" })).count).toBe(1);
  expect(reads().flat()).not.toContainEqual({ table: "events", partition: id, limit: 48 });
  expect(Math.max(...reads().map(({ length }) => length))).toBeLessThanOrEqual(IS_EMBEDDED ? 4 : 32);
});

test("a question is compiled again only when it or the configuration has changed", async () => {
  const { config } = (await Harness.start()).engine;
  const compile = rememberingCompiler();
  const first = compile({ select: { a: "1" } }, config);
  expect(compile({ select: { a: "1" } }, config)).toBe(first);
  const second = compile({ select: { a: "2" } }, config);
  expect(second).not.toBe(first);
  expect(compile({ select: { a: "2" } }, { ...config })).not.toBe(second);
});

test("the budget is for each profile, so many cheap profiles pass and one costly profile does not", async () => {
  const harness = await Harness.start();
  const list = (length: number) => Array.from({ length }, (_, index) => index);
  await harness.send(list(40).map((index) => identify(`u${index}`, { items: list(100) })));
  const where = "traits.items.all(a, traits.items.all(b, a + b >= 0))";
  expect((await ask(harness, { where })).count).toBe(40);
  await harness.send([identify("hoarder", { items: list(2000) })]);
  await expect(ask(harness, { where })).rejects.toThrow(TooCostly);
});

test("a query stops once its caller has left", async () => {
  const harness = await Harness.start();
  await harness.send(Array.from({ length: 300 }, (_, index) => track(`u${index}`, "View")));
  const caller = new AbortController();
  const question = compileQuestion({}, harness.engine.config);
  const work = harness.engine.queries.answer(question, {
    isDescending: false,
    limit: 0,
    signal: caller.signal,
  });
  expect((await work.next()).value.profiles).toBeLessThan(300);
  caller.abort();
  await expect(finish(work)).rejects.toMatchObject({ name: "AbortError" });
});
