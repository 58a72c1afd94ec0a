import { standardSettings } from "./installation.ts";
import { CATEGORIES } from "./traffic.ts";

const ATTRIBUTES = 100;
const AUDIENCES = 50;

/** The standard set, and what a shop would keep about each category and period: 100 attributes and 50 audiences. */
export function wideSettings(): object {
  const standard = standardSettings();
  const attributes = Object.entries(standard.attributes);
  const audiences = Object.entries(standard.audiences);
  for (const name of CATEGORIES) {
    const viewed = { event: "Product Viewed", where: `properties.category == "${name}"` };
    const added = { ...viewed, event: "Product Added" };
    const bought = {
      event: "Order Completed",
      each: "properties.products",
      where: `item.category == "${name}"`,
    };
    const own = {
      views_7d: { ...viewed, aggregate: "count", window: "7d" },
      views_30d: { ...viewed, aggregate: "count", window: "30d" },
      skus_30d: { ...viewed, aggregate: "distinct", of: "properties.sku", window: "30d" },
      last_viewed: { ...viewed, aggregate: "last", of: "properties.sku" },
      dearest: { ...viewed, aggregate: "max", of: "properties.price" },
      adds_7d: { ...added, aggregate: "count", window: "7d" },
      in_cart: { ...added, aggregate: "count", since: "Order Completed" },
      items: { ...bought, aggregate: "count" },
      spend: { ...bought, aggregate: "sum", of: "item.price" },
      last_order: { ...bought, aggregate: "max", of: "time" },
    };
    const conditions = {
      browsing: `${name}_views_7d >= 3`,
      comparing: `${name}_skus_30d >= 5 && ${name}_items == 0`,
      abandoned: `${name}_in_cart > 0 && ${name}_adds_7d > 0`,
      loyal: `${name}_spend >= 20000`,
      lapsed: `reached(${name}_last_order, "45d")`,
      upmarket: `traits.member == true && ${name}_dearest >= 10000`,
    };
    for (const [key, settings] of Object.entries(own)) attributes.push([`${name}_${key}`, settings]);
    for (const [key, condition] of Object.entries(conditions)) audiences.push([`${name}_${key}`, condition]);
  }
  for (const window of ["24h", "7d", "14d", "30d"]) {
    attributes.push([`pages_${window}`, { event: "page", aggregate: "count", window }]);
    attributes.push([`sessions_${window}`, { aggregate: "sessions", window }]);
    attributes.push([`checkouts_${window}`, { event: "Checkout Started", aggregate: "count", window }]);
  }
  audiences.push(["engaged", "sessions_7d >= 3"]);
  if (attributes.length !== ATTRIBUTES || audiences.length !== AUDIENCES)
    throw new Error("The wide set has another size");
  return { attributes: Object.fromEntries(attributes), audiences: Object.fromEntries(audiences) };
}
