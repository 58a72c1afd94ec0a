import type { ReactNode } from "react";

export function Logo(): ReactNode {
  return (
    <span className="logo">
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <rect width="24" height="24" rx="6" />
        <path d="m5.5 15.5 3-7m2 7 3-7m2 7 3-7" />
      </svg>
      Backstitch
    </span>
  );
}
