import { type ReactNode, useEffect, useId } from "react";
import { useScrollPlace } from "./place.ts";

interface PageProps {
  title: string;
  /** Takes the title's place on the page. The title goes to the browser's history, so it names nobody. */
  heading?: ReactNode;
  lead?: ReactNode;
  tools?: ReactNode;
  children: ReactNode;
}

export function Page({ title, heading = title, lead, tools, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${title} · Backstitch`;
  }, [title]);
  useScrollPlace();
  return (
    <div className="page">
      <div className="page-head">
        <div>
          <h1>{heading}</h1>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {tools && <div className="tools">{tools}</div>}
      </div>
      {children}
    </div>
  );
}

interface CardProps {
  title: ReactNode;
  /** Beside the title. */
  aside?: ReactNode;
  children: ReactNode;
}

export function Card({ title, aside, children }: CardProps): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="card-head">
        <h2 id={id}>{title}</h2>
        {aside && <div className="tools muted">{aside}</div>}
      </div>
      {children}
    </section>
  );
}

export function Figures({
  items,
}: {
  items: [label: string, value: ReactNode, note?: ReactNode][];
}): ReactNode {
  return (
    <dl className="figures">
      {items.map(([label, value, note]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd className="figure">{value}</dd>
          {note && <dd className="muted small">{note}</dd>}
        </div>
      ))}
    </dl>
  );
}

/** Where it is too narrow for its columns, each row becomes a block of labelled cells. A cell past the eighth needs a `data-label`. */
export function Table({
  label,
  columns,
  heading = (column) => <th key={column}>{column}</th>,
  children,
}: {
  label: string;
  columns: string[];
  heading?(column: string): ReactNode;
  children: ReactNode;
}): ReactNode {
  // The style sheet puts these before the cells.
  const labels = Object.fromEntries(
    columns.map((column, place) => [`--column-${place + 1}`, JSON.stringify(column)]),
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it
    <div className="table" tabIndex={0}>
      <table aria-label={label} style={labels}>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

interface ChoiceProps<Value> {
  label: string;
  options: readonly Value[];
  value: Value;
  onChange(value: Value): void;
}

export function Choice<Value extends string>({
  label,
  options,
  value,
  onChange,
}: ChoiceProps<Value>): ReactNode {
  return (
    <fieldset className="choice" aria-label={label}>
      {options.map((option) => (
        <button key={option} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {option}
        </button>
      ))}
    </fieldset>
  );
}
