import { X } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { EntityType } from "../../api/types.ts";
import { fieldAt, freeName, isPlainName, membership } from "./expressions.ts";
import { type Known, sorted } from "./known.ts";

export interface Column {
  name: string;
  expression: string;
}

export const EMAIL: Column = { name: "email", expression: "traits.email" };
/** The headings over the links to profiles and to entities. */
export const PROFILE_COLUMN = "Profile";
export const ENTITY_COLUMN = "Entity";
const TYPED = "typed";

/** The columns that a table or a file starts with: a person's email, or the attributes of an entity's type. */
export function firstColumns(type: EntityType | undefined): Column[] {
  return type ? type.attributes.filter(isPlainName).map((name) => ({ name, expression: name })) : [EMAIL];
}

/** A query's `select`. No column takes another's name, or starts with the sign for a descending sort. */
export function selectOf(columns: Column[]): Record<string, string> {
  const select: Record<string, string> = {};
  for (const { name, expression } of columns) {
    const taken = ["id", "__proto__", PROFILE_COLUMN, ENTITY_COLUMN, ...Object.keys(select)];
    select[freeName(name.replace(/^-|^$/, "_$&"), taken)] = expression;
  }
  return select;
}

interface ColumnChooserProps {
  known: Known;
  columns: Column[];
  onAdd(column: Column): void;
  onRemove(column: Column): void;
}

export function ColumnChooser({ known, columns, onAdd, onRemove }: ColumnChooserProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  const groups: Record<string, Column[]> = {
    Traits: sorted(new Set([...(known.entity ? [] : [EMAIL.name]), ...known.traits.keys()])).map((name) => ({
      name,
      expression: fieldAt("traits", name),
    })),
    Attributes: sorted(known.attributes).map((name) => ({ name, expression: name })),
    Audiences: known.audiences.map(({ name }) => ({
      name,
      expression: membership(name, known.audiences, known.attributes),
    })),
    Consent: sorted(known.purposes).map((name) => ({
      name: `consent.${name}`,
      expression: fieldAt("consent", name),
    })),
  };
  const isNew = ({ expression }: Column): boolean => !columns.some((each) => each.expression === expression);
  const addTyped = (): void => {
    const expression = typed?.trim() ?? "";
    const column = { name: expression.replace(/^traits\.(?=\w+$)/, ""), expression };
    if (expression && isNew(column)) onAdd(column);
    setTyped(undefined);
  };
  return (
    <fieldset className="controls" aria-label="Columns">
      <span className="lead">Columns</span>
      {columns.map((column) => (
        <span key={column.expression} className="column" title={column.expression}>
          <bdi>{column.name}</bdi>
          <button
            type="button"
            className="icon-button"
            aria-label={`Remove the column ${column.name}`}
            onClick={() => onRemove(column)}
          >
            <X aria-hidden />
          </button>
        </span>
      ))}
      <select
        aria-label="Add a column"
        value=""
        onChange={({ target: { value } }) => (value === TYPED ? setTyped("") : onAdd(JSON.parse(value)))}
      >
        <option value="">Add a column…</option>
        {Object.entries(groups).map(([label, group]) => {
          const offered = group.filter(isNew);
          return (
            offered.length > 0 && (
              <optgroup key={label} label={label}>
                {offered.map((column) => (
                  <option key={column.name} value={JSON.stringify(column)}>
                    {column.name}
                  </option>
                ))}
              </optgroup>
            )
          );
        })}
        <option value={TYPED}>An expression…</option>
      </select>
      {typed !== undefined && (
        <>
          <input
            aria-label="The column's expression"
            placeholder="traits.phone"
            value={typed}
            onChange={({ target }) => setTyped(target.value)}
            onKeyDown={(event) => {
              if (event.key !== "Enter") return;
              event.preventDefault();
              addTyped();
            }}
          />
          <button type="button" className="button" onClick={addTyped}>
            Add
          </button>
        </>
      )}
    </fieldset>
  );
}
