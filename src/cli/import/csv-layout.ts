import type { Answers } from "../../api/answers.ts";
import { quote, suggest, UserError } from "../../core/errors.ts";
import type { Event } from "../../core/event.ts";
import { compareText } from "../../core/json.ts";
import { entityTypeOf, keyPathOf } from "./entity-columns.ts";
import { type Header, indexOfName, looseName } from "./table.ts";
import { TimeColumns } from "./time-columns.ts";
import type { Zone } from "./zone.ts";

const PLAIN_PATH = /^(?:ids|traits|properties|context)(?:\.\w+)+$/;

export interface IdOption {
  type: string;
  column: string;
}

/** The options that say how to read columns. */
export interface ColumnOptions {
  id?: IdOption[];
  time?: string[];
  timezone?: Zone;
  eventColumn?: string;
  messageId?: string;
}

/** What each column of a CSV becomes. */
export interface Layout {
  time: TimeColumns;
  /** The index of the column that holds the event's name, if there is one. */
  event: number | undefined;
  messageId: number | undefined;
  /** The columns of identifiers and of entity keys. `path` is the field of an event from which the configuration reads that type. */
  ids: { index: number; type: string; name: string; path: string[]; isEntity: boolean }[];
  /**
   * All the columns but the ids and the time. They are sorted by `key`, so that a row's id does not depend on the
   * order of the columns or the spelling of their names.
   */
  others: { index: number; name: string; key: string }[];
}

/** The names that a header must have. The time comes last. */
export function columnsNamedBy({ id = [], eventColumn, messageId, time = [] }: ColumnOptions): string[] {
  const columns = [...id.map(({ column }) => column), eventColumn, messageId, ...time];
  return [...new Set(columns.filter((column) => column !== undefined))];
}

export function hasTraits(type: Event["type"]): boolean {
  return type === "identify" || type === "group";
}

/** `event` is what every row becomes, unless a column names the events. */
export function layoutOf(
  { names }: Header,
  { id = [], time = [], timezone, eventColumn, messageId }: ColumnOptions,
  event: Pick<Event, "type" | "event" | "source"> | undefined,
  server: Answers["ImportStart"],
): Layout {
  const section = event && hasTraits(event.type) ? "traits" : "properties";
  const layout: Layout = {
    time: new TimeColumns(names, time, timezone !== undefined),
    event: eventColumn === undefined ? undefined : indexOfName(names, eventColumn),
    messageId: messageId === undefined ? undefined : indexOfName(names, messageId),
    ids: id
      .map(({ type, column }) => {
        const entityType = entityTypeOf(type, server);
        return {
          index: indexOfName(names, column),
          type: entityType?.name ?? type,
          name: column,
          path: entityType ? keyPathOf(entityType, event) : pathOf(type, server),
          isEntity: entityType !== undefined,
        };
      })
      .sort((a, b) => compareText(a.type, b.type)),
    others: [],
  };
  const spellings = section === "traits" ? server.traitNames : server.propertyNames;
  // No other column may get the name of a field that holds identifiers, or its values would be read as identifiers
  // too.
  const taken = new Set(layout.ids.flatMap(({ path }) => (path[0] === section ? path.slice(1, 2) : [])));
  for (const [index, written] of names.entries()) {
    if (layout.time.indexes.includes(index) || layout.ids.some((each) => each.index === index)) continue;
    const configured = spellings[indexOfName(spellings, written)];
    const first = (configured && !names.includes(configured) ? configured : written) || `column_${index + 1}`;
    let name = first;
    for (let copy = 2; taken.has(name); copy++) name = `${first}_${copy}`;
    taken.add(name);
    layout.others.push({ index, name, key: looseName(name) });
  }
  layout.others.sort((a, b) => compareText(a.key, b.key));
  return layout;
}

function pathOf(type: string, { identifierTypes, entityTypes }: Answers["ImportStart"]): string[] {
  const from = identifierTypes.find(({ name }) => name === type)?.from.trim();
  if (from && PLAIN_PATH.test(from)) return from.split(".");
  if (identifierTypes.some((each) => each.from.match(/\bids\.\w+/g)?.some((read) => read === `ids.${type}`)))
    return ["ids", type];
  const names = [...identifierTypes, ...entityTypes].map(({ name }) => name);
  throw new UserError(
    from === undefined
      ? `The server has no identifier type${entityTypes.length > 0 ? " or entity type" : ""} ${quote(type)}. ${suggest(type, names)}`
      : `The type ${type} is computed, from ${from}. Give --id the type that it is computed from, and --source if it needs one.`,
  );
}
