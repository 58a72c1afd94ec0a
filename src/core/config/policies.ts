import type { Cap, Policy } from "../action.ts";
import type { Calendar } from "../calendar.ts";
import { quote, suggest, UserError } from "../errors.ts";
import { shortHash } from "../measure.ts";
import { parseWindow } from "../window.ts";
import type { PolicySettings } from "./action-settings.ts";
import type { Definitions } from "./definitions.ts";
import { at, ConfigProblem, type Path } from "./problem.ts";

export function compilePolicy(
  name: string,
  settings: PolicySettings,
  definitions: Definitions,
  calendar: Calendar,
): Policy {
  const path = ["policies", name];
  const { when: source, cap } = settings;
  if (source === undefined && !cap)
    throw new ConfigProblem(path, 'a policy needs a "when", a "cap" or both.');
  const when = source === undefined ? undefined : at([...path, "when"], () => definitions.condition(source));
  // A policy guards what people have refused, so it must not quietly come to mean something else.
  const [hidden] = when?.hidden ?? [];
  if (hidden)
    throw new ConfigProblem(
      [...path, "when"],
      `the attribute ${quote(hidden)} hides another meaning of that name, so the policy is ambiguous. Rename the attribute.`,
    );
  return {
    name,
    key: shortHash(["policy", name]),
    settings,
    when,
    cap: compileCap([...path, "cap"], cap, calendar, definitions),
  };
}

export function policyNamed(path: Path, name: string | undefined, policies: Policy[]): Policy | undefined {
  const policy = policies.find((each) => each.name === name);
  if (policy || name === undefined) return policy;
  const names = policies.map((each) => each.name);
  throw new ConfigProblem(path, `unknown policy ${quote(name)}. ${suggest(name, names)}`);
}

export function compileCap(
  path: Path,
  settings: PolicySettings["cap"],
  calendar: Calendar,
  { entityTypes }: Definitions,
): Cap | undefined {
  if (!settings) return undefined;
  const { count, window } = settings;
  const per = entityTypes.find(({ name }) => name === settings.per);
  if (settings.per !== undefined && !per) {
    const hint = suggest(
      settings.per,
      entityTypes.map(({ name }) => name),
    );
    throw new ConfigProblem(
      [...path, "per"],
      `${quote(settings.per)} is not one of a person's entity types. ${hint}`.trim(),
    );
  }
  return at([...path, "window"], () => {
    if (window?.startsWith("previous"))
      throw new UserError(`a cap counts firings up to now, which ${quote(window)} leaves out.`);
    return { count, per, window: window === undefined ? undefined : parseWindow(window, calendar) };
  });
}
