import { BadEvent, quote } from "../core/errors.ts";
import type { Arrival, Draft } from "../core/event.ts";
import { field, isObject, type Json, type JsonObject } from "../core/json.ts";
import { collectedAt, fromOrigin, parseRecordJson, type RecordOrigin } from "./record.ts";
import { readPayload } from "./snowplow.ts";
import {
  ENRICHED_COLUMNS,
  EVENT_CODES,
  PARAMETERS_BY_COLUMN,
  schemaNameIn,
  snakeCase,
} from "./snowplow-columns.ts";
import { withTrackerKeys } from "./snowplow-keys.ts";

/** The network id of an event that was sent with `SP-Anonymous`. */
const WITHHELD_ID = "00000000-0000-0000-0000-000000000000";

/** An enriched event: a line of TSV, or the JSON that the analytics SDKs make of one. */
export function enrichedRecord(text: string, origin: RecordOrigin): Arrival {
  return { raw: text, position: origin.position, read: () => readEnrichedRow(rowOf(text), origin) };
}

/** An enriched event from a file, which may have been through a warehouse. */
export function warehouseRecord(text: string, origin: RecordOrigin): Arrival {
  const read = (): Draft => {
    const row = rowOf(text);
    for (const column of [...columnsBeginning("contexts_", row), ...columnsBeginning("unstruct_event_", row)])
      if (schemaNameIn(column)) row[column] = withTrackerKeys(column, jsonIn(row, column));
    return readEnrichedRow(row, origin);
  };
  return { raw: text, position: origin.position, read };
}

/** An enriched event by lower-case column name. A column of JSON may be text. Throws `BadEvent`. */
export function readEnrichedRow(row: JsonObject, origin: RecordOrigin): Draft {
  const payload = trackerPayloadOf(row);
  const receivedAt = collectedAt(row.collector_tstamp, "collector_tstamp");
  if (receivedAt === undefined) payload.stm = null;
  const cookie = typeof row.network_userid === "string" ? row.network_userid : undefined;
  const anonymous = cookie === WITHHELD_ID;
  const delivery = {
    receivedAt: receivedAt ?? origin.now,
    userAgent: undefined,
    anonymous,
    returnedCookie: cookie,
  };
  return fromOrigin(readPayload(payload, delivery), origin);
}

function rowOf(text: string): JsonObject {
  // The split stops one column past the limit, so that a record of nothing but tabs is refused quickly.
  const values = text.replace(/\r?\n$/, "").split("\t", ENRICHED_COLUMNS.length + 1);
  if (values.length === ENRICHED_COLUMNS.length) {
    const row: JsonObject = {};
    for (const [index, value] of values.entries()) if (value) row[ENRICHED_COLUMNS[index] as string] = value;
    return row;
  }
  if (text.trimStart().startsWith("{")) return withLowerCaseKeys(parseRecordJson(text) as JsonObject);
  const found = values.length > ENRICHED_COLUMNS.length ? "more" : values.length;
  throw new BadEvent(
    `An enriched event is a JSON object or ${ENRICHED_COLUMNS.length} columns of TSV. This record has ${found}.`,
  );
}

/** Snowflake writes its columns' names in capitals. */
function withLowerCaseKeys(row: JsonObject): JsonObject {
  if ("event" in row) return row;
  return Object.fromEntries(Object.entries(row).map(([column, value]) => [column.toLowerCase(), value]));
}

/** Rebuilds, from an enriched event, the payload that the tracker sent. */
export function trackerPayloadOf(row: JsonObject): JsonObject {
  const e = typeof row.event === "string" ? EVENT_CODES.get(row.event) : undefined;
  if (e === undefined) {
    const choices = [...EVENT_CODES.keys()].join(", ");
    throw new BadEvent(`The column event is ${quote(row.event ?? "")}. Use one of: ${choices}.`);
  }
  const payload: JsonObject = { e, co: { data: entitiesIn(row) } };
  if (e === "ue") payload.ue_pr = selfDescribingEventIn(row);
  for (const [column, parameter] of PARAMETERS_BY_COLUMN) {
    const value = row[column];
    if (value !== undefined && value !== "") payload[parameter] = value;
  }
  return payload;
}

function entitiesIn(row: JsonObject): Json[] {
  const wrapped = ["contexts", "derived_contexts"].flatMap((column) => {
    const entities = row[column] ? field(jsonIn(row, column), "data") : [];
    if (!Array.isArray(entities)) throw new BadEvent(`The column ${column} needs a "data" that is a list.`);
    return entities;
  });
  const bySchema = columnsBeginning("contexts_", row).flatMap((column) => {
    const name = schemaNameIn(column);
    return name ? [jsonIn(row, column)].flat().map((data) => selfDescribing(name, data)) : [];
  });
  return [...wrapped, ...bySchema];
}

function selfDescribingEventIn(row: JsonObject): Json {
  if (row.unstruct_event) return jsonIn(row, "unstruct_event");
  const column = dataColumnIn(row);
  const name = row.event_name || (column && schemaNameIn(column));
  if (typeof name !== "string") {
    throw new BadEvent("A self-describing event needs the column unstruct_event, or event_name.");
  }
  // A table may have no column for an event's data, or wrap it in a list.
  const [data = {}] = column ? [jsonIn(row, column)].flat() : [];
  return { data: selfDescribing(name, data) };
}

/** Some exports fill the columns of other events with `{}`, or with an object of nulls. */
function dataColumnIn(row: JsonObject): string | undefined {
  const filled = columnsBeginning("unstruct_event_", row).filter((column) =>
    [jsonIn(row, column)].flat().some((data) => isObject(data) && Object.values(data).some(isFilled)),
  );
  const ending = typeof row.event_name === "string" ? `_${snakeCase(row.event_name)}_` : "";
  return (
    filled.find((column) => column.includes(ending)) ??
    filled[0] ??
    columnsBeginning("unstruct_event_", row).find((column) => column.includes(ending))
  );
}

function isFilled(value: Json): boolean {
  return value !== null && !(Array.isArray(value) && value.length === 0);
}

function columnsBeginning(prefix: string, row: JsonObject): string[] {
  return Object.keys(row).filter((column) => column.startsWith(prefix) && row[column]);
}

function jsonIn(row: JsonObject, column: string): Json {
  const value = field(row, column);
  return typeof value === "string" ? parseRecordJson(value, `The column ${column}`) : value;
}

/** Only a schema's name is read. Loaders add `_schema_version` to the data, where no tracker sent it. */
function selfDescribing(name: string, loaded: Json): Json {
  const schema = `iglu:vendor/${name}/jsonschema/1-0-0`;
  if (!isObject(loaded)) return { schema, data: loaded };
  const { _schema_version, ...data } = loaded;
  return { schema, data };
}
