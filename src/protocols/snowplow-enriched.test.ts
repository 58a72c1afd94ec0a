import { expect, test } from "vitest";
import { snowplowBatch } from "./snowplow.ts";
import { ENRICHED_COLUMNS, schemaNameIn, withVendorMarked } from "./snowplow-columns.ts";
import { enrichedRecord, warehouseRecord } from "./snowplow-enriched.ts";

const NOW = Date.parse("2026-03-01T12:00:00Z");
const COLLECTED = Date.parse("2026-01-04T10:12:01Z");

const read = (text: string) =>
  enrichedRecord(text, { now: NOW, position: 0, contentId: () => "content" }).read();
const tsv = (row: object) => ENRICHED_COLUMNS.map((column) => row[column] ?? "").join("\t");
const iglu = (name: string, data: unknown) => ({ schema: `iglu:com.acme/${name}/jsonschema/1-0-0`, data });

function tracked(payload: object) {
  const delivery = {
    receivedAt: COLLECTED,
    userAgent: "Firefox",
    anonymous: false,
    returnedCookie: "cookie",
  };
  return snowplowBatch({ data: [{ ...PAYLOAD, ...payload }] }, delivery)[0].read().event;
}

// The device's clock is an hour slow.
const ROW = {
  ...{ app_id: "shop", platform: "web", event_id: "e1", v_tracker: "js-4", useragent: "Firefox" },
  ...{ user_id: "42", domain_userid: "d", network_userid: "cookie", domain_sessionid: "s", br_lang: "fr" },
  ...{ page_url: "https://example.com/a?utm_source=mail", page_title: "A", os_timezone: "Europe/Paris" },
  ...{ dvce_created_tstamp: "2026-01-04 09:12:00.000", dvce_sent_tstamp: "2026-01-04 09:12:01" },
  collector_tstamp: "2026-01-04 10:12:01.000",
};
const PAYLOAD = {
  ...{ aid: "shop", p: "web", eid: "e1", tv: "js-4", uid: "42", duid: "d", sid: "s", lang: "fr" },
  ...{ url: ROW.page_url, page: "A", tz: "Europe/Paris" },
  ...{ dtm: String(Date.parse("2026-01-04T09:12:00Z")), stm: String(Date.parse("2026-01-04T09:12:01Z")) },
};

test.each([
  [{ event: "page_view" }, { e: "pv" }],
  [
    { event: "page_ping", pp_yoffset_max: 0, pp_xoffset_min: 3 },
    { e: "pp", pp_may: "0", pp_mix: "3" },
  ],
  [
    { event: "struct", se_action: "play", se_value: 1.5 },
    { e: "se", se_ac: "play", se_va: "1.5" },
  ],
  [
    { event: "transaction", tr_orderid: "7", tr_total: 20 },
    { e: "tr", tr_id: "7", tr_tt: "20" },
  ],
  [
    { event: "transaction_item", ti_name: "Hat", ti_quantity: 2 },
    { e: "ti", ti_nm: "Hat", ti_qu: "2" },
  ],
  [
    { event: "page_view", platform: "srv" },
    { e: "pv", p: "srv" },
  ],
])("%j is the tracker's event, as TSV and as JSON", (columns, payload) => {
  const row = { ...ROW, ...columns };
  expect(read(`${tsv(row)}\n`)).toMatchObject({ sentId: "e1" });
  expect(read(tsv(row)).event).toEqual(tracked(payload));
  expect(read(JSON.stringify(row)).event).toEqual(tracked(payload));
});

test("a self-describing event and its entities are the tracker's, wrapped or by schema", () => {
  const event = JSON.stringify(iglu("unstruct_event", iglu("add_to_cart", { sku: "hat" })));
  const entities = [iglu("product", { price: 2 }), iglu("client_session", { userId: "install" })];
  const wrap = (list: object[]) => JSON.stringify(iglu("contexts", list));
  const expected = tracked({ e: "ue", ue_pr: event, co: wrap(entities) });
  expect(expected.ids.anonymous_id).toEqual(["d", "install"]);

  const row = { ...ROW, event: "unstruct" };
  const [contexts, derived_contexts] = entities.map((entity) => wrap([entity]));
  expect(read(tsv({ ...row, unstruct_event: event, contexts, derived_contexts })).event).toEqual(expected);
  const bySchema = {
    unstruct_event_com_acme_add_to_cart_1: { sku: "hat" },
    contexts_com_acme_product_1: [{ price: 2, _schema_version: "1-0-0" }],
    contexts_com_snowplowanalytics_snowplow_client_session_1: [{ userId: "install" }],
  };
  expect(read(JSON.stringify({ ...row, ...bySchema })).event).toEqual(expected);
});

test.each([
  [{}, "2026-01-04T10:12:00Z"],
  [{ true_tstamp: "2026-01-02 00:00:00" }, "2026-01-02T00:00:00Z"],
  [{ collector_tstamp: "" }, "2026-01-04T09:12:00Z"],
  [{ dvce_created_tstamp: "" }, "2026-01-04T10:12:01Z"],
])("with %j the time is %s", (columns, time) => {
  expect(read(tsv({ ...ROW, event: "page_view", ...columns })).event.time).toBe(Date.parse(time));
});

test("a network id of zeros marks an event that is anonymous on purpose", () => {
  const draft = read(tsv({ event: "page_view", network_userid: "00000000-0000-0000-0000-000000000000" }));
  expect([draft.anonymous, draft.event.ids, draft.contentId()]).toEqual([true, {}, "content"]);
});

test.each([
  ["contexts_com_acme_product_1", "product"],
  ["contexts_org_w3_performance_timing_1_0_0", "performance_timing"],
  ["contexts_com_snowplowanalytics_snowplow_mobile_context_1", "mobile_context"],
  ["contexts_com_snowplowanalytics_snowplow_ecommerce_checkout_step_1", "checkout_step"],
  ["contexts_com_snowplowanalytics_snowplow_media_player_2", "media_player"],
  ["contexts_uk_co_acme_product_1", "product"],
  ["contexts_au_com_acme_gift_card_1_0_2", "gift_card"],
  ["contexts_de_acme_gift_card_1", "gift_card"],
  ["contexts_com_google_tag_manager_server_side_user_data_1", "user_data"],
  ["contexts", undefined],
])("%s holds %s", (column, name) => {
  expect(schemaNameIn(column)).toBe(name);
});

test.each([
  ["a\tb", "131 columns of TSV. This record has 2."],
  [`${tsv(ROW)}\t`, "This record has more."],
  ["{ nope", "The record is not JSON"],
  [tsv({ ...ROW, event: "constructor" }), 'The column event is "constructor"'],
  [tsv({ ...ROW, event: "unstruct" }), "needs the column unstruct_event"],
  [tsv({ ...ROW, event: "page_view", contexts: "{" }), "The column contexts is not JSON"],
  [tsv({ ...ROW, event: "page_view", contexts: "{}" }), 'needs a "data" that is a list'],
  [tsv({ ...ROW, event: "page_view", collector_tstamp: "noon" }), "collector_tstamp is not a time"],
  [tsv({ ...ROW, event: "page_view", page_title: "x".repeat(600_000) }), "over 512 KB"],
  [`{"event":"page_view","contexts_com_acme_a_1":${"[".repeat(99)}${"]".repeat(99)}}`, "nests deeper"],
])("bad record %# is refused", (text, reason) => {
  expect(() => read(text)).toThrow(reason);
});

test("a vendor that the table names elsewhere shows where a column's vendor ends", () => {
  const vendors = ["com.acme", "com.acme.web-shop", "com.snowplowanalytics.snowplow"];
  const columns = [
    "com_acme_web_shop_product",
    "com_acme_web_shop",
    "com_snowplowanalytics_snowplow_ecommerce_cart",
  ];
  expect(columns.map((column) => schemaNameIn(withVendorMarked(`contexts_${column}_1`, vendors)))).toEqual([
    ...["product", "web_shop", "cart"],
  ]);
});

const fromWarehouse = (columns: object) =>
  warehouseRecord(JSON.stringify({ event: "unstruct", ...columns }), {
    now: NOW,
    position: 0,
    contentId: () => "content",
  }).read().event;

test("keys that a warehouse put in snake case are also as the tracker sent them", () => {
  const event = fromWarehouse({
    unstruct_event_com_acme_add_to_cart_1:
      '{"unit_price":12,"gift_note":null,"item":{"size_eu":4},"sold_by":{"shop_id":1}}',
    contexts_com_snowplowanalytics_snowplow_client_session_1: [
      { user_id: "install", _schema_version: "1-0-2" },
    ],
    contexts_com_snowplowanalytics_snowplow_mobile_context_1: [{ apple_idfv: "phone", apple_idfa: "ad" }],
    contexts_com_snowplowanalytics_snowplow_ecommerce_cart_1: [{ total_value: 3 }],
    contexts_com_acme_shop_1: [{ shop_id: 1, openLate: true }],
  });
  expect(event.ids).toEqual({ anonymous_id: "install", device_id: "phone", advertising_id: "ad" });
  expect(event.properties).toEqual({
    ...{ unit_price: 12, unitPrice: 12, gift_note: null, item: { size_eu: 4, sizeEu: 4 } },
    ...{ sold_by: { shop_id: 1 }, soldBy: { shopId: 1 } },
  });
  expect(event.context.entities.cart).toEqual([{ total_value: 3 }]);
  expect(event.context.entities.shop).toEqual([{ shop_id: 1, openLate: true }]);

  const deep = `${'{"a_b":'.repeat(20_000)}1${"}".repeat(20_000)}`;
  expect(() => fromWarehouse({ unstruct_event_com_acme_a_1: deep })).toThrow("nests deeper");
});

test("an event's data is in its own column, though the others are not blank", () => {
  const others = { unstruct_event_com_acme_a_1: "{}", unstruct_event_com_acme_b_1: { x: null, y: [] } };
  for (const named of [{ event_name: "sale" }, {}]) {
    expect(fromWarehouse({ ...others, ...named, unstruct_event_com_acme_sale_1: { x: 1 } })).toMatchObject({
      event: "sale",
      properties: { x: 1 },
    });
  }
  expect(fromWarehouse({ ...others, event_name: "sale" }).properties).toEqual({});
});
