import { Calendar } from "../../../core/calendar.ts";
import type { Definitions } from "../../../core/config/definitions.ts";
import type { Question } from "../../../core/config/question.ts";
import { compileExpression } from "../../../core/expression/compile.ts";
import type { ValueType } from "../../../core/expression/compiled.ts";
import { eventNames } from "../../../core/expression/event-names.ts";
import type { ColumnType, TypedColumn } from "./format.ts";

const COLUMN_TYPES: Record<ValueType, ColumnType> = {
  any: "json",
  null: "json",
  map: "json",
  boolean: "boolean",
  number: "number",
  time: "time",
  text: "text",
  list: { list: "json" },
};

export function attributeColumns({ attributes }: Definitions): TypedColumn[] {
  return attributes.map((attribute) => ({ name: attribute.name, type: columnTypeOf(attribute) }));
}

/** A column that is just an attribute has that attribute's type, which says more than an expression's does. */
export function chosenColumns({ columns, definitions }: Question): TypedColumn[] {
  return columns.map(({ name, source, type }) => {
    const attribute = definitions.attributes.find((each) => each.name === source.trim());
    return { name, type: attribute ? columnTypeOf(attribute) : COLUMN_TYPES[type] };
  });
}

function columnTypeOf({ shape, settings }: Definitions["attributes"][number]): ColumnType {
  switch (settings.aggregate) {
    case "count":
    case "distinct":
    case "sessions":
    case "funnel":
      return "integer";
    case "list":
    case "top":
      return { list: typeOfInput(settings.of) };
    case "tally":
      return { list: { fields: { key: typeOfInput(settings.by), total: "number" } } };
    default:
      return COLUMN_TYPES[shape.type];
  }
}

/** An attribute's shape does not give the type of a list's items, so their expression is compiled. Any calendar will do. */
function typeOfInput(source: string = "null"): ColumnType {
  const names = eventNames(new Calendar("UTC", "monday"), { withItem: true });
  return COLUMN_TYPES[compileExpression(source, names).type];
}
