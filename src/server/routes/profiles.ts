import type { FastifyInstance } from "fastify";
import { quote, suggest } from "../../core/errors.ts";
import { UUID } from "../../core/identity/identifier.ts";
import { isoTime } from "../../core/timestamp.ts";
import type { Engine } from "../../engine/engine.ts";
import { NotFound } from "../http/failures.ts";
import { takes } from "../http/inputs.ts";
import { encodeCursor, PAGE_PARAMETERS, readAt, readPage, type WithQuery } from "../http/query.ts";

export interface ByRef extends WithQuery {
  Params: { ref: string };
}

/** What the `api` role serves under `/api`. */
export function apiRoutes(app: FastifyInstance, engine: Engine): void {
  app.get<ByRef>("/profiles/:ref", takes({ query: ["at"] }), async ({ params, query }) => {
    const at = readAt(query);
    return (await engine.profiles.read(params.ref, at)) ?? noProfile(engine, params.ref, at);
  });

  app.get<ByRef>(
    "/profiles/:ref/events",
    takes({ query: [...PAGE_PARAMETERS, "at"] }),
    async ({ params, query }) => {
      const until = (readAt(query) ?? Number.POSITIVE_INFINITY) + 1;
      const { items, next } =
        (await engine.profiles.events(params.ref, { ...readPage(query), until })) ??
        noProfile(engine, params.ref);
      return { events: items, next: encodeCursor(next) };
    },
  );

  app.get<WithQuery>("/rejected", takes({ query: PAGE_PARAMETERS }), async ({ query }) => {
    const { items, next } = await engine.rejected.list(readPage(query));
    return { rejected: items, next: encodeCursor(next) };
  });
}

export function noProfile({ config }: Engine, ref: string, at?: number): never {
  const types = config.identity.types.map(({ name }) => name);
  const [type = "", value] = ref.split(":");
  let hint = "";
  if (value === undefined && !UUID.test(ref)) hint = " Give a profile id, or type:value, such as user_id:42.";
  else if (value !== undefined && !types.includes(type))
    hint = ` There is no such type. ${suggest(type, types)}`;
  throw new NotFound(
    `No profile has ${quote(ref)}${at === undefined ? "" : ` and an event by ${isoTime(at)}`}.${hint}`,
  );
}

export function requireAudience({ config }: Engine, name: string): void {
  const names = config.definitions.audiences.map((audience) => audience.name);
  if (!names.includes(name))
    throw new NotFound(`There is no audience ${quote(name)}. ${suggest(name, names)}`.trim());
}
