import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import { call, hasStatus, isUnreachable, withQuery } from "../../api/http.ts";
import { queryClient } from "../../api/queries.ts";
import type { Answers } from "../../api/types.ts";
import { Confirm } from "../../parts/confirm.tsx";
import { counted } from "../../parts/format.ts";
import { Identifier } from "../../parts/identifier.tsx";
import { Loaded, Notice } from "../../parts/states.tsx";
import { showWhatChanged, usePreview } from "./changes.ts";

export function EraseDialog({ id, onClose }: { id: string; onClose(): void }): ReactNode {
  const navigate = useNavigate();
  const path = `/profiles/${id}`;
  const preview = usePreview<Answers["ErasurePreview"]>(`${path}/erasure`);
  return (
    <Confirm
      title="Erase this person"
      verb="Erase for good"
      isDangerous
      isReady={preview.isSuccess}
      act={() => erase(path, preview.data?.version)}
      onDone={() => navigate("/profiles?erased=1", { replace: true })}
      onClose={onClose}
    >
      <Loaded query={preview}>{(erasure) => <Erasure {...erasure} />}</Loaded>
      <p className="strong">It cannot be undone.</p>
    </Confirm>
  );
}

async function erase(path: string, version: string | undefined): Promise<void> {
  const isMissing = (error: unknown): boolean => hasStatus(error, 404);
  try {
    await call(withQuery(path, { version }), { method: "DELETE" });
  } catch (error) {
    // The answer to this attempt or to an earlier one may have been lost, so what counts is whether the person is gone.
    const isGone =
      isMissing(error) || (isUnreachable(error) && (await call(path).then(() => false, isMissing)));
    if (!isGone) await showWhatChanged(error);
  }
  queryClient.removeQueries({ type: "inactive" });
}

function Erasure({ own, shared, eventCount }: Answers["ErasurePreview"]): ReactNode {
  return (
    <>
      <Identifiers identifiers={own} />
      <p>
        This removes {counted(eventCount, "event")}, the person's own identifiers and links, their traits, and
        any rejected events and undelivered webhooks about them. Replaying old events will not bring them
        back.
      </p>
      {shared.length > 0 && (
        <>
          <Notice isWarning>
            That count includes the logged-out events on {counted(shared.length, "shared identifier")},
            whoever made them. Other people keep their own events.
          </Notice>
          <Identifiers identifiers={shared} />
        </>
      )}
    </>
  );
}

function Identifiers({ identifiers }: { identifiers: string[] }): ReactNode {
  return (
    <div className="chips">
      {identifiers.map((identifier) => (
        <Identifier key={identifier} identifier={identifier} />
      ))}
    </div>
  );
}
