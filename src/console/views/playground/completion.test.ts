import { CompletionContext } from "@codemirror/autocomplete";
import { EditorState } from "@codemirror/state";
import { expect, test } from "vitest";
import { VOCABULARY } from "../../../core/config/drafts.ts";
import { complete } from "./completion.ts";

const events = [
  { event: "Order Completed", properties: { total: 1 }, traits: null },
  { event: "Video #2", properties: "text", traits: { plan: "pro" } },
];

const entityNames = {
  keys: ["company.key"],
  audiences: ["company.qualified"],
  attributes: ["company.seats"],
  traits: ["company.traits.plan"],
};

function offeredAfter(text: string) {
  const doc = `attributes:\n  orders_30d: { aggregate: count }\n${text}`;
  const context = new CompletionContext(EditorState.create({ doc }), doc.length, false);
  return complete(context, { vocabulary: VOCABULARY, events, entityNames })?.options.map(
    ({ apply }) => apply,
  );
}

test.each([
  ["  a: { aggregate: su", "sum", "window: "],
  ["  a: { aggregate: sum, o", "of: ", "order: "],
  ["  a:\n    aggregate: list\n    o", "order: ", "gap: "],
  ["  a: { of: prop", "properties.total", "orders_30d"],
  ["  a: { value: ord", "orders_30d", "properties.total"],
  ["  a: { event: [page, Order C", "Order Completed", "window: "],
  ["  a:\n    event:\n      - Vid", '"Video #2"', "window: "],
  ["  a:\n    aggregate: funnel\n    steps:\n      - { w", "where: ", "within: "],
  ["  a:\n    aggregate: funnel\n    steps:\n      - event: x\n        w", "where: ", "within: "],
  ["  a:\n    aggregate: funnel\n    steps:\n      - event: x\n    w", "within: ", "of: "],
  ["audiences:\n  b: orders_30d > 1 && tr", "traits.plan", "properties.total"],
  ["audiences:\n  b: company.", "company.qualified", "company.seats"],
  ["  a: { value: company.", "company.traits.plan", "properties.total"],
  ["  a: { where: comp", "properties.total", "company.key"],
])("after %j it offers %j, and not %j", (text, wanted, unwanted) => {
  expect(offeredAfter(text)).toContain(wanted);
  expect(offeredAfter(text)).not.toContain(unwanted);
});

test.each([
  "audiences:\n  b: spend >= 30",
  "  a: { window: 5d",
  'audiences:\n  b: tier == "or',
  "  a: { value: 'tier == \"or",
])("after %j it offers nothing unless it is asked to", (text) => expect(offeredAfter(text)).toBeUndefined());
