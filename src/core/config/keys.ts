import { z } from "zod";
import { choice, listOf, mapOf, options, text } from "./fields.ts";
import { ConfigProblem, type Path } from "./problem.ts";

export const RIGHTS = ["read", "query", "export", "decide", "correct", "erase", "send", "admin"] as const;
export type Right = (typeof RIGHTS)[number];

/** Who is calling the API, and what they may do. */
export interface Caller {
  name: string;
  rights: Right[];
}

export const HOLDER_OF_SECRET_KEY: Caller = { name: "secret key", rights: [...RIGHTS] };

const key = text.regex(/^[ -~]{16,}$/, "a key is at least 16 characters of ASCII.");
const can = z.preprocess(
  (value) => (value === undefined ? value : [value].flat()),
  listOf(choice("right", RIGHTS)),
);

export const keySettings = {
  keys: mapOf(options({ key, can })).default({}),
  read_keys: mapOf(key).default({}),
};

type KeySettings = { [Name in keyof typeof keySettings]: z.output<(typeof keySettings)[Name]> };

/** The callers by their keys. Names and keys are unique, so that the audit list can tell who acted. */
export function compileKeys({ keys, read_keys: readKeys }: KeySettings): Map<string, Caller> {
  const callers = new Map<string, Caller>();
  for (const [name, key] of Object.entries(readKeys)) callers.set(key, { name, rights: ["read"] });
  for (const [name, { key, can }] of Object.entries(keys)) {
    const path: Path = ["keys", name];
    const twin = callers.get(key);
    if (twin) throw new ConfigProblem(path, `it has the same key as ${twin.name}.`);
    if (name === HOLDER_OF_SECRET_KEY.name || Object.hasOwn(readKeys, name))
      throw new ConfigProblem(path, "another key has this name.");
    callers.set(key, { name, rights: RIGHTS.filter((right) => can.includes(right)) });
  }
  return callers;
}
