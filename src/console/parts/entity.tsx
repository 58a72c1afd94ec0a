import { Box } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { withQuery } from "../api/http.ts";
import type { EntityName } from "../api/types.ts";

/** The key is in the query, where a slash or a percent sign has no meaning to the router. */
export function entityPath({ type, key }: EntityName, at?: string): string {
  return withQuery(`/entities/${encodeURIComponent(type)}`, { key, at });
}

export function EntityChip({ entity: { type, key } }: { entity: EntityName }): ReactNode {
  return (
    <span className="identifier entity" title={`${type} ${key}`}>
      <Box aria-hidden />
      <span className="type">{type}</span> <bdi>{key}</bdi>
    </span>
  );
}

export function EntityLink({ entity, at }: { entity: EntityName; at?: string | undefined }): ReactNode {
  return (
    <Link className="plain" to={entityPath(entity, at)}>
      <EntityChip entity={entity} />
    </Link>
  );
}
