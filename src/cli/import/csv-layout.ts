import { quote, suggest, UserError } from "../../core/errors.ts";
import { compareText } from "../../core/json.ts";
import type { ImportStart } from "../../server/import-routes.ts";
import { type Header, indexOfName, looseName } from "./table.ts";

const PLAIN_PATH = /^(?:ids|traits|properties|context)(?:\.\w+)+$/;

export interface IdOption {
  type: string;
  column: string;
}

/** What each column of a CSV becomes. */
export interface Layout {
  time: number;
  /** `path` is where in an event the configuration reads that type. */
  ids: { index: number; type: string; name: string; path: string[] }[];
  /** Sorted by `key`, so that the order and spelling of columns change no row's content. */
  properties: { index: number; name: string; key: string }[];
}

export function layoutOf({ names }: Header, time: string, ids: IdOption[], server: ImportStart): Layout {
  const layout: Layout = { time: indexOfName(names, time), ids: [], properties: [] };
  for (const { type, column } of ids.toSorted((a, b) => compareText(a.type, b.type))) {
    layout.ids.push({ index: indexOfName(names, column), type, name: column, path: pathOf(type, server) });
  }
  const taken = new Set<string>();
  for (const [index, written] of names.entries()) {
    if (index === layout.time || layout.ids.some((id) => id.index === index)) continue;
    const configured = server.propertyNames[indexOfName(server.propertyNames, written)];
    const first = (configured && !names.includes(configured) ? configured : written) || `column_${index + 1}`;
    let name = first;
    for (let copy = 2; taken.has(name); copy++) name = `${first}_${copy}`;
    taken.add(name);
    layout.properties.push({ index, name, key: looseName(name) });
  }
  layout.properties.sort((a, b) => compareText(a.key, b.key));
  return layout;
}

function pathOf(type: string, { identifierTypes }: ImportStart): string[] {
  const from = identifierTypes.find(({ name }) => name === type)?.from.trim();
  if (from && PLAIN_PATH.test(from)) return from.split(".");
  if (identifierTypes.some((each) => each.from.match(/\bids\.\w+/g)?.some((read) => read === `ids.${type}`)))
    return ["ids", type];
  const names = identifierTypes.map(({ name }) => name);
  throw new UserError(
    from === undefined
      ? `The server has no identifier type ${quote(type)}. ${suggest(type, names)}`
      : `The type ${type} is computed, from ${from}. Give --id the type that it is computed from, and --source if it needs one.`,
  );
}
