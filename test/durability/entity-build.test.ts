import { expect, test } from "vitest";
import { startServer, tempFolder } from "../support/server.ts";

const [BATCHES, BATCH_EVENTS, COMPANIES] = [20, 500, 5];
const PER_COMPANY = (BATCHES * BATCH_EVENTS) / COMPANIES;

const company = {
  key: "context.groupId",
  attributes: { uses: { event: "Used", aggregate: "count" } },
  audiences: { whole: `uses == ${PER_COMPANY}` },
};

function batchNumbered(number: number) {
  return Array.from({ length: BATCH_EVENTS }, (_, index) => ({
    type: "track",
    event: "Used",
    userId: `u${number}-${index % 50}`,
    context: { groupId: `c${index % COMPANIES}` },
    properties: { padding: "x".repeat(200) },
  }));
}

test("a type whose build is cut off by kills answers 503 until it has every event, once", async () => {
  const cwd = tempFolder();
  const first = await startServer({ cwd, config: {} });
  for (let number = 0; number < BATCHES; number++) await first.send(...batchNumbered(number));
  await first.stop("SIGTERM");

  const config = { entities: { company } };
  let refusals = 0;
  for (const asks of [1, 5, 15]) {
    const server = await startServer({ cwd, config });
    for (let ask = 0; ask < asks; ask++) {
      const response = await server.api("/entities/company/c0");
      const { attributes } = await response.json();
      if (response.status === 503) refusals++;
      else expect(attributes).toEqual({ uses: PER_COMPANY });
    }
    await server.stop("SIGKILL");
  }
  expect(refusals).toBeGreaterThan(0);

  const server = await startServer({ cwd, config });
  await server.settled();
  expect((await server.json("/audiences/company.whole/members")).members).toHaveLength(COMPANIES);
  expect(await server.json("/entities/company/c4")).toMatchObject({ eventCount: PER_COMPANY });
});
