import { expect, test } from "vitest";
import { readPayload, snowplowPixel } from "./snowplow.ts";

const delivery = { receivedAt: Date.now(), userAgent: undefined, anonymous: false, returnedCookie: "jar" };
const idsOf = (payload: object) => readPayload({ e: "pv", uid: "ann", ...payload }, delivery).event.ids;

test.each([
  ...["py-1.1.0", "node-4.8.0", "java-2.1.0", "golang-3.2.0", "rb-0.8.0", "php-0.9.2", "cs-1.3.1"],
  ...["scala-2.0.0", "rust-0.2.0", "cpp-2.1.0", "lua-0.1.0-1"],
])("the collector's cookie never counts from %s, whatever its platform", (tv) => {
  for (const p of ["pc", "web", "srv"]) expect(idsOf({ tv, p })).toEqual({ user_id: "ann" });
  expect(snowplowPixel(`e=pv&p=pc&tv=${tv}`, delivery, "new").read().lastResortIds).toBeUndefined();
  expect(idsOf({ tv, tnuid: "own" })).toEqual({ user_id: "ann", network_id: "own" });
});

test.each(["js-4.10.1", "no-js-0.1.0", "andr-6.0.0", "ios-6.0.0", undefined])(
  "the cookie counts from %s, except on a server",
  (tv) => {
    expect(idsOf({ tv, p: "web" })).toEqual({ user_id: "ann", network_id: "jar" });
    expect(idsOf({ tv, p: "srv" })).toEqual({ user_id: "ann" });
  },
);
