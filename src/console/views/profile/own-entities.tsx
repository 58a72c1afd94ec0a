import type { ReactNode } from "react";
import type { Profile } from "../../api/types.ts";
import { EntityLink } from "../../parts/entity.tsx";
import { Empty } from "../../parts/states.tsx";

/** The person's entity of each type. */
export function OwnEntities({ entities = {}, at }: Pick<Profile, "entities"> & { at: string }): ReactNode {
  const named = Object.entries(entities).flatMap(([type, key]) =>
    typeof key === "string" ? [{ type, key }] : [],
  );
  if (named.length === 0) return <Empty title="None of their events names one" />;
  return (
    <div className="card-body chips">
      {named.map((entity) => (
        <EntityLink key={entity.type} entity={entity} at={at} />
      ))}
    </div>
  );
}
