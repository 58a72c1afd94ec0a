import type { Calendar } from "../calendar.ts";
import { quote, suggest } from "../errors.ts";
import { compileExpression } from "../expression/compile.ts";
import { eventNames } from "../expression/event-names.ts";
import { KINDS } from "../identity/identifier.ts";
import { DEFAULT_TYPES, type IdentifierType, IdentityRules } from "../identity/rules.ts";
import { at, ConfigProblem } from "./problem.ts";
import type { Settings } from "./schema.ts";

const CUSTOM_TYPE = { kind: "device", limit: 50 } as const;

export function compileIdentity(settings: Settings["identity"], calendar: Calendar): IdentityRules {
  const listed: NonNullable<typeof settings.types> = settings.types ?? DEFAULT_TYPES;
  const types: IdentifierType[] = [];
  for (const [place, { name, kind, limit, from }] of listed.entries()) {
    const path = ["identity", "types", place];
    const builtIn = DEFAULT_TYPES.find((type) => type.name === name);
    if (!builtIn && from === undefined) {
      const builtInNames = DEFAULT_TYPES.map((type) => type.name);
      const message = `no SDK sends a ${quote(name)}, so it needs a "from" expression, such as traits.${name}.`;
      throw new ConfigProblem(path, `${message} Or is it a built-in type? ${suggest(name, builtInNames)}`);
    }
    const source = from?.trim() ?? `ids.${name}`;
    const { run } = at([...path, "from"], () => compileExpression(source, eventNames(calendar)));
    const defaults = builtIn ?? CUSTOM_TYPE;
    const type: IdentifierType = {
      name,
      kind: kind ?? defaults.kind,
      limit: limit ?? defaults.limit,
      from: source,
      read: (event) => run({ event }),
    };
    const cause = whyMisplaced(type, types);
    if (cause) throw new ConfigProblem(path, cause);
    types.push(type);
  }
  return new IdentityRules(types, settings.ignore);
}

function whyMisplaced({ name, kind }: IdentifierType, earlier: IdentifierType[]): string | undefined {
  if (earlier.some((type) => type.name === name)) return `the type ${quote(name)} is listed twice.`;
  const weaker = earlier.find((type) => KINDS.indexOf(type.kind) > KINDS.indexOf(kind));
  if (!weaker) return undefined;
  return `${name} (${kind}) must come before ${weaker.name} (${weaker.kind}). List accounts, then contacts, then devices.`;
}
