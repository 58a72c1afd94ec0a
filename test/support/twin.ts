import { setImmediate, setTimeout } from "node:timers/promises";
import { expect } from "vitest";
import { compileConfig } from "../../src/core/config/config.ts";
import { type Mutation, StoreUnavailable, type Table } from "../../src/core/store.ts";
import { AmbiguousErasure, Conflict, type FeedCursor, Missing } from "../../src/engine/engine.ts";
import { segmentBatch } from "../../src/protocols/segment.ts";
import { Background, type Outcome } from "../reference/background.ts";
import { identifierNamed, keyOf } from "../reference/identifiers.ts";
import { Reference } from "../reference/reference.ts";
import { firesFor } from "../reference/transitions.ts";
import { TINY_TUNING, withNamespace } from "./harness.ts";
import { type Fate, MemoryStore } from "./memory-store.ts";
import { Stage } from "./stage.ts";
import { passSettlingTime } from "./test-engine.ts";

const webhook = { url: "http://127.0.0.1/", secret: "c2VjcmV0" };

/** Gives each audience's entries and exits one action with `backfill` and one without. */
export function withActions(settings) {
  const actions = Object.keys(settings.audiences).flatMap((audience) =>
    ["entered", "exited"].flatMap((type) => [
      [`${type}__${audience}`, { on: { [type]: audience }, webhook }],
      [`${type}__${audience}__backfill`, { on: { [type]: audience }, backfill: true, webhook }],
    ]),
  );
  return { ...withNamespace(settings), actions: Object.fromEntries(actions) };
}

/**
 * An engine and the reference, to which the same things happen. The engine's background runs only in `catchUp`,
 * `step` and the crashes. `catchUp` then compares all that it has reported with one update of the reference.
 */
export class Twin {
  readonly reference: Reference;
  #background: Background;
  /** Undefined after a restore, whose feed starts by listing every member. */
  #cursor: FeedCursor | undefined;
  #sent = 0;
  readonly #names = new Map<string, string>();
  /** Set if the background has work that it puts off for some seconds. */
  #mustWait = false;
  readonly #webhookIds = new Set<string>();

  private constructor(
    public stage: Stage,
    settings: object,
    private readonly tuning: typeof TINY_TUNING,
  ) {
    this.reference = new Reference(withNamespace(settings));
    this.#background = new Background(this.reference, stage.now);
  }

  static async start(settings: object, tuning = TINY_TUNING) {
    const twin = new Twin(await Stage.start(compileConfig(withActions(settings)), tuning), settings, tuning);
    twin.#cursor = await twin.stage.engine.feed.cursorAt("latest");
    return twin;
  }

  get now() {
    return this.stage.now;
  }

  wait(ms: number) {
    this.stage.now += ms;
  }

  /** Resolves to the messages with their ids, so that they can be sent again. */
  send(...messages: object[]) {
    return this.#receive(messages, false);
  }

  sendFile(...messages: object[]) {
    return this.#receive(messages, true);
  }

  /** As after a crash. */
  async restart(settings: object = this.reference.config) {
    this.wait(1);
    this.#background.reconfigure(withNamespace(settings), this.now);
    await this.stage.reopen(compileConfig(withActions(settings)));
  }

  async reload(settings: object) {
    this.wait(1);
    this.#background.reconfigure(withNamespace(settings), this.now);
    await this.stage.engine.reconfigure(compileConfig(withActions(settings)));
  }

  /** Resolves to false if the engine refuses. */
  async correct(correction: "merge" | "unlink", pair: [string, string]) {
    this.wait(1);
    const refusal = await this.stage.engine.corrections.make(correction, pair).catch((error) => error);
    if (refusal instanceof Missing || refusal instanceof Conflict) return false;
    if (refusal) throw refusal;
    this.reference.corrections[correction].push(pair.toSorted());
    return true;
  }

  async undo(correction: "merge" | "unlink", pair: [string, string]) {
    this.wait(1);
    await this.stage.engine.corrections.undo(correction, pair);
    const { corrections } = this.reference;
    corrections[correction] = corrections[correction].filter(
      (each) => String(each) !== String(pair.toSorted()),
    );
  }

  async erase(ref: string) {
    this.wait(1);
    const id = await this.stage.engine.erase(ref).catch((error) => error);
    if (id instanceof AmbiguousErasure) return;
    expect(id).toBe(this.reference.profile(ref, this.now)?.id);
    this.reference.erase(ref, this.now + 1);
    this.wait(1);
    this.#mustWait = true;
  }

  /** Backs up a store that has caught up, waits, and carries on with a new store that is restored from the backup. */
  async restoreAfter(ms: number) {
    const source = this.stage;
    let text = "";
    let isDone = false;
    const reading = (async () => {
      for await (const lines of source.engine.backUp(new AbortController().signal)) text += lines;
    })().finally(() => (isDone = true));
    // A backup waits for the background.
    for (; !isDone; await setTimeout(5)) await source.settle();
    await reading;
    expect(source.webhooks()).toEqual([]);

    const [header, ...rows] = text
      .trim()
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
    this.#background.recordSilently(Date.parse(header.startedAt));
    this.stage = await Stage.start(compileConfig(withActions(this.reference.config)), this.tuning);
    this.stage.now = source.now + ms;
    // On a shared store, a server does not answer until it has compared its clock with the store's again.
    await this.stage.reopen(compileConfig(withActions(this.reference.config)));
    const { restorer } = this.stage.engine;
    await restorer.begin(header);
    await restorer.add(header.id, rows);
    await restorer.finish(header.id);
    this.#cursor = undefined;
  }

  /** One step of the background, whose writes meet these fates in turn. */
  async step(fates: Fate[] = []) {
    const left = [...fates];
    await this.#withFates(
      () => left.shift() ?? "lands",
      () => this.stage.engine.worker.step(),
    );
  }

  /**
   * Runs the background until this many writes have landed. The next meets `fate`, and the server crashes.
   * Resolves to false if the background caught up first.
   */
  async crashAfter(writes: number, fate: Fate) {
    let made = 0;
    const fateOfNext = () => (++made <= writes ? "lands" : made === writes + 1 ? fate : "lost");
    await this.#crash(fateOfNext, () => made > writes);
    return made > writes;
  }

  /** Runs the background until it has written to this table, and then the server crashes. */
  async crashAfterWriting(table: Table) {
    let hasWritten = false;
    const fateOfNext = (mutations: Mutation[]) => {
      if (hasWritten) return "lost";
      hasWritten = mutations.some((mutation) => mutation.table === table);
      return "lands";
    };
    await this.#crash(fateOfNext, () => hasWritten);
  }

  /** Resolves to what the reference expects, once the engine has been found to agree. */
  async catchUp(): Promise<Outcome> {
    // An erasure waits for the writes that were under way, and so does a delivery whose sending was cut off.
    this.wait(this.#mustWait ? 15_000 : 1);
    this.#mustWait = false;
    const { copies, config } = this.reference.contents();
    for (const name of new Set(copies.flatMap(({ anchor, others }) => [anchor, ...others])))
      this.#names.set(keyOf(name, config), identifierNamed(name).value);
    const outcome = this.#background.catchUp(this.now);
    await this.stage.settle();
    this.#expectFirings(outcome);
    await this.#expectChanges(outcome);
    return outcome;
  }

  /** The value of the identifier that a profile id is the key of. */
  nameOf(id: string) {
    return this.#names.get(id) ?? id;
  }

  async #receive(messages: object[], isFile: boolean) {
    const batch = JSON.parse(JSON.stringify(messages)).map((each) => ({
      messageId: `m${this.#sent++}`,
      ...each,
    }));
    const receivedAt = ++this.stage.now;
    this.reference.receive({ batch }, receivedAt, "default", isFile);
    const arrivals = segmentBatch({ batch }, { receivedAt, source: "default" }).map((arrival) =>
      isFile ? { ...arrival, read: () => ({ ...arrival.read(), isHistory: true }) } : arrival,
    );
    await this.stage.engine.ingest.receive(arrivals, receivedAt);
    return batch;
  }

  async #crash(fate: MemoryStore["fate"], isTime: () => boolean) {
    const { engine } = this.stage;
    const isBusy = async () =>
      (await engine.worker.backlog()) + (await engine.deliveries.counts()).pending > 0;
    await this.#withFates(fate, async () => {
      do {
        await engine.worker.step();
        await passSettlingTime(engine, this.stage);
        await setImmediate();
      } while (!isTime() && (await isBusy()));
    });
    await this.restart();
  }

  /** Only an in-memory store can be made to fail. */
  async #withFates(fate: MemoryStore["fate"], work: () => Promise<void>) {
    const { store } = this.stage;
    this.#mustWait = true;
    if (!(store instanceof MemoryStore)) return work();
    store.fate = fate;
    await work().catch((error) => {
      if (!(error instanceof StoreUnavailable)) throw error;
    });
    store.fate = () => "lands";
  }

  /** A webhook may be sent again, so they are counted by their ids. */
  #expectFirings({ transitions }: Outcome) {
    const fired = this.stage
      .webhooks()
      .filter(({ id }) => !this.#webhookIds.has(id) && this.#webhookIds.add(id))
      .map(({ type, profile }) => `${type} ${profile.id}`);
    const expected = transitions.flatMap(({ profile, audience, type, reasons }) => {
      const [plain, backfill] = ["", "__backfill"].map(
        (suffix) => `${type}__${audience}${suffix} ${profile}`,
      );
      const choices = reasons.map(
        (reason) => ({ all: [plain, backfill], backfill: [backfill], none: [] })[firesFor(reason)],
      );
      const seen = [plain, backfill].filter((line) => fired.includes(line));
      return choices.find((lines) => String(lines) === String(seen)) ?? choices[0];
    });
    this.#expectSame(fired, expected, "The engine's firings");
  }

  async #expectChanges({ changes }: Outcome) {
    const { feed } = this.stage.engine;
    const cursor = this.#cursor;
    this.#cursor = await feed.cursorAt("latest");
    if (!cursor) return;
    const lineOf = ({ type, audience, profile, into }, cause: string) =>
      [type, audience, profile, into, "by", cause].filter(Boolean).join(" ");
    const told = [];
    for await (const change of feed.read(cursor)) told.push(lineOf(change, change.cause));
    const expected = changes.flatMap((change) => {
      const lines = change.causes.map((cause) => lineOf(change, cause));
      return lines.find((line) => told.includes(line)) ?? (change.isOptional ? [] : lines[0]);
    });
    this.#expectSame(told, expected, "The engine's feed");
  }

  #expectSame(actual: string[], expected: string[], subject: string) {
    if (String(actual.sort()) === String(expected.sort())) return;
    const named = (line: string) => line.replace(/\S{36}/g, (id) => `${this.nameOf(id)}(${id.slice(0, 4)})`);
    expect(actual.map(named), subject).toEqual(expected.map(named));
  }
}
