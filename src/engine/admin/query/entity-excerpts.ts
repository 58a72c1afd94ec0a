import { LRUCache } from "lru-cache";
import type { Subject } from "../../../core/config/definitions.ts";
import { traitsOf } from "../../../core/config/entities.ts";
import { entityKeyIn, scopeOf } from "../../../core/config/profile-names.ts";
import { type Excerpt, excerptsOf, type View } from "../../../core/config/view.ts";
import type { EntityFigures, EntityRead } from "../../../core/entities/entity.ts";
import { idOfEntity } from "../../../core/entities/ids.ts";
import { timeOf } from "../../../core/sort-key.ts";
import { asPerson } from "../../identity/subjects.ts";
import type { ProfileParts } from "../../profiles/profiles.ts";
import { MAX_HELD_ITEMS, type Span } from "./histories.ts";
import { Subjects } from "./subjects.ts";

const MAX_HELD_BYTES = 32 * 2 ** 20;
/** What a remembered entity takes, besides its figures. */
const ENTITY_BYTES = 512;
/** The same for a remembered history, in its own unit. */
const HISTORY_ITEMS = 16;

type Source = [excerpt: Excerpt, subjects: Subjects];
type FiguresAt = (at: number | undefined) => Promise<EntityFigures | undefined>;

interface ExcerptOptions {
  now: number;
  signal: AbortSignal;
  /** Set if the people are read at many instants. Otherwise every read must be for the same one. */
  span?: Span | undefined;
}

/** Reads what one request needs of people's entities. An entity is read again only if memory has run short. */
export class EntityExcerpts {
  readonly #parts: ProfileParts;
  readonly #view: View;
  readonly #span: Span | undefined;
  readonly #sources = new Map<string, Source>();
  readonly #remembered: LRUCache<string, Promise<FiguresAt>>;

  constructor(parts: ProfileParts, view: View, reads: EntityRead[], { now, signal, span }: ExcerptOptions) {
    this.#parts = parts;
    this.#view = view;
    this.#span = span;
    this.#remembered = new LRUCache({ maxSize: span ? MAX_HELD_ITEMS : MAX_HELD_BYTES });
    for (const excerpt of excerptsOf(view, reads))
      this.#sources.set(excerpt.entityType.name, [excerpt, new Subjects(parts, excerpt, now, signal)]);
  }

  /** Expressions cannot wait, so a person's entities are read before any is evaluated. */
  async addTo(subject: Subject | undefined, at: number | undefined): Promise<Subject | undefined> {
    if (!subject || this.#sources.size === 0) return subject;
    const figures = new Map<string, EntityFigures | undefined>();
    for (const [name, [{ entityType }]] of this.#sources) {
      this.#view.budget.refill();
      const key = entityKeyIn(scopeOf(subject), entityType);
      if (key !== null) figures.set(name, await this.read(name, key, at));
    }
    return { ...subject, entityOf: (type) => figures.get(type) };
  }

  async read(type: string, key: string, at: number | undefined): Promise<EntityFigures | undefined> {
    const name = `${type}:${key}`;
    const known = this.#remembered.get(name);
    if (known) return (await known)(at);
    const source = this.#sources.get(type) as Source;
    const loading = this.#span
      ? this.#loadHistory(source, key, this.#span)
      : this.#loadFigures(source, key, at);
    const entry = loading.then(({ figuresAt, size }) => {
      // The cache takes a new size only with a new value.
      this.#remembered.set(name, Promise.resolve(figuresAt), { size });
      return figuresAt;
    });
    this.#remembered.set(name, entry, { size: 1 });
    return (await entry)(at);
  }

  async #loadFigures(
    [excerpt, subjects]: Source,
    key: string,
    at: number | undefined,
  ): Promise<{ figuresAt: FiguresAt; size: number }> {
    const figures = figuresOf(excerpt, await subjects.fromStore(this.#named(excerpt, key), at));
    return {
      figuresAt: async () => figures,
      size: ENTITY_BYTES + 2 * JSON.stringify(figures ?? null).length,
    };
  }

  async #loadHistory(
    [excerpt, subjects]: Source,
    key: string,
    span: Span,
  ): Promise<{ figuresAt: FiguresAt; size: number }> {
    const entity = this.#named(excerpt, key);
    const history = await subjects.longHistoryOf(entity, span);
    // The usual read gives the facts that are not in the events. They are read last, since a purge keeps traits first.
    const facts = (await subjects.fromStore(entity, span.latest))?.entity?.();
    const figuresAt: FiguresAt = async (at = span.latest) => {
      if (!history || !facts) return figuresOf(excerpt, await subjects.fromStore(entity, at));
      const keptTraits = facts.keptTraits.filter(([, , order]) => timeOf(order) <= at);
      const subject = {
        ...subjects.overHistory(entity, history, at),
        entity: () => ({ ...facts, keptTraits }),
      };
      const exists =
        subjects.hasEventBy(history, at) ||
        traitsOf(subject, excerpt.entityType.traits).some(([, value]) => value !== null);
      return figuresOf(excerpt, exists ? subject : undefined);
    };
    return { figuresAt, size: Math.min(HISTORY_ITEMS + (history?.items ?? 0), MAX_HELD_ITEMS) };
  }

  #named({ entityType: { name } }: Excerpt, key: string): ReturnType<typeof asPerson> {
    return asPerson(idOfEntity(this.#parts.keyOf, name, key), { type: name, key });
  }
}

function figuresOf(excerpt: Excerpt, subject: Subject | undefined): EntityFigures | undefined {
  excerpt.budget.refill();
  return subject && excerpt.figuresOf(subject);
}
