import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { isServerFault } from "../api/http.ts";
import { queryClient } from "../api/queries.ts";
import { Failure, ServerFailure } from "./states.tsx";

const IN_DOUBT = "It is not known whether this was done. Confirm again to make sure.";

interface ConfirmProps {
  title: string;
  /** The label of the confirming button. */
  verb: string;
  isDangerous?: boolean;
  isReady?: boolean;
  /** What is being confirmed, if the user can change that in the dialog. A failure is shown only for its own subject. */
  subject?: string | undefined;
  /** Doing it twice must be harmless. */
  act(): Promise<unknown>;
  /** It is not called if the user has left the view meanwhile. */
  onDone?(): void;
  onClose(): void;
  /** A description of what confirming will do. */
  children: ReactNode;
}

/** A request cannot be called back, so the dialog stays open from the confirmation until the answer. */
export function Confirm({
  title,
  verb,
  isDangerous,
  isReady = true,
  subject,
  act,
  onDone,
  onClose,
  children,
}: ConfirmProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const isWorking = useRef(false);
  const close = (): void => dialog.current?.close();
  const { mutate, isPending, error, variables } = useMutation<unknown, Error, string | undefined>({
    mutationFn: () =>
      act().finally(() => {
        isWorking.current = false;
      }),
  });
  useEffect(() => dialog.current?.showModal(), []);
  const confirm = (): void => {
    isWorking.current = true;
    mutate(subject, {
      onSuccess() {
        close();
        onDone?.();
      },
    });
  };
  const closed = (): void => {
    // A browser lets a page refuse only the first Escape.
    if (isWorking.current) {
      dialog.current?.showModal();
      return;
    }
    if (isServerFault(error)) void queryClient.invalidateQueries();
    onClose();
  };
  return (
    <dialog
      ref={dialog}
      aria-labelledby={id}
      onCancel={(event) => isWorking.current && event.preventDefault()}
      onClose={closed}
    >
      <h2 id={id}>{title}</h2>
      <fieldset disabled={isPending}>{children}</fieldset>
      {error && variables === subject ? (
        <Failure error={isServerFault(error) ? `${error.message} ${IN_DOUBT}` : error} />
      ) : (
        <ServerFailure />
      )}
      <div className="tools">
        <span className="muted small" role="status">
          {isPending && "Working. This can no longer be cancelled."}
        </span>
        <button type="button" className="button" disabled={isPending} onClick={close}>
          {isServerFault(error) ? "Close" : "Cancel"}
        </button>
        <button
          type="button"
          className={isDangerous ? "button danger" : "button primary"}
          disabled={!isReady || isPending}
          // The second half of a double click would confirm whatever the first brought into view.
          onClick={({ detail: clicks }) => clicks < 2 && confirm()}
        >
          {verb}
        </button>
      </div>
    </dialog>
  );
}
