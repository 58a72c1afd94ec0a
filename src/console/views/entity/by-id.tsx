import type { ReactNode } from "react";
import { Navigate } from "react-router";
import { entityNamedBy, isEntityId } from "../../api/entities.ts";
import { withQuery } from "../../api/http.ts";
import { useApi } from "../../api/queries.ts";
import type { Answers } from "../../api/types.ts";
import { entityPath } from "../../parts/entity.tsx";
import { useParameter } from "../../parts/hooks.ts";
import { Page } from "../../parts/page.tsx";
import { Loaded } from "../../parts/states.tsx";
import { NoEntity } from "./absence.tsx";

/** Leads from an entity's id, which is all that some lists have, to its page. */
export function EntityById(): ReactNode {
  const [id] = useParameter("id");
  const [at] = useParameter("at");
  const names = useApi<Answers["Identifiers"]>(
    isEntityId(id) ? withQuery("/identifiers", { keys: id }) : null,
  );
  const entity = entityNamedBy(Object.values(names.data?.identifiers ?? {})[0]);
  if (entity) return <Navigate to={entityPath(entity, at)} replace />;
  return (
    <Page title="Entity">{isEntityId(id) ? <Loaded query={names}>{NoEntity}</Loaded> : <NoEntity />}</Page>
  );
}
