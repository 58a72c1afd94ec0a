import { UUID } from "../../core/identity/identifier.ts";
import type { IdentityParts } from "../identity/identity-resolver.ts";
import type { Profile } from "./profile-snapshot.ts";
import type { Profiles } from "./profiles.ts";

/** Finds profiles by a whole value, which may be an identifier of any type, a `type:value`, or a profile's id. */
export async function search(
  { links, config, keyOf }: IdentityParts,
  profiles: Profiles,
  typed: string,
): Promise<Profile[]> {
  const text = typed.trim();
  const { identity } = config;
  const identifiers = [text, ...identity.types.map(({ name }) => `${name}:${text}`)].flatMap(
    (each) => identity.parse(each) ?? [],
  );
  const keys = [...(UUID.test(text) ? [text.toLowerCase()] : []), ...identifiers.map(keyOf)];
  const found = await Promise.all(
    keys.map(async (key) => ((await links.nameOf(key)) === undefined ? [] : profilesAt(key))),
  );
  return [...new Map(found.flat().map((profile) => [profile.id, profile])).values()];

  /** A shared identifier leads to everyone who shares it, too. */
  async function profilesAt(key: string): Promise<Profile[]> {
    const refs = [key, ...(await profiles.sharersOf(key))];
    return (await Promise.all(refs.map((ref) => profiles.read(ref)))).filter(
      (profile) => profile !== undefined,
    );
  }
}
