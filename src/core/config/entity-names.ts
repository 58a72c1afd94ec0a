import {
  type EntityFigures,
  type EntityRead,
  type EntityType,
  qualified,
  shortNameOf,
} from "../entities/entity.ts";
import { quote } from "../errors.ts";
import type { Compiled, Shape } from "../expression/compiled.ts";
import type { Json } from "../json.ts";
import { parseTimestamp } from "../timestamp.ts";
import { ConfigProblem, type Path } from "./problem.ts";

// What an expression about a person can read of their entity, such as `company.seats`.

export interface EntityAccess<Scope> {
  keyIn(scope: Scope): string | null;
  figuresIn(scope: Scope): EntityFigures | undefined;
  /** It is told of each name that an expression uses, with a hash of what that name means. */
  onRead(read: EntityRead, meaning: string): void;
}

/** By itself it gives the entity's key. */
export function entityName<Scope>(
  type: EntityType,
  { keyIn, figuresIn, onRead }: EntityAccess<Scope>,
): Compiled<Scope> {
  const { attributes, audiences } = type.definitions;
  const key: Compiled<Scope> = { type: "text", run: keyIn };
  const get = (name: string): Compiled<Scope> | undefined => {
    const note = (kind: EntityRead["kind"], meaning = "", isPublic = false): void =>
      onRead({ type: type.name, kind, name: qualified(type.name, name), isPublic }, meaning);
    if (name === "key") return key;
    if (name === "traits") {
      note("traits");
      return { type: "map", run: (scope) => figuresIn(scope)?.traits ?? null };
    }
    const attribute = attributes.find((each) => each.name === name);
    if (attribute) {
      note("attribute", "", attribute.isPublic);
      return shownAttribute(attribute.shape, (scope) => figuresIn(scope)?.attributes[name] ?? null);
    }
    const audience = audiences.find((each) => shortNameOf(each.name) === name);
    if (!audience) return undefined;
    note("audience", audience.meaning);
    return { type: "boolean", run: (scope) => figuresIn(scope)?.audiences.includes(name) ?? false };
  };
  const all = [
    "key",
    "traits",
    ...attributes.map(({ name }) => name),
    ...audiences.map(({ name }) => shortNameOf(name)),
  ];
  return { ...key, members: { all, get } };
}

/** An attribute that has already been worked out. A time among those is text, and is read as a time again. */
export function shownAttribute<Scope>(
  { type, texts }: Shape,
  shown: (scope: Scope) => Json,
): Compiled<Scope> {
  return { type, texts, run: type === "time" ? (scope) => parseTimestamp(shown(scope)) ?? null : shown };
}

/** Otherwise each event of an entity would have to update all its people. */
export function checkOnlyAudiences(path: Path, what: string, reads: EntityRead[]): void {
  const read = reads.find(({ kind }) => kind !== "audience");
  if (read)
    throw new ConfigProblem(
      path,
      `${what} can read only an entity's audiences, and this reads ${quote(read.name)}. Put the condition in an audience of ${read.type}, and name that here.`,
    );
}

export function checkOnlyPublic(path: Path, reads: EntityRead[]): void {
  const read = reads.find(({ isPublic }) => !isPublic);
  if (read)
    throw new ConfigProblem(
      path,
      `a browser can name any ${read.type}, so what is public can read only its attributes that are marked public. This reads ${quote(read.name)}.`,
    );
}
