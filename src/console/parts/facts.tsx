import type { ReactNode } from "react";

/** Labelled lines of prose. A line with nothing to say is left out. */
export function Facts({ items }: { items: [label: string, text: ReactNode][] }): ReactNode {
  return (
    <dl className="facts">
      {items
        .filter(([, text]) => text)
        .map(([label, text]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{text}</dd>
          </div>
        ))}
    </dl>
  );
}
