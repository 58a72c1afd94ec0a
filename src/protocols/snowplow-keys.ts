import { isObject, type Json } from "../core/json.ts";
import { checkEventSize } from "./sent-json.ts";

// Most of Snowplow's warehouse loaders turn the key `unitPrice` into `unit_price`, and leave `unit_price` as it
// is. A table does not show which of the two the tracker sent, so its data is given both.

/** Every key of these schemas is in snake case as trackers send it. */
const SNAKE_CASE_COLUMN = /^(?:contexts|unstruct_event)_com_snowplowanalytics_snowplow_ecommerce_/;
const WORD_START = /(?<=[a-z\d])_([a-z\d])/g;

/** The data in a warehouse's column, with each key also as a tracker may have spelled it. Throws `BadEvent`. */
export function withTrackerKeys(column: string, data: Json): Json {
  if (SNAKE_CASE_COLUMN.test(column)) return data;
  // This bounds the depth of the recursion below.
  checkEventSize(data);
  return withBothSpellings(data);
}

function withBothSpellings(data: Json): Json {
  if (Array.isArray(data)) return data.map(withBothSpellings);
  // A capital letter shows that the loader kept the keys as they were sent.
  if (!isObject(data) || Object.keys(data).some((key) => /[A-Z]/.test(key))) return data;
  return Object.fromEntries(
    Object.entries(data).flatMap(([key, value]): [string, Json][] => {
      const camel = camelCase(key);
      if (camel === key || value === null) return [[key, withBothSpellings(value)]];
      // Each copy has one spelling inside, or the size would double at each level.
      return [
        [key, value],
        [camel, inCamelCase(value)],
      ];
    }),
  );
}

function inCamelCase(data: Json): Json {
  if (Array.isArray(data)) return data.map(inCamelCase);
  if (!isObject(data)) return data;
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [camelCase(key), inCamelCase(value)]));
}

function camelCase(key: string): string {
  return key.startsWith("_") ? key : key.replace(WORD_START, (_, first: string) => first.toUpperCase());
}
