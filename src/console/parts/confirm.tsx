import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useEffect, useId, useRef } from "react";
import { Failure, Unreachable } from "./states.tsx";

interface ConfirmProps {
  title: string;
  /** The label of the confirming button. */
  verb: string;
  isDangerous?: boolean;
  isReady?: boolean;
  act(): Promise<unknown>;
  onClose(): void;
  /** A description of what confirming will do. */
  children: ReactNode;
}

export function Confirm({
  title,
  verb,
  isDangerous,
  isReady = true,
  act,
  onClose,
  children,
}: ConfirmProps): ReactNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  const close = (): void => dialog.current?.close();
  const { mutate, isPending, error } = useMutation({ mutationFn: act, onSuccess: close });
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
      {error ? <Failure error={error} /> : <Unreachable />}
      <div className="tools">
        <button type="button" className="button" onClick={close}>
          Cancel
        </button>
        <button
          type="button"
          className={isDangerous ? "button danger" : "button primary"}
          disabled={!isReady || isPending}
          // The second half of a double click would confirm whatever the first brought into view.
          onClick={({ detail: clicks }) => clicks < 2 && mutate()}
        >
          {verb}
        </button>
      </div>
    </dialog>
  );
}
