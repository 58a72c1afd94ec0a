import { type ComponentProps, type ReactNode, useId } from "react";
import { useConfig } from "../api/queries.ts";
import type { Right } from "../api/types.ts";

/** Why the signed-in key may not do something, or undefined if it may. */
export function useMissingRight(right: Right): string | undefined {
  return useConfig().key.rights.includes(right) ? undefined : `Your key lacks the right “${right}”`;
}

/** A button that is disabled for a key without the right. The reason is in view, since a phone shows no tooltip. */
export function GuardedButton({ right, ...props }: ComponentProps<"button"> & { right: Right }): ReactNode {
  const reason = useMissingRight(right);
  const id = useId();
  if (!reason) return <button type="button" className="button" {...props} />;
  return (
    <span className="guarded">
      <button type="button" className="button" {...props} disabled aria-describedby={id} />
      <span id={id}>{reason}</span>
    </span>
  );
}
