import { field, type Json } from "../../core/json.ts";
import type { ColumnType, ExportHeader as Header, TypedColumn } from "../../engine/engine.ts";

export interface Column extends TypedColumn {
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

const FIRING_COLUMNS = fieldsOf({
  ...{ id: "text", action: "text", profile: "text", time: "time" },
  ...{ outcome: "text", reason: "text", delivery: "text" },
  ...{ trigger: "json", terms: "json", payload: "json" },
});

export function firingColumns({ entityTypes }: Header): Column[] {
  return FIRING_COLUMNS.concat(entityTypes ? fieldsOf({ entity: "json" }) : []);
}

const PROFILE_COLUMNS = fieldsOf({
  id: "text",
  identifiers: { list: { fields: { type: "text", value: "text", shared: "boolean" } } },
  traits: "json",
  audiences: { list: "text" },
  eventCount: "integer",
  firstSeen: "time",
  lastSeen: "time",
});

const ENTITY_COLUMNS = PROFILE_COLUMNS.filter(({ name }) => name !== "identifiers");

export function entityColumns({ attributes }: Header): Column[] {
  return ENTITY_COLUMNS.concat(attributeColumns(attributes, ENTITY_COLUMNS));
}

export function profileColumns({ attributes, entityTypes }: Header): Column[] {
  const entities = entityTypes ? fieldsOf({ entities: "json" }) : [];
  // An attribute hides the built-in name, as it does in expressions.
  const isHidden = attributes.some(({ name }) => name.toLowerCase() === "consent");
  return PROFILE_COLUMNS.concat(
    attributeColumns(attributes, [...PROFILE_COLUMNS, ...entities]),
    {
      name: isHidden ? "profile.consent" : "consent",
      type: "json",
      read: (record) => field(record, "consent"),
    },
    entities,
  );
}

function attributeColumns(attributes: TypedColumn[], others: Column[]): Column[] {
  // SQL ignores letter case in names.
  const taken = others.map(({ name }) => name.toLowerCase());
  return attributes.map(({ name, type }) => ({
    name: taken.includes(name.toLowerCase()) ? `attributes.${name}` : name,
    type,
    read: (record) => field(field(record, "attributes"), name),
  }));
}

export function withId(chosen: TypedColumn[]): Column[] {
  return columnsOf([{ name: "id", type: "text" }, ...chosen]);
}

export function columnsOf(columns: TypedColumn[]): Column[] {
  return columns.map(({ name, type }) => ({ name, type, read: (record) => field(record, name) }));
}

function fieldsOf(types: Record<string, ColumnType>): Column[] {
  return columnsOf(Object.entries(types).map(([name, type]) => ({ name, type })));
}
