import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { OPERATIONS } from "../../src/api/operations.ts";
import { encodeFileRow, RECORD_FORMATS } from "../../src/protocols/file-rows.ts";
import { EVENTUALLY, startReceiver } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";

const visit = { type: "track", event: "Visit", userId: "42" };

/** The published schemas allow more fields. These do not, so that a field that is not described is found. */
function closed(document) {
  return JSON.parse(JSON.stringify(document), (_, value) =>
    value?.type === "object" && value.properties ? { additionalProperties: false, ...value } : value,
  );
}

/** `ask` calls an operation as the document describes it, and checks the answer against the document. */
async function callerOf(server, answered: Set<string>) {
  const document = await (await fetch(`${server.url}/openapi.json`)).json();
  const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(closed(document), "api");
  const operations = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method })),
  );
  const ask = async (id: string, { body, query = "", status = 200, ...params } = {}) => {
    const { path, method, responses } = operations.find(({ operationId }) => operationId === id);
    const values = {
      ref: "user_id:42",
      name: "visitor",
      space: "any",
      type: "company",
      key: "any",
      ...params,
    };
    const response = await fetch(server.url + path.replace(/\{(\w+)\}/g, (_, name) => values[name]) + query, {
      method,
      body: typeof body === "string" ? body : JSON.stringify(body),
      headers: {
        authorization: path.startsWith("/api/") ? `Bearer ${SECRET_KEY}` : `Basic ${btoa(`${SECRET_KEY}:`)}`,
      },
    });
    const answer = await response.json();
    expect(response.status, `${id}: ${JSON.stringify(answer)}`).toBe(status);
    const { schema } = responses[status].content[response.headers.get("content-type").split(";")[0]];
    ajv.validate(`api${schema.$ref}`, answer);
    expect(ajv.errors, id).toBeNull();
    if (response.ok) answered.add(id);
    return answer;
  };
  const withJson = operations.filter(
    ({ operationId, responses }) =>
      operationId && (responses[200] ?? responses[202]).content["application/json"],
  );
  return { document, withJson, ask };
}

test("the OpenAPI document is valid, and describes every JSON answer", async () => {
  const receiver = await startReceiver({ gone: (response) => response.writeHead(410).end() });
  const tell = { on: { entered: "visitor" }, backfill: true, webhook: receiver.webhook("gone") };
  const greet = { on: { event: "page" }, public: true, cap: { count: 9, window: "1d" } };
  const sync = {
    audience: "visitor",
    record: { id: { value: "user" } },
    add: receiver.webhook("gone"),
    remove: receiver.webhook("gone"),
  };
  const server = await startServer({
    config: {
      attributes: { user: { aggregate: "last", of: "ids.user_id", public: true } },
      entities: { company: { key: "groupId", audiences: { all: "true" } } },
      audiences: { visitor: "traits.staff != true" },
      actions: {
        tell,
        greet,
        visitor: {
          on: "manual",
          holdout: 50,
          goal: { event: "Visit", within: "1d" },
          webhook: receiver.webhook("ok"),
        },
      },
      syncs: { visitor: sync },
    },
  });
  const answered = new Set<string>();
  const { document, withJson, ask } = await callerOf(server, answered);
  expect(await new Validator().validate(structuredClone(document))).toEqual({ valid: true });

  await ask("batch", {
    body: { batch: [{ ...visit, anonymousId: "a" }, { ...visit, anonymousId: "null" }, {}] },
  });
  await expect.poll(async () => (await ask("listDeliveries")).deliveries, EVENTUALLY).toHaveLength(1);
  expect(await ask("getStatus")).toMatchObject({
    events: { stored: 2, excluded: 0, rejected: 1 },
    junk: { anonymous_id: 1 },
  });
  const [delivery] = (await ask("listDeliveries")).deliveries;
  await ask("retryDelivery", { id: delivery.id, status: 202 });
  await ask("retryDeliveries", { status: 202 });
  await ask("stateConsent", { body: { identifier: "user_id:42", purpose: "email", granted: true } });
  await ask("publicProfile", { body: { anonymousId: "a" } });
  await server.settled();
  await ask("fire", { body: { audience: "visitor", run: "one" } });
  await expect.poll(async () => (await ask("listRefusedRecords")).refused, EVENTUALLY).toHaveLength(1);
  await ask("retrySync", { status: 202 });
  for (const id of ["decide", "publicDecide"])
    expect((await ask(id, { body: { type: "page", userId: "42" } })).actions).toHaveLength(1);
  for (const type of ["track", "page", "screen", "identify", "group", "alias"])
    await ask(type, { body: { event: "Visit", userId: "43", groupId: "any", previousId: "b" } });

  const pairs = { merge: ["user_id:42", "user_id:43"], unlink: ["user_id:42", "anonymous_id:a"] };
  for (const [correction, identifiers] of Object.entries(pairs))
    for (const id of [`${correction}Preview`, correction, "explainProfile", `${correction}Undo`])
      await ask(id, id === "explainProfile" ? {} : { body: { identifiers } });
  await ask("preview", { body: { definitions: 'audiences: { all: "true" }', profile: "user_id:42" } });
  expect(await ask("preview", { body: { definitions: "nonsense: 1" } })).toHaveProperty("problem");
  await ask("query", { body: { select: { one: "1" }, percentiles: [50] } });
  await ask("compare", { body: { definitions: 'audiences: { all: "true" }' } });
  await ask("reload");
  await ask("search", { query: "?value=42" });
  await ask("listIdentifiers", { query: `?keys=${(await ask("getProfile")).id}` });
  for (const { operationId, method } of withJson) if (method === "get") await ask(operationId);
  for (const id of ["getProfile", "getSegmentTraits"]) await ask(id, { ref: "user_id:0", status: 404 });
  await ask("eraseEntity");
  await ask("eraseProfile", { ref: "user_id:43" });
  const { id } = await ask("beginImport");
  const row = encodeFileRow(0, "id", JSON.stringify({ ...visit, timestamp: "2026-01-01T00:00:00Z" }));
  await ask("importRows", { id, query: "?format=segment&sequence=0", body: row });

  const backup = await fetch(`${server.url}/api/backup`, {
    method: "POST",
    headers: { authorization: `Bearer ${SECRET_KEY}` },
  });
  const [header, ...lines] = (await backup.text())
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  const empty = await callerOf(await startServer(), answered);
  await empty.ask("beginRestore", { body: header });
  await empty.ask("restoreRows", { id: header.id, body: lines.filter(Array.isArray) });
  await empty.ask("finishRestore", { id: header.id });

  expect([...answered].sort()).toEqual(withJson.map(({ operationId }) => operationId).sort());
});

test("the schemas list the same import formats as the code that uses them", () => {
  expect(OPERATIONS.importRows.query.shape.format.options).toEqual(RECORD_FORMATS);
});
