import { AtSign, type LucideIcon, MonitorSmartphone, UserRound } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { entityNamedBy, isEntityId } from "../api/entities.ts";
import { withQuery } from "../api/http.ts";
import { useConfig } from "../api/queries.ts";
import type { Config, Kind, Profile } from "../api/types.ts";
import { EntityLink } from "./entity.tsx";

export const KIND_ICONS: Record<Kind, LucideIcon> = {
  account: UserRound,
  contact: AtSign,
  device: MonitorSmartphone,
};

export function partsOf(identifier: string): { type: string; value: string } {
  const colon = identifier.indexOf(":");
  return { type: identifier.slice(0, colon), value: identifier.slice(colon + 1) };
}

export function spelled({ type, value }: { type: string; value: string }): string {
  return `${type}:${value}`;
}

export function kindOf({ identity }: Config, identifier: string): Kind {
  return identity.types.find(({ name }) => name === partsOf(identifier).type)?.kind ?? "device";
}

/** A profile also lists shared identifiers, but one that is not shared names it better. */
export function strongestOf({ identifiers }: Profile): string {
  return spelled(identifiers.find(({ shared }) => !shared) ?? identifiers[0] ?? { type: "", value: "" });
}

export function searchPath(value: string): string {
  return withQuery("/profiles", { value });
}

export function Identifier({ identifier }: { identifier: string }): ReactNode {
  const kind = kindOf(useConfig(), identifier);
  const { type, value } = partsOf(identifier);
  const Icon = KIND_ICONS[kind];
  return (
    <span className={`identifier ${kind}`} title={identifier}>
      <Icon aria-hidden />
      <span className="type">{type}</span> <bdi>{value}</bdi>
    </span>
  );
}

export function IdentifierLink({ identifier }: { identifier: string }): ReactNode {
  return (
    <Link className="plain" to={searchPath(identifier)}>
      <Identifier identifier={identifier} />
    </Link>
  );
}

/** One in a crowd or a tangle. Events stay with their strongest identifier, so a weaker one may lead to no profile. */
export function SetAside({ identifier }: { identifier: string }): ReactNode {
  const Shown = kindOf(useConfig(), identifier) === "account" ? IdentifierLink : Identifier;
  return <Shown identifier={identifier} />;
}

interface ProfileLinkProps {
  id: string;
  /** Undefined until it is known, and null if it has been erased. */
  identifier: string | null | undefined;
  at?: string;
}

/** The page of a profile, or of an entity, by its id. */
export function ownerPath(id: string, at?: string): string {
  return isEntityId(id) ? withQuery("/entities", { id, at }) : withQuery(`/profiles/${id}`, { at });
}

/** The heading over a column of `ProfileLink`s. */
export function ownerHeading(ids: (string | null)[]): string {
  const known = ids.filter((id) => id !== null);
  if (!known.some(isEntityId)) return "Profile";
  return known.every(isEntityId) ? "Entity" : "Profile or entity";
}

/** Where the id is an entity's, it links to the entity. */
export function ProfileLink({ id, identifier, at }: ProfileLinkProps): ReactNode {
  if (identifier === null) return <span className="muted">Erased</span>;
  const entity = entityNamedBy(identifier);
  if (entity) return <EntityLink entity={entity} at={at} />;
  return (
    <Link className="plain" to={ownerPath(id, at)}>
      {identifier ? (
        <Identifier identifier={identifier} />
      ) : (
        <span className="identifier">{id.slice(0, 8)}</span>
      )}
    </Link>
  );
}
