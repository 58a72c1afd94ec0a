import type { ReactNode } from "react";
import { useConfig } from "../../api/queries.ts";
import { type Difference, isUsedBy, withLiveDefinition } from "../../parts/definitions.ts";
import { Card } from "../../parts/page.tsx";
import { Empty } from "../../parts/states.tsx";
import { CopyButton } from "../../parts/values.tsx";
import type { Draft } from "./draft.ts";

const BADGES = { added: "badge good", changed: "badge warn", removed: "badge bad" };

interface GoingLiveProps {
  draft: Draft;
  /** Undefined while the draft is not YAML. */
  changes: Difference[] | undefined;
}

/** What putting the draft in force would change, and how to do it. */
export function GoingLive({ draft, changes }: GoingLiveProps): ReactNode {
  return (
    <Card title="Difference from what is live" aside={<CopyButton text={draft.text} label="Copy the YAML" />}>
      {changes?.length ? (
        <>
          <ul className="links">
            {changes.map((difference) => (
              <Row key={`${difference.section} ${difference.name}`} difference={difference} draft={draft} />
            ))}
          </ul>
          <h3 className="session">To go live</h3>
          <ol className="card-body numbered">
            <li>
              Copy the YAML over <code>attributes</code> and <code>audiences</code> in{" "}
              <code>backstitch.yaml</code>. Put back any comments and environment variables that the file had
              there.
            </li>
            <li>
              Run <code>backstitch check</code>. It also checks the actions' payloads, which are not shown
              here.
            </li>
            <li>
              Run <code>backstitch reload</code> for each server.
            </li>
          </ol>
        </>
      ) : (
        <Empty title={changes ? "The draft is the same as what is live" : "Mend the draft to compare it"} />
      )}
    </Card>
  );
}

function Row({ difference, draft }: { difference: Difference; draft: Draft }): ReactNode {
  const { actions, definitions } = useConfig();
  const { section, name, change } = difference;
  const users = actions.filter((action) => isUsedBy(action, difference)).map((action) => action.name);
  return (
    <li>
      <div>
        <div className="chips">
          <span className={BADGES[change]}>{change}</span>
          <span className="muted">{section === "audiences" ? "audience" : "attribute"}</span>
          <bdi className="strong">{name}</bdi>
        </div>
        {users.length > 0 && (
          <p className={change === "removed" ? "bad small" : "muted small"}>
            {change === "removed" ? "Actions that would break" : "Actions that use it"}:{" "}
            <bdi>{users.join(", ")}</bdi>
          </p>
        )}
      </div>
      {change !== "added" && (
        <button
          type="button"
          className="button small"
          onClick={() => draft.replace(withLiveDefinition(draft.text, definitions, difference))}
        >
          Keep the live one
        </button>
      )}
    </li>
  );
}
