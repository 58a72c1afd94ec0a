import type { Definitions } from "../../../core/config/definitions.ts";
import { type EntityRead, qualified } from "../../../core/entities/entity.ts";
import type { Identifier } from "../../../core/identity/identifier.ts";
import { isObject, type Json } from "../../../core/json.ts";
import type { ShownRecord } from "../../actions/firing-records.ts";
import { type IdentityParts, IdentityResolver, type NamedPerson } from "../../identity/identity-resolver.ts";
import type { Profile } from "../../profiles/profile-snapshot.ts";
import { WITHHELD } from "./redactor.ts";

/** These give a total. The other aggregates give back some of their inputs. */
const TOTALS = ["count", "distinct", "sum", "avg", "sessions", "funnel"];

/**
 * An entity's figures come from everyone's events, so they can hold colleagues' ids, names or anything else. This finds
 * what one person's export may have copied from those.
 */
export class EntityValues {
  readonly #parts: IdentityParts;
  readonly #resolver: IdentityResolver;
  /** The entities' attributes that cannot name anyone, such as `company.seats`. */
  readonly #impersonal: Set<string>;
  readonly #isTheirs: Map<Identifier, boolean>;

  constructor(parts: IdentityParts, { own, shared }: NamedPerson) {
    this.#parts = parts;
    this.#resolver = new IdentityResolver(parts);
    this.#impersonal = new Set(
      parts.config.definitions.entityTypes.flatMap(({ name, definitions }) =>
        impersonalAttributes(definitions).map((attribute) => qualified(name, attribute)),
      ),
    );
    this.#isTheirs = new Map([...own, ...shared].map((identifier) => [identifier, false]));
  }

  clean(profile: Profile): Profile {
    const attributes = { ...profile.attributes };
    for (const { name, entityReads } of this.#parts.config.definitions.attributes) {
      const value = attributes[name];
      if (value !== null && typeof value !== "boolean" && this.#arePersonal(entityReads))
        attributes[name] = WITHHELD;
    }
    return { ...profile, attributes };
  }

  async mayNameOthers({
    action: name,
    payload,
    terms,
  }: Pick<ShownRecord, "action" | "payload" | "terms">): Promise<boolean> {
    const { config, keyOf } = this.#parts;
    const { actions, definitions, identity } = config;
    if (definitions.entityTypes.length === 0) return false;
    const action = actions.find((each) => each.name === name);
    if (!action || this.#arePersonal(action.entityReads)) return true;
    // The action may have read more when it fired than it does now.
    const texts = textsIn([payload, ...terms.map(({ values }) => values)]);
    const identifiers = texts.flatMap((text) =>
      identity.types.flatMap((type) => identity.parse(`${type.name}:${text}`) ?? []),
    );
    for (const identifier of identifiers) {
      if (!this.#isTheirs.has(identifier))
        this.#isTheirs.set(identifier, await this.#resolver.isKnown(keyOf(identifier)));
      if (this.#isTheirs.get(identifier)) return true;
    }
    return false;
  }

  #arePersonal(reads: EntityRead[]): boolean {
    return reads.some(({ kind, name }) => kind !== "audience" && !this.#impersonal.has(name));
  }
}

/** Totals, times and booleans, and the values that are computed from only those. */
function impersonalAttributes({ attributes }: Definitions): string[] {
  const isTimeOrBoolean = ({ shape }: Definitions["attributes"][number]): boolean =>
    shape.type === "time" || shape.type === "boolean";
  const hashes = attributes
    .filter(
      (each) =>
        each.settings.aggregate && (TOTALS.includes(each.settings.aggregate) || isTimeOrBoolean(each)),
    )
    .flatMap(({ measures }) => measures.map(({ hash }) => hash));
  return attributes
    .filter((each) => isTimeOrBoolean(each) || each.measures.every(({ hash }) => hashes.includes(hash)))
    .map(({ name }) => name);
}

function textsIn(value: Json): string[] {
  if (typeof value === "string") return [value];
  if (Array.isArray(value)) return value.flatMap(textsIn);
  return isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}
