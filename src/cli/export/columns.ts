import { field, type Json } from "../../core/json.ts";
import type { ColumnType, ExportHeader as Header } from "../../engine/engine.ts";

export interface Column {
  name: string;
  type: ColumnType;
  read(record: Json): Json;
}

export const EVENT_COLUMNS: Column[] = [
  ...fieldsOf({
    ...{ messageId: "text", profileId: "text", type: "text", event: "text" },
    ...{ timestamp: "time", receivedAt: "time", source: "text" },
    ...{ userId: "text", anonymousId: "text", name: "text", groupId: "text" },
    ...{ ids: "json", properties: "json", context: "json" },
  }),
  // A record leaves out large traits that its context repeats.
  {
    name: "traits",
    type: "json",
    read: (record) => field(record, "traits") ?? field(field(record, "context"), "traits"),
  },
];

const PROFILE_COLUMNS = fieldsOf({
  id: "text",
  identifiers: { list: { fields: { type: "text", value: "text", shared: "boolean" } } },
  traits: "json",
  audiences: { list: "text" },
  eventCount: "integer",
  firstSeen: "time",
  lastSeen: "time",
});

export function profileColumns({ attributes }: Header): Column[] {
  // SQL ignores letter case in names.
  const taken = PROFILE_COLUMNS.map(({ name }) => name.toLowerCase());
  return PROFILE_COLUMNS.concat(
    attributes.map(({ name, type }) => ({
      name: taken.includes(name.toLowerCase()) ? `attributes.${name}` : name,
      type,
      read: (record) => field(field(record, "attributes"), name),
    })),
  );
}

export function textOf(value: Json): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function fieldsOf(types: Record<string, ColumnType>): Column[] {
  return Object.entries(types).map(([name, type]) => ({ name, type, read: (record) => field(record, name) }));
}
