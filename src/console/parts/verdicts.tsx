import { Check, X } from "lucide-react";
import type { ReactNode } from "react";
import type { Verdict } from "../api/types.ts";
import { Empty } from "./states.tsx";
import { Value } from "./values.tsx";

/** Why a profile is or is not in each audience. */
export function Verdicts({ verdicts }: { verdicts: Verdict[] }): ReactNode {
  if (verdicts.length === 0) return <Empty title="No audiences are defined" />;
  return (
    <ul className="verdicts">
      {verdicts
        .toSorted((a, b) => Number(b.member) - Number(a.member))
        .map(({ name, member, condition, terms }) => (
          <li key={name}>
            <div className="spread">
              <bdi className="strong">{name}</bdi>
              <span className={member ? "badge good" : "badge"}>{member ? "Member" : "Not a member"}</span>
            </div>
            {condition.includes("||") && <code className="muted">{condition}</code>}
            <Terms terms={terms} />
          </li>
        ))}
    </ul>
  );
}

/** The parts of a condition, each with the values that it read. */
export function Terms({ terms }: { terms: Verdict["terms"] }): ReactNode {
  return [...new Map(terms.map((term) => [term.expression, term])).values()].map(
    ({ expression, value, values }) => (
      <div key={expression} className="term">
        {value === true ? (
          <Check className="good" role="img" aria-label="Holds" />
        ) : (
          <X className="bad" role="img" aria-label="Does not hold" />
        )}
        <code>{expression}</code>
        <span>
          {Object.entries(values).map(([read, found], _, all) => (
            <span key={read} title={read}>
              {all.length > 1 && <span className="muted small">{read} </span>}
              <Value value={found} />{" "}
            </span>
          ))}
        </span>
      </div>
    ),
  );
}
