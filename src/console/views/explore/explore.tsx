import { type ReactNode, useEffect, useEffectEvent, useRef } from "react";
import { useSearchParams } from "react-router";
import { useConfig, useFreshConfig } from "../../api/queries.ts";
import type { Answers } from "../../api/types.ts";
import { ColumnChooser } from "../../parts/asking/columns.tsx";
import { useKnown } from "../../parts/asking/known.ts";
import { ScanStatus, useScanning } from "../../parts/asking/scanning.tsx";
import { Card, Choice, Page } from "../../parts/page.tsx";
import { usePlace } from "../../parts/place.ts";
import { GuardedButton, useMissingRight } from "../../parts/rights.tsx";
import { Failure } from "../../parts/states.tsx";
import { TimeInput } from "../../parts/time-input.tsx";
import { ConditionMenus, ConditionText } from "./condition.tsx";
import { Matches } from "./matches.tsx";
import {
  about,
  bodyOf,
  columnsOf,
  EVERYONE,
  gapIn,
  type QueryBody,
  type Question,
  questionIn,
} from "./question.ts";
import { Menu } from "./rule-row.tsx";

/** The address holds the question that was last asked, so that Back steps through questions and not keystrokes. */
export default function Explore(): ReactNode {
  const { definitions: live, entities: types } = useConfig();
  useFreshConfig();
  const missingRight = useMissingRight("query");
  const [parameters, setParameters] = useSearchParams();
  const address = parameters.get("q") ?? "";
  const asked = questionIn(address);
  const [edit, setEdit] = usePlace<{ address: string; question: Question } | null>("edit", null);
  if (edit && edit.address !== address) setEdit(null);
  const question = edit?.question ?? asked ?? EVERYONE;
  const known = useKnown(question.entity);
  const change = (part: Partial<Question>): void => setEdit({ address, question: { ...question, ...part } });

  const scanning = useScanning<QueryBody, Answers["Query"]>("/query");
  const { finished, isRunning } = scanning;
  const hasArrived = useRef(false);
  const answerAddress = useEffectEvent(() => {
    const wanted = asked && bodyOf(asked, known);
    // Coming back to the view finds its answer still there, and reading every profile again would be a waste.
    const isKept = !hasArrived.current && scanning.isFor(finished, wanted);
    hasArrived.current = true;
    if (wanted && !missingRight && !isKept) scanning.start(wanted);
    else scanning.drop();
  });
  useEffect(() => answerAddress(), [address]);

  const body = bodyOf(question, known);
  const ask = (next: Question): void => {
    const wanted = bodyOf(next, known);
    if (!wanted) return;
    const q = JSON.stringify(next);
    if (q === address) scanning.start(wanted);
    else setParameters({ q });
  };
  const staleness = (): string | undefined => {
    if (scanning.isFor(finished, body)) return undefined;
    if (isRunning) return "This is the earlier answer.";
    const cause = finished?.live === live ? "The question has" : "The live definitions have";
    return `${cause} changed since this answer. Press Count to bring it up to date.`;
  };
  const Condition = question.mode === "Menus" ? ConditionMenus : ConditionText;
  const mode = (
    <Choice
      label="How to ask"
      options={["Menus", "Text"] as const}
      value={question.mode}
      onChange={(next) => change({ mode: next })}
    />
  );

  return (
    <Page
      title="Explore"
      lead={`Ask a question of every ${question.entity || "profile"}. Nothing here changes what is stored.`}
    >
      {address && !asked && !edit && (
        <Failure error="The question in this link cannot be read. It may have been cut short." />
      )}
      <Card title="Question" aside={mode}>
        <form
          className="card-body"
          onSubmit={(event) => {
            event.preventDefault();
            ask(question);
          }}
        >
          {(types.length > 0 || question.entity) && (
            <div className="controls">
              <span className="lead">Ask about</span>
              <Menu
                label="Ask about"
                options={[
                  ["", "People"],
                  ...types.map(({ name }): [string, string] => [name, `Each ${name}`]),
                ]}
                value={question.entity ?? ""}
                onChange={(chosen) =>
                  change(
                    about(
                      types.find(({ name }) => name === chosen),
                      question,
                    ),
                  )
                }
              />
            </div>
          )}
          <Condition question={question} known={known} onChange={change} />
          <hr />
          <ColumnChooser
            known={known}
            columns={columnsOf(question, known)}
            onAdd={(column) => change({ columns: [...question.columns, column] })}
            onRemove={({ expression }) =>
              change({
                columns: question.columns.filter((column) => column.expression !== expression),
                hidden: [...new Set([...question.hidden, expression])],
              })
            }
          />
          <AsOf at={question.at} onChange={(at) => change({ at })} />
          <div className="tools">
            <GuardedButton right="query" type="submit" className="button primary" disabled={!body}>
              Count
            </GuardedButton>
            <span className="muted" role="status">
              {gapIn(question)}
            </span>
          </div>
          <ScanStatus scanning={scanning} body={body} />
        </form>
      </Card>
      {finished && asked && (
        <Matches
          finished={finished}
          staleness={staleness()}
          canSort={body !== undefined}
          onSort={(sort) => ask({ ...question, sort })}
        />
      )}
    </Page>
  );
}

function AsOf({ at, onChange }: { at: string; onChange(at: string): void }): ReactNode {
  const set = (time: number): void => onChange(new Date(time - (time % 1000)).toISOString());
  return (
    <div className="controls">
      <span className="lead">As of</span>
      <Choice
        label="When"
        options={["Now", "Another time"]}
        value={at ? "Another time" : "Now"}
        onChange={(choice) => (choice === "Now" ? onChange("") : at || set(Date.now()))}
      />
      {at && (
        <>
          <TimeInput time={Date.parse(at)} onChange={set} />
          <span className="muted small">In your time zone. Windows count back from then.</span>
        </>
      )}
    </div>
  );
}
