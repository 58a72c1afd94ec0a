import { type ReactNode, useState } from "react";
import { queryClient } from "../../api/queries.ts";
import type { Profile } from "../../api/types.ts";
import { Notice } from "../../parts/states.tsx";
import type { Change, Correction } from "./changes.ts";
import { Ends, MergeDialog, UndoDialog, UnlinkDialog } from "./correction-dialogs.tsx";
import { EraseDialog } from "./erase-dialog.tsx";

interface ChangeDialogProps {
  profile: Profile;
  change: Change | undefined;
  onChange(change: Change | undefined): void;
}

/** The dialog for a change that has been asked for, and afterwards the notice of what was done. */
export function ChangeDialog({ profile, change, onChange }: ChangeDialogProps): ReactNode {
  const [done, setDone] = useState<{ correction: Correction; isUndone: boolean }>();
  const ending = {
    onClose: () => onChange(undefined),
    onDone(correction: Correction): void {
      setDone({ correction, isUndone: change?.kind === "undo" });
      onChange(undefined);
      void queryClient.invalidateQueries();
    },
  };
  return (
    <>
      {done && (
        <Notice>
          <span>
            The {done.correction.name} of <Ends pair={done.correction.pair} /> is{" "}
            {done.isUndone ? "undone" : "done"}.
          </span>
          {!done.isUndone && (
            <button
              type="button"
              className="button small"
              onClick={() => onChange({ kind: "undo", correction: done.correction })}
            >
              Undo…
            </button>
          )}
        </Notice>
      )}
      {change?.kind === "merge" && <MergeDialog profile={profile} {...ending} />}
      {change?.kind === "unlink" && <UnlinkDialog pair={change.pair} {...ending} />}
      {change?.kind === "undo" && <UndoDialog correction={change.correction} {...ending} />}
      {change?.kind === "erase" && <EraseDialog id={profile.id} onClose={ending.onClose} />}
    </>
  );
}
