import type { ReactNode } from "react";

export function Logo(): ReactNode {
  return (
    <span className="logo">
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <rect width="24" height="24" rx="6" />
        <path d="M5 16 9.5 8l5 8L19 8" />
      </svg>
      Backstitch
    </span>
  );
}
