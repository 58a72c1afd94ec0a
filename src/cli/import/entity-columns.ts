// How a CSV names entities: `--id company=group_id` puts a column where that type's key expression finds it.

import type { Answers } from "../../api/answers.ts";
import { compileEdition, keyRuleOf } from "../../core/entities/edition.ts";
import { quote, UserError } from "../../core/errors.ts";
import type { Event } from "../../core/event.ts";
import type { Json } from "../../core/json.ts";
import type { IdOption } from "./csv-layout.ts";
import { looseName } from "./table.ts";

type Server = Answers["ImportStart"];
export type KeyedType = Server["entityTypes"][number];

const FIELD_READ = /(?<![\w.])(?:groupId\b|(?:ids|traits|properties|context)(?:\.\w+)+)/g;
const SAMPLE_KEY = "k-4711";

/** The entity type that `--id` names, by its own name or as `groupId`. An identifier type of that name comes first. */
export function entityTypeOf(name: string, { identifierTypes, entityTypes }: Server): KeyedType | undefined {
  if (identifierTypes.some((type) => type.name === name)) return undefined;
  return (
    entityTypes.find((type) => type.name === name) ??
    entityTypes.find(({ key }) => looseName(name) === "groupid" && /\bgroupId\b/.test(key))
  );
}

/** The event that each row of a list becomes. Throws `UserError`. */
export function eventOfTraits(ids: IdOption[], server: Server): string {
  const types = ids.map(({ type }) => entityTypeOf(type, server));
  const [type] = types;
  if (!type || types.includes(undefined)) return "identify";
  if (types.length > 1)
    throw new UserError("With --traits, each row describes one entity. Give --id once, for that entity.");
  const event = type.traitsFrom.includes("group") ? "group" : type.traitsFrom[0];
  if (event !== undefined) return event;
  throw new UserError(
    `No event sets the traits of the type ${type.name}. Add "traits_from: group" to it in the server's configuration.`,
  );
}

/** The field from which the type reads its key. `event` is undefined if a column names the events. Throws `UserError`. */
export function keyPathOf(
  { name, key }: KeyedType,
  event: Pick<Event, "type" | "event" | "source"> | undefined,
): string[] {
  const paths = [...new Set(key.match(FIELD_READ))].map((read) => read.split("."));
  // The only field must be the right one, even if only some of the file's events read it.
  if (!event && paths.length === 1) return paths[0] as string[];
  const edition = compileEdition(keyRuleOf(name, key, "UTC"));
  const found = paths.find((path) => {
    const fields = path.reduceRight<Json>((inner, part) => ({ [part]: inner }), SAMPLE_KEY) as object;
    const sample: Event = {
      ...{ id: "", time: 0, receivedAt: 0, ids: {}, properties: {}, traits: {}, context: {} },
      ...(event ?? { type: "track", event: "", source: "" }),
      ...fields,
    };
    return edition.keysOf(sample)[0]?.includes(SAMPLE_KEY);
  });
  if (found) return found;
  throw new UserError(
    `The key of the type ${name} is ${quote(key)}, and no one column gives that${event ? ` in an event named ${quote(event.event)}` : ""}. Import JSON Lines with the fields that it reads.`,
  );
}
