import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import { textOf } from "../../core/csv.ts";
import { field, type Json } from "../../core/json.ts";
import type { ColumnType } from "../../engine/engine.ts";
import type { Column } from "./columns.ts";
import type { Lines } from "./download.ts";
import type { Content } from "./output.ts";

type SchemaElement = ConstructorParameters<typeof ParquetWriter>[0]["schema"][number];

/** How much JSON goes into one row group. Only one row group is held in memory at a time. */
const GROUP_CHARACTERS = 8 * 2 ** 20;

const LEAVES: Record<Extract<ColumnType, string>, Omit<SchemaElement, "name">> = {
  text: { type: "BYTE_ARRAY", converted_type: "UTF8" },
  integer: { type: "INT64" },
  number: { type: "DOUBLE" },
  boolean: { type: "BOOLEAN" },
  time: {
    type: "INT64",
    converted_type: "TIMESTAMP_MILLIS",
    logical_type: { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MILLIS" },
  },
  json: { type: "BYTE_ARRAY", converted_type: "JSON" },
};

export async function* parquetOf(columns: Column[], lines: Lines): Content {
  const bytes = new ByteWriter();
  const schema: SchemaElement[] = [
    { name: "root", num_children: columns.length },
    ...columns.flatMap(({ name, type }) => schemaOf(name, type)),
  ];
  // Told that a column is JSON, the library would encode it again, and lose a key named __proto__.
  const asText = schema.map((each) => (each.converted_type === "JSON" ? { ...each, ...LEAVES.text } : each));
  const file = new ParquetWriter({ writer: bytes, schema: asText });
  const drain = (): Uint8Array => {
    const written = bytes.getBytes().slice();
    bytes.index = 0;
    return written;
  };

  for await (const group of rowGroupsOf(lines)) {
    const columnData = columns.map(({ name, type, read }) => ({
      name,
      data: group.map((record) => cellOf(read(record), type)),
      statistics: typeof type === "string" && type !== "json",
      offsetIndex: false,
    }));
    await file.write({ columnData, rowGroupSize: group.length });
    yield drain();
  }
  file.schema = schema;
  await file.finish();
  yield drain();
}

async function* rowGroupsOf(lines: Lines): AsyncGenerator<Json[]> {
  const records: Json[] = [];
  let characters = 0;
  for await (const some of lines) {
    for (const line of some) {
      records.push(JSON.parse(line));
      characters += line.length;
    }
    if (characters < GROUP_CHARACTERS) continue;
    characters = 0;
    yield records.splice(0);
  }
  if (records.length > 0) yield records;
}

function schemaOf(name: string, type: ColumnType): SchemaElement[] {
  const optional = { name, repetition_type: "OPTIONAL" } as const;
  if (typeof type === "string") return [{ ...optional, ...LEAVES[type] }];
  if ("list" in type) {
    return [
      { ...optional, converted_type: "LIST", num_children: 1 },
      { name: "list", repetition_type: "REPEATED", num_children: 1 },
      ...schemaOf("element", type.list),
    ];
  }
  const fields = Object.entries(type.fields);
  return [
    { ...optional, num_children: fields.length },
    ...fields.flatMap(([key, own]) => schemaOf(key, own)),
  ];
}

function cellOf(value: Json, type: ColumnType): unknown {
  if (value === null) return null;
  if (type === "text") return textOf(value);
  if (type === "json") return withoutLoneSurrogates(JSON.stringify(value));
  if (type === "integer") return BigInt(value as number);
  if (type === "time") return BigInt(Date.parse(value as string));
  if (typeof type === "string") return value;
  if ("list" in type) return (value as Json[]).map((item) => cellOf(item, type.list));
  return Object.fromEntries(
    Object.entries(type.fields).map(([key, own]) => [key, cellOf(field(value, key), own)]),
  );
}

/** A lone surrogate would fail every query that parses the column. `JSON.stringify` escapes only lone surrogates. */
function withoutLoneSurrogates(json: string): string {
  if (!json.includes("\\ud")) return json;
  return json.replace(/\\(?:\\|ud[89a-f]..)/g, (escaped) => (escaped === "\\\\" ? escaped : "\ufffd"));
}
