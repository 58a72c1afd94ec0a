import type { ReactNode } from "react";
import { entityResource } from "../../api/entities.ts";
import { call, hasStatus } from "../../api/http.ts";
import { queryClient } from "../../api/queries.ts";
import type { Answers, EntityName } from "../../api/types.ts";
import { Confirm } from "../../parts/confirm.tsx";
import { EntityChip } from "../../parts/entity.tsx";
import { counted } from "../../parts/format.ts";
import { Loaded, Notice } from "../../parts/states.tsx";
import { usePreview } from "../profile/changes.ts";

interface EntityEraseDialogProps {
  entity: EntityName;
  onDone(): void;
  onClose(): void;
}

export function EntityEraseDialog({ entity, onDone, onClose }: EntityEraseDialogProps): ReactNode {
  const path = entityResource(entity);
  const preview = usePreview<Answers["EntityErasurePreview"]>(`${path}/erasure`);
  return (
    <Confirm
      title={`Erase this ${entity.type}`}
      verb="Erase for good"
      isDangerous
      isReady={preview.isSuccess}
      act={() => erase(entity)}
      onDone={onDone}
      onClose={onClose}
    >
      <div className="chips">
        <EntityChip entity={entity} />
      </div>
      <Loaded query={preview}>{(erasure) => <Erasure {...erasure} />}</Loaded>
      <p className="strong">It cannot be undone.</p>
    </Confirm>
  );
}

async function erase(entity: EntityName): Promise<void> {
  const path = entityResource(entity);
  await call(path, { method: "DELETE" }).catch((error) => {
    // The answer to an earlier attempt may have been lost.
    if (!hasStatus(error, 404)) throw error;
  });
  await queryClient.invalidateQueries({ queryKey: ["entity", entity] });
}

function Erasure({ traits, eventCount }: Answers["EntityErasurePreview"]): ReactNode {
  return (
    <>
      <p>
        This removes {counted(traits.length, "trait")}
        {traits.length > 0 && (
          <>
            {" "}
            (<bdi>{traits.join(", ")}</bdi>)
          </>
        )}
        , {counted(eventCount, "event that belongs", "events that belong")} to no person, and its own records
        and undelivered webhooks. Replaying old events will not bring them back.
      </p>
      <Notice isWarning>
        People's events stay, and still count for it. To remove those, erase the people.
      </Notice>
    </>
  );
}
