// The client uses only `fetch` and web streams, so it runs in Node, edge runtimes and browsers. It imports only types.
import type { Answers, Json } from "../api/answers.ts";
import type { SegmentMessage } from "../api/tracker-bodies.ts";

export type { Json };

/** `backstitch types` prints one for your configuration. */
export interface Schema {
  attributes: object;
  audience: string;
  action: string;
  /** By type. An `audience` here is a short name, such as `qualified`. */
  entities?: Record<string, { attributes: object; audience: string }>;
}

interface AnySchema extends Schema {
  attributes: Record<string, Json>;
  entities: Record<string, { attributes: Record<string, Json>; audience: string }>;
}

type EntitiesOf<S extends Schema> = NonNullable<S["entities"]>;
export type EntityType<S extends Schema = AnySchema> = keyof EntitiesOf<S> & string;

/** Outside its type, an entity's audience has a name such as `company.qualified`. */
type EntityAudience<S extends Schema> = {
  [Type in EntityType<S>]: `${Type}.${EntitiesOf<S>[Type]["audience"]}`;
}[EntityType<S>];

export interface Entity<S extends Schema = AnySchema, Type extends EntityType<S> = EntityType<S>>
  extends Omit<Answers["Entity"], "type" | "attributes" | "audiences"> {
  type: Type;
  attributes: EntitiesOf<S>[Type]["attributes"];
  audiences: EntitiesOf<S>[Type]["audience"][];
}

interface ReadOptions {
  at?: Date | string;
  signal?: AbortSignal;
}

interface PageOptions {
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
  signal?: AbortSignal;
}

export interface Profile<S extends Schema = AnySchema>
  extends Omit<Answers["Profile"], "attributes" | "audiences" | "entities"> {
  attributes: S["attributes"];
  /** The key of the person's entity, by type. */
  entities?: Partial<Record<EntityType<S>, string>>;
  audiences: S["audience"][];
}

/** A Segment message. Without a `type`, it is a track. Other fields take any value, so a `timestamp` can be a Date. */
export interface Message
  extends Pick<
    SegmentMessage,
    "type" | "event" | "userId" | "anonymousId" | "messageId" | "properties" | "traits" | "context"
  > {
  [field: string]: unknown;
}

export interface Decision<S extends Schema = AnySchema> {
  /** Missing with a write key; null if the event was excluded. */
  profile?: Profile<S> | null;
  actions: (Omit<Answers["Fired"], "name"> & { name: S["action"] })[];
}

export interface Change<S extends Schema = AnySchema> extends Omit<Answers["Change"], "audience"> {
  audience: S["audience"] | EntityAudience<S> | null;
  /** Save this, and pass it to `changes` to continue after this change. */
  cursor: string;
}

export interface Query {
  /** Asks about the entities of this type, in place of people. Each row's `id` is then a key. */
  entity?: string;
  /** YAML that adds to the attributes and audiences in force. */
  definitions?: string;
  where?: string;
  audience?: string;
  /** Expressions, by the names of their columns. */
  select?: Record<string, string>;
  /** A column, with `-` first for descending. */
  sort?: string;
  limit?: number;
  at?: Date | string;
  percentiles?: number[];
}

/**
 * A write key allows only `publicAttributes`, and `decide` with public actions. `token` gives the signed-in person's
 * token, and is called for each request. Never give a browser the secret key.
 */
export type ClientOptions = { url: string; fetch?: typeof fetch } & (
  | { secretKey: string }
  | { writeKey: string; token?: () => string | undefined | Promise<string | undefined> }
);

export class BackstitchError extends Error {
  override readonly name = "BackstitchError";
  readonly status: number;

  constructor(status: number, detail: string) {
    super(detail);
    this.status = status;
  }
}

const RETRY_WAITS_MS = [100, 500, 1500];
const RECONNECT_MS = 1000;

export class Backstitch<S extends Schema = AnySchema> {
  readonly #options: ClientOptions;

  constructor(options: ClientOptions) {
    // `fetch` reports a bad address or key like a lost connection, and `changes` would retry that for ever.
    if (!/^(https?:\/\/|\/)/i.test(options.url))
      throw new TypeError("url must begin with https://, http://, or / for the page's own origin.");
    // Throws for a bad port, or a path where there is no page.
    new Request(options.url);
    if ("secretKey" in options && /[^\x20-\x7e]/.test(String(options.secretKey).trim()))
      throw new TypeError("secretKey has a character that no key has.");
    this.#options = options;
  }

  /** `ref` is a profile id, or `type:value`. Null if there is no such profile. */
  profile(ref: string, { at, signal }: ReadOptions = {}): Promise<Profile<S> | null> {
    return this.#find(`/api/profiles/${encodeURIComponent(ref)}`, { at, signal });
  }

  /** Null if there is no such entity. */
  entity<Type extends EntityType<S>>(
    type: Type,
    key: string,
    options: ReadOptions = {},
  ): Promise<Entity<S, Type> | null> {
    return this.#find(entityPath(type, key), options);
  }

  /** A page of an entity's events, newest first. */
  entityEvents(
    type: EntityType<S>,
    key: string,
    options: ReadOptions & PageOptions = {},
  ): Promise<Answers["EventPage"] | null> {
    return this.#find(`${entityPath(type, key)}/events`, options);
  }

  /** A page of the people whose entity it is. It can be short and still have a `next`. */
  entityPeople(
    type: EntityType<S>,
    key: string,
    options: PageOptions = {},
  ): Promise<{ profiles: Profile<S>[]; next: string | null } | null> {
    return this.#find(`${entityPath(type, key)}/people`, options);
  }

  /** Erases an entity's traits, and its events that belong to no person. False if nothing was stored of it. */
  async eraseEntity(
    type: EntityType<S>,
    key: string,
    options: { signal?: AbortSignal } = {},
  ): Promise<boolean> {
    return (await this.#find(entityPath(type, key), options, "DELETE")) !== null;
  }

  /**
   * Stores the event, and gives the actions that it fires. A retry keeps the event's id, so it does not count against a
   * cap again.
   */
  async decide(message: Message, { signal }: { signal?: AbortSignal } = {}): Promise<Decision<S>> {
    const options = this.#options;
    const writeKey = "writeKey" in options ? options.writeKey : message.writeKey;
    const token = message.userId ? await this.#token() : undefined;
    const body = JSON.stringify({ token, ...message, messageId: message.messageId ?? newId(), writeKey });
    const path = "secretKey" in options ? "/api/decide" : "/public/decide";
    return (await (await this.#call(path, { method: "POST", body, signal })).json()) as Decision<S>;
  }

  /** The public attributes of this browser's own events and, with a token, of those of the signed-in person. */
  async publicAttributes(
    anonymousId: string | undefined,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<Partial<S["attributes"]>> {
    const options = this.#options;
    if (!("writeKey" in options)) throw new BackstitchError(401, "This call needs a write key.");
    const body = JSON.stringify({ writeKey: options.writeKey, anonymousId, token: await this.#token() });
    const response = await this.#call("/public/profile", { method: "POST", body, signal });
    return ((await response.json()) as Answers["PublicProfile"]).attributes as Partial<S["attributes"]>;
  }

  /** Counts the profiles that match, and gives the first rows. It reads every profile, so it can take a while. */
  async query(query: Query, { signal }: { signal?: AbortSignal } = {}): Promise<Answers["Query"]> {
    const body = JSON.stringify(query);
    return (await (
      await this.#call("/api/query", { method: "POST", body, signal })
    ).json()) as Answers["Query"];
  }

  /** Follows the feed until `signal` or a `break`, through restarts of the server. `cursor` may be "latest". */
  async *changes({
    cursor = "",
    signal,
  }: {
    cursor?: string;
    signal?: AbortSignal;
  } = {}): AsyncGenerator<Change<S>> {
    const headers = { accept: "text/event-stream" };
    while (!signal?.aborted) {
      try {
        const response = await this.#call(`/api/changes?cursor=${encodeURIComponent(cursor)}`, {
          headers,
          signal,
        });
        for await (const [id, data] of eventsIn(response)) {
          cursor = id;
          if (data) yield { ...JSON.parse(data), cursor };
        }
      } catch (error) {
        if (!isTemporary(error)) throw error;
      }
      await wait(RECONNECT_MS, signal);
    }
  }

  /** Null for a 404. */
  async #find<Answer>(
    path: string,
    { signal, ...asked }: ReadOptions & PageOptions,
    method?: string,
  ): Promise<Answer | null> {
    const query = Object.entries(asked)
      .filter(([, value]) => value !== undefined)
      .map(
        ([name, value]) =>
          `${name}=${encodeURIComponent(value instanceof Date ? value.toISOString() : value)}`,
      );
    try {
      return (await (await this.#call(`${path}?${query.join("&")}`, { method, signal })).json()) as Answer;
    } catch (error) {
      if (error instanceof BackstitchError && error.status === 404) return null;
      throw error;
    }
  }

  async #token(): Promise<string | undefined> {
    return "writeKey" in this.#options ? this.#options.token?.() : undefined;
  }

  async #call(path: string, init: RequestInit, waitsMs = RETRY_WAITS_MS): Promise<Response> {
    const options = this.#options;
    if (!("secretKey" in options) && path.startsWith("/api/"))
      throw new BackstitchError(401, "This call needs the secret key.");
    // With no header of its own, a browser's request needs no preflight.
    const headers = {
      ...init.headers,
      ...("secretKey" in options && { authorization: `Bearer ${options.secretKey}` }),
    };
    try {
      const response = await (options.fetch ?? fetch)(options.url.replace(/\/+$/, "") + path, {
        ...init,
        headers,
      });
      if (response.ok) return response;
      const problem = (await response.json().catch(() => null)) as Partial<Answers["Problem"]> | null;
      throw new BackstitchError(
        response.status,
        problem?.detail ?? `The server answered ${response.status}.`,
      );
    } catch (error) {
      const [waitMs, ...later] = waitsMs;
      if (waitMs === undefined || init.signal?.aborted || !isTemporary(error)) throw error;
      await wait(waitMs, init.signal);
      return this.#call(path, init, later);
    }
  }
}

function entityPath(type: string, key: string): string {
  return `/api/entities/${encodeURIComponent(type)}/${encodeURIComponent(key)}`;
}

/** The id and data of each server-sent event. */
async function* eventsIn({ body }: Response): AsyncGenerator<[string, string | undefined]> {
  const reader = (body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
  try {
    let unfinished = "";
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const blocks = (unfinished + read.value).split("\n\n");
      unfinished = blocks.pop() ?? "";
      for (const block of blocks) {
        const [id = "", data] = block.split("\n").map((line) => line.slice(line.indexOf(" ") + 1));
        yield [id, data];
      }
    }
  } finally {
    await reader.cancel().catch(() => {});
  }
}

function isTemporary(error: unknown): boolean {
  return !(error instanceof BackstitchError) || error.status === 429 || error.status >= 500;
}

/** Ends early on `signal`. */
function wait(ms: number, signal: AbortSignal | null | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

/** A random id. `randomUUID` is not used, because a page without TLS lacks it. */
function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");
}
