import { isRefusal, type Statement } from "../../core/consent/statements.ts";
import type { Identifier, KeyOf } from "../../core/identity/identifier.ts";
import type { IdentityRules } from "../../core/identity/rules.ts";
import { NONE } from "../../util/groups.ts";
import type { LinkTable } from "../storage/link-table.ts";
import type { LinkReader, Surroundings } from "./link-reader.ts";

/** Where a person's consent comes from, besides their own events. */
export interface ConsentSource {
  /** The person's own key through which it counts. */
  via: string;
  statements: Statement[];
  /** Set for a linked contact that is not the person's own. The refusals in its events count too. */
  contactKey: string | undefined;
}

interface SourceParts {
  links: LinkTable;
  reader: LinkReader;
  rules: IdentityRules;
  keyOf: KeyOf;
}

/** `known` has what was read while the person was resolved. For most people that is all that is needed. */
export async function consentSourcesOf(
  parts: SourceParts,
  own: Identifier[],
  known: Map<Identifier, Surroundings>,
): Promise<ConsentSource[]> {
  const { reader, rules, keyOf } = parts;
  const sources: ConsentSource[] = [];
  let owned: Set<Identifier> | undefined;
  for (const identifier of own) {
    const around = known.get(identifier) ?? (await reader.around(keyOf(identifier)));
    if (around.statements.length > 0)
      sources.push({ via: keyOf(identifier), statements: around.statements, contactKey: undefined });
    let contacts = [...around.linked, ...around.merged].filter(
      (other) => rules.typeOf(other).kind === "contact",
    );
    if (contacts.length === 0) continue;
    if (rules.types.some(({ kind, limit }) => kind === "contact" && contacts.length > limit))
      contacts = [...new Set([...contacts, ...(await namedContacts(parts, keyOf(identifier)))])];
    owned ??= new Set(own);
    for (const contact of contacts) {
      if (owned.has(contact) || around.unlinked.includes(contact)) continue;
      const { statements } = known.get(contact) ?? (await reader.around(keyOf(contact)));
      sources.push({
        via: keyOf(identifier),
        statements: statements.filter(isRefusal),
        contactKey: keyOf(contact),
      });
    }
  }
  return sources.length > 0 ? sources : NONE;
}

/** All the contacts that a key's events name. A usual read of links stops just past their limit. */
async function namedContacts({ links, rules }: SourceParts, key: string): Promise<Identifier[]> {
  const contacts: Identifier[] = [];
  for (const { name } of rules.types.filter(({ kind }) => kind === "contact"))
    for await (const rows of links.sidePages({ key, type: name, direction: "outgoing" }))
      for (const { other } of rows) if (rules.counts(other)) contacts.push(other);
  return contacts;
}
