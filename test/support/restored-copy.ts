import { setTimeout } from "node:timers/promises";
import { Stage } from "./stage.ts";

/** Backs a stage up, and gives another with the same configuration that is restored from that backup. */
export async function restoredCopyOf(source: Stage, laterMs = 1) {
  // An erasure waits for the writes that were under way.
  await source.wait(15_000);
  let [text, isDone] = ["", false];
  const reading = (async () => {
    for await (const lines of source.engine.backUp(new AbortController().signal)) text += lines;
  })().finally(() => (isDone = true));
  // A backup waits for the background.
  for (; !isDone; await setTimeout(5)) await source.settle();
  await reading;
  const [header, ...rows] = text
    .trim()
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

  const copy = await Stage.start(source.engine.config, undefined, source.now + laterMs);
  const { restorer } = copy.engine;
  await restorer.begin(header);
  await restorer.add(header.id, rows);
  await restorer.finish(header.id);
  return copy;
}
