import { ArrowDown, ArrowUp } from "lucide-react";
import type { ReactNode } from "react";
import { useIdentifiers } from "../../api/queries.ts";
import type { Answers, Json } from "../../api/types.ts";
import { ENTITY_COLUMN, PROFILE_COLUMN } from "../../parts/asking/columns.tsx";
import { CsvDownload } from "../../parts/asking/csv-download.tsx";
import type { Finished } from "../../parts/asking/scanning.tsx";
import { EntityLink } from "../../parts/entity.tsx";
import { countedRows, cut, dateAndTime, number, oneLine } from "../../parts/format.ts";
import { ProfileLink } from "../../parts/identifier.tsx";
import { Card, Table } from "../../parts/page.tsx";
import { Notice } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";
import type { QueryBody } from "./question.ts";
import { Menu } from "./rule-row.tsx";

const MAX_CELL_CHARACTERS = 200;

interface MatchesProps {
  finished: Finished<QueryBody, Answers["Query"]>;
  /** Why the answer is not to the question in view, if it is not. */
  staleness: string | undefined;
  /** Sorting asks the question in view again, which cannot be done while it has a gap. */
  canSort: boolean;
  onSort(sort: string): void;
}

export function Matches({
  finished: { body, answer, time },
  staleness,
  canSort,
  onSort,
}: MatchesProps): ReactNode {
  const { sort = "", limit, ...question } = body;
  const { count, rows } = answer;
  const type = body.entity;
  const names = Object.keys(body.select);
  const identifiers = useIdentifiers(type ? [] : rows.map(({ id }) => String(id)));
  const first = type ? ENTITY_COLUMN : PROFILE_COLUMN;
  const orders = names.flatMap((name): [string, string][] => [
    [name, `${name}, ascending`],
    [`-${name}`, `${name}, descending`],
  ]);
  const heading = (name: string): ReactNode => {
    if (name === first) return <th key={name}>{name}</th>;
    const order = sort === name ? "ascending" : sort === `-${name}` ? "descending" : undefined;
    const Arrow = order === "ascending" ? ArrowUp : ArrowDown;
    return (
      <th key={name} aria-sort={order}>
        <button
          type="button"
          className="sorter"
          disabled={!canSort}
          onClick={() => onSort(order === "ascending" ? `-${name}` : name)}
        >
          <bdi>{name}</bdi>
          {order && <Arrow aria-hidden />}
        </button>
      </th>
    );
  };
  // A narrow table has no headings to press, so there is a menu too.
  const sorter = canSort && count > 1 && names.length > 0 && (
    <Menu label="Sort by" options={[["", "Not sorted"], ...orders]} value={sort} onChange={onSort} />
  );
  return (
    <div className="matches" aria-busy={staleness !== undefined}>
      <Card title="Matches" aside={sorter}>
        {staleness && <Notice isWarning>{staleness}</Notice>}
        <div className="card-body tally">
          <div>
            <p className={staleness ? "figure outdated" : "figure"}>
              {countedRows(count, type !== undefined)}
            </p>
            <p className="muted small">
              {body.at && `As of ${dateAndTime(body.at)}${type ? "" : ", with today's identity"}. `}
              Counted <Time time={time} />.
              {rows.length < count && ` The table has the first ${number(rows.length)}, and the CSV has all.`}
              {sort && count > 1 && " The CSV is not sorted."}
            </p>
          </div>
          <CsvDownload
            fileName="matches"
            question={question}
            isDisabled={staleness !== undefined || count === 0}
          />
        </div>
        {rows.length > 0 && (
          <Table label="Matches" columns={[first, ...names]} heading={heading}>
            {rows.map((row) => {
              const id = String(row.id);
              return (
                <tr key={id}>
                  <td>
                    {type ? (
                      <EntityLink entity={{ type, key: id }} at={body.at} />
                    ) : (
                      <ProfileLink id={id} identifier={identifiers[id]} at={body.at} />
                    )}
                  </td>
                  {names.map((name) => (
                    <td key={name} data-label={name}>
                      {identifiers[id] !== null && <Cell value={row[name]} />}
                    </td>
                  ))}
                </tr>
              );
            })}
          </Table>
        )}
      </Card>
    </div>
  );
}

function Cell({ value }: { value: Json | undefined }): ReactNode {
  if (value === null || value === undefined) return <span className="muted">–</span>;
  return <bdi>{cut(typeof value === "string" ? value : oneLine(value), MAX_CELL_CHARACTERS)}</bdi>;
}
