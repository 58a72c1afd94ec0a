import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { Admission } from "./admission.ts";

const request = () => Object.assign(Readable.from([Buffer.from("{}")]), { headers: {} });

test("memory that is claimed after its request has failed does not shut out later requests", async () => {
  const admission = new Admission();
  let holdLater: (bytes: number) => void;
  const failing = admission.withBody(request(), async (_, hold) => {
    holdLater = hold;
    throw new Error("The store is down.");
  });
  await expect(failing).rejects.toThrow("The store is down.");
  holdLater(2 ** 30);
  expect(await admission.withBody(request(), async (body) => String(body))).toBe("{}");
});
