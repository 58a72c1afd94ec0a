import { type ComponentProps, type ReactNode, useId } from "react";
import { useConfig } from "../api/queries.ts";
import type { Right } from "../api/types.ts";

/** Why the signed-in key may not do something, or undefined if it may. */
export function useMissingRight(needed: Right | Right[]): string | undefined {
  const { rights } = useConfig().key;
  const missing = [needed].flat().filter((right) => !rights.includes(right));
  if (missing.length === 0) return undefined;
  return `Your key lacks the ${missing.length > 1 ? "rights" : "right"} “${missing.join("” and “")}”`;
}

/** A button that is disabled for a key without the right. The reason is in view, since a phone shows no tooltip. */
export function GuardedButton({
  right,
  ...props
}: ComponentProps<"button"> & { right: Right | Right[] }): ReactNode {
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
