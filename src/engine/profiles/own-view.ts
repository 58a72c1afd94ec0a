import type { Figures } from "../../core/config/definitions.ts";
import { type Identifier, typeNameOf, valueOfIdentifier } from "../../core/identity/identifier.ts";
import { emptyResult } from "../../core/measure.ts";
import { type IdentityParts, IdentityResolver } from "../identity/identity-resolver.ts";
import type { Clock } from "../storage/sequence-ids.ts";
import type { Profile } from "./profile-snapshot.ts";
import type { Profiles } from "./profiles.ts";

/** What a browser has shown that it holds. */
export interface Claim {
  device: Identifier | undefined;
  /** It comes from a signed token. */
  account: Identifier | undefined;
}

export type OwnView = Figures & Pick<Profile, "id" | "identifiers">;

/**
 * The figures of only the events that are anchored on what a browser holds. It follows no link that an event has made,
 * since anyone can link their own id to someone else's cookie or address.
 */
export async function ownView(
  parts: IdentityParts & { clock: Clock },
  profiles: Profiles,
  { device, account }: Claim,
): Promise<OwnView> {
  const own = [...(account ? await mergedAccounts(parts, account) : []), ...(device ? [device] : [])];
  const keys = own.map(parts.keyOf);
  const id = keys[0] ?? "";
  const { links } = new IdentityResolver(parts);
  const consentSources = await Promise.all(
    keys.map(async (via) => ({
      via,
      statements: (await links.around(via)).statements,
      contactKey: undefined,
    })),
  );
  const snapshot = await profiles.observe({ id, keys, own, shared: [], tangled: [], consentSources }, {});
  if (snapshot) return snapshot.profile;
  const { definitions } = parts.config;
  const identifiers = own.map((each) => ({
    type: typeNameOf(each),
    value: valueOfIdentifier(each),
    shared: false,
  }));
  return {
    id,
    identifiers,
    ...definitions.figuresOf({
      profileId: id,
      now: parts.clock(),
      resultOf: emptyResult,
      statements: consentSources.flatMap(({ statements }) => statements),
    }),
    audiences: [],
  };
}

/** An account, and those that an operator has merged with it. */
async function mergedAccounts(parts: IdentityParts, account: Identifier): Promise<Identifier[]> {
  const { links } = new IdentityResolver(parts);
  const accounts = new Set([account]);
  for (const each of accounts) {
    const { merged, unlinked } = await links.around(parts.keyOf(each));
    for (const other of merged)
      if (parts.config.identity.typeOf(other).kind === "account" && !unlinked.includes(other))
        accounts.add(other);
  }
  return [...accounts];
}
