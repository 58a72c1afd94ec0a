import fc from "fast-check";
import { expect, test } from "vitest";
import { seeded } from "../../../test/support/seeded.ts";
import { EventEncoder } from "./event-encoder.ts";
import { decodeRow, OpenRow, rowWithout } from "./event-rows.ts";

/** Mostly the first, so that neighbours are often alike in all but one thing. */
const mostly = (...texts: string[]) =>
  fc
    .oneof(
      { weight: 12, arbitrary: fc.constant(texts[0]) },
      { weight: 1, arbitrary: fc.constantFrom(...texts) },
    )
    .map((text) => JSON.parse(text));

const event = fc.record(
  {
    ...{ id: fc.string(), type: fc.constant("track"), event: fc.string(), time: fc.nat() },
    ...{ receivedAt: mostly("1", "2"), source: mostly('"web"', '"app"'), properties: fc.jsonValue() },
    ids: mostly('{"user_id":"A"}', '{"user_id":["A"]}', '{"user_id":"A","email":"e"}'),
    traits: mostly("{}", "[]", "null", '{"__proto__":{}}', '{"a":{}}'),
    context: fc.oneof(
      mostly('{"a":1,"page":{"path":"/"},"b":[1]}', '{"a":1,"b":[1]}', '{"a":1,"page":null,"b":[1,2]}', "7"),
      mostly('{"a":1,"page":null,"b":[1]}', '{"page":1,"a":1,"b":[1]}', '{"a":1,"page":2,"b":{"0":1}}'),
    ),
    rare: mostly(
      "{}",
      '{"name":"Home"}',
      '{"name":{}}',
      '{"groupId":1}',
      '{"importedAt":5}',
      '{"askedBy":"api"}',
    ),
  },
  { noNullPrototype: true },
);

test("a row gives back the events put in it, whichever of a request's were left out or are purged", () => {
  let shortened = 0;
  const fates = fc.array(fc.tuple(event, fc.constantFrom("kept", "kept", "left out", "purged")), {
    minLength: 8,
  });
  const property = fc.property(fates, (request) => {
    const [encoder, row, stored] = [new EventEncoder(), new OpenRow(), []];
    for (const [position, [{ rare, ...common }, fate]] of request.entries()) {
      const sent = JSON.parse(JSON.stringify({ ...common, ...rare }));
      const encoded = encoder.encode(sent, position);
      shortened += Number(encoded.like !== undefined);
      if (fate === "left out") continue;
      row.add(encoded);
      stored.push({ fate, entry: { event: sent, position, index: stored.length } });
    }
    fc.pre(stored.length > 0);
    expect(decodeRow(row.close())).toEqual(stored.map(({ entry }) => entry));
    const [kept, purged] = ["kept", "purged"].map((name) =>
      stored.filter(({ fate }) => fate === name).map(({ entry }) => entry),
    );
    const rest = rowWithout(
      row.close(),
      purged.map(({ index }) => index),
    );
    expect(rest && decodeRow(rest)).toEqual(kept.length > 0 ? kept : undefined);
  });
  fc.assert(property, seeded(300));
  expect(shortened).toBeGreaterThan(300);
});
