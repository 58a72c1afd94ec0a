import { expect, test } from "vitest";
import { linesOf } from "./lines.ts";

test("lines are the same wherever the chunks end", async () => {
  const whole = "a\r\nb\n\r\nc\rd";
  for (let first = 0; first <= whole.length; first++) {
    for (let second = first; second <= whole.length; second++) {
      async function* text() {
        yield* [whole.slice(0, first), whole.slice(first, second), whole.slice(second)];
      }
      const lines = [];
      for await (const some of linesOf({ text })) lines.push(...some);
      expect(lines).toEqual(["a", "b", "", "c", "d"]);
    }
  }
});
