import { compileCondition } from "../expression/compile.ts";
import type { Names } from "../expression/compiled.ts";
import type { EventScope } from "../expression/event-names.ts";
import { at, type Path } from "./problem.ts";

export type Filter = (scope: EventScope) => boolean;

interface FilterSettings {
  event?: string | string[] | undefined;
  where?: string | undefined;
}

export function eventFilter(path: Path, { event, where }: FilterSettings, names: Names<EventScope>): Filter {
  const isNamed = nameFilter(event);
  const holds = whereFilter(path, where, names);
  return (scope) => isNamed(scope.event.event) && (holds?.(scope) ?? true);
}

export function nameFilter(event: FilterSettings["event"]): (name: string) => boolean {
  if (event === undefined) return () => true;
  const names = [event].flat();
  return (name) => names.includes(name);
}

export function whereFilter(
  path: Path,
  where: string | undefined,
  names: Names<EventScope>,
): Filter | undefined {
  return where === undefined ? undefined : at([...path, "where"], () => compileCondition(where, names));
}
