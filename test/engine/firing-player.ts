import { TINY_TUNING } from "../support/harness.ts";
import { Twin } from "../support/twin.ts";
import { TICK_MS } from "./firing-stories.ts";

const pick = <T>(items: T[], number: number) => items[number % items.length];

/** Makes the step happen to the engine and to the reference. */
async function happen(twin: Twin, step, batches: object[][]) {
  const { reference } = twin;
  const settings = reference.config;
  if (step.kind === "send" || step.kind === "file") {
    const tick = twin.now - (twin.now % TICK_MS);
    const messages = step.messages.map(({ ageMs, ...message }) => ({ ...message, timestamp: tick - ageMs }));
    batches.push(await (step.kind === "send" ? twin.send(...messages) : twin.sendFile(...messages)));
  }
  if (step.kind === "repeat" && batches.length > 0) await twin.send(...pick(batches, step.pick));
  if (step.kind === "wait") twin.wait(step.ticks * TICK_MS);
  if (step.kind === "restart") await twin.restart();
  if (step.kind === "edit") await twin[step.how]({ ...settings, ...step.definitions });
  if (step.kind === "ignore") {
    const ignore = [...new Set([...(settings.identity.ignore ?? []), step.value])];
    await twin.restart({ ...settings, identity: { ...settings.identity, ignore } });
  }
  // The API refuses an ignored value before the engine sees it.
  const counts = (pair: string[]) =>
    !pair.some((name) => settings.identity.ignore?.includes(name.split(":")[1]));
  if (step.kind === "merge" && counts(step.pair)) await twin.correct("merge", step.pair);
  if (step.kind === "unlink") {
    const links = reference
      .contents()
      .copies.flatMap(({ anchor, others }) => others.map((other) => [anchor, other]));
    if (links.length > 0) await twin.correct("unlink", pick(links, step.pick));
  }
  if (step.kind === "undo") {
    const pairs = reference.corrections[step.correction].filter(counts);
    if (pairs.length > 0) await twin.undo(step.correction, pick(pairs, step.pick));
  }
  if (step.kind === "erase") await twin.erase(step.ref);
}

/** Resolves to the reason of each transition. */
export async function play({ settings, cachedProfiles, updates }) {
  const twin = await Twin.start(settings, { ...TINY_TUNING, ...(cachedProfiles && { cachedProfiles }) });
  const batches = [];
  const seen: string[] = [];
  for (const [number, { restoreAfter, steps, crashes }] of updates.entries()) {
    if (restoreAfter) await twin.restoreAfter(restoreAfter * TICK_MS);
    twin.wait(TICK_MS - (twin.now % TICK_MS));
    for (const step of steps) await happen(twin, step, batches);
    for (const { fates, restarts } of crashes) {
      await twin.step(fates);
      if (restarts) await twin.restart();
    }
    const { transitions } = await twin.catchUp().catch((error) => {
      error.message = `In update ${number}: ${error.message}`;
      throw error;
    });
    for (const { type, reasons } of transitions)
      seen.push(reasons.length > 1 ? "open" : `${type} by ${reasons[0]}`);
  }
  return seen;
}
