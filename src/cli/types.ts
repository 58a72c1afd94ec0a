import type { Config } from "../core/config/config.ts";
import type { Definitions } from "../core/config/definitions.ts";
import { shortNameOf } from "../core/entities/entity.ts";
import type { ValueType } from "../core/expression/compiled.ts";

const TYPES: Record<ValueType, string> = {
  any: "Json",
  null: "null",
  boolean: "boolean",
  number: "number",
  time: "string",
  text: "string",
  list: "Json[]",
  map: "{ [key: string]: Json }",
};

/** `tally` is never null either, but `typeOf` gives it a type of its own. */
const NEVER_NULL = ["count", "sum", "distinct", "list", "top", "sessions", "funnel"];

/** TypeScript for the configured attributes, audiences, actions and entity types. */
export function typesOf({ definitions, actions }: Config): string {
  const names = (items: { name: string }[]): string => unionOf(items.map(({ name }) => name));
  const entities = definitions.entityTypes.map(
    ({ name, definitions: own }) => `  ${name}: {
    attributes: {
${fieldsOf(own, "      ")}    };
    audience: ${unionOf(own.audiences.map((audience) => shortNameOf(audience.name)))};
  };
`,
  );
  return `// Written by "backstitch types". Use it as: new Backstitch<Schema>(options)

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export interface Attributes {
${fieldsOf(definitions, "  ")}}

export type Audience = ${names(definitions.audiences)};

export type Action = ${names(actions)};

export type Entities = {
${entities.join("")}};

export interface Schema {
  attributes: Attributes;
  audience: Audience;
  action: Action;
  entities: Entities;
}`;
}

function fieldsOf({ attributes }: Definitions, indent: string): string {
  return attributes.map((attribute) => `${indent}${attribute.name}: ${typeOf(attribute)};\n`).join("");
}

function typeOf({ shape, settings }: Definitions["attributes"][number]): string {
  const aggregate: string = settings.aggregate ?? "";
  if (aggregate === "tally") return "{ key: Json; total: number }[]";
  const type = shape.texts ? unionOf([...shape.texts]) : TYPES[shape.type];
  return NEVER_NULL.includes(aggregate) || ["any", "null"].includes(shape.type) ? type : `${type} | null`;
}

function unionOf(texts: string[]): string {
  return [...new Set(texts)].map((text) => JSON.stringify(text)).join(" | ") || "never";
}
