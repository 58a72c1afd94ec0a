import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { RotateCcw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { call } from "../../api/http.ts";
import { useApi, useConfig, useSearch } from "../../api/queries.ts";
import type { Answers, Preview } from "../../api/types.ts";
import { useSettled, useTypedParameter } from "../../parts/hooks.ts";
import { Card, Page } from "../../parts/page.tsx";
import { Empty, Failure, Loaded } from "../../parts/states.tsx";
import { CopyButton } from "../../parts/values.tsx";
import { Editor } from "./editor.tsx";
import { ChosenResult, SampleResult } from "./results.tsx";

const DRAFT_ITEM = "backstitch draft";
const STARTER = `attributes:
  events_7d: { aggregate: count, window: 7d }
audiences:
  active: events_7d > 0
`;

export default function Playground(): ReactNode {
  const { definitions, vocabulary, access } = useConfig();
  const inForce = definitions || STARTER;
  const [text, setText] = useState(() => sessionStorage.getItem(DRAFT_ITEM) ?? inForce);
  const [resets, setResets] = useState(0);
  const [typed, value, choose] = useTypedParameter("profile");
  const found = useSearch(value);
  const profile = found.data?.profiles[0]?.id;
  const events = [
    useApi<Answers["LatestEvents"]>("/events?limit=300", { isCostly: true }),
    useApi<Answers["EventPage"]>(profile ? `/profiles/${profile}/events` : null, { isCostly: true }),
  ].flatMap(({ data }) => data?.events ?? []);

  const body = { definitions: useSettled(text), profile };
  const answer = useQuery({
    queryKey: ["preview", body],
    queryFn: ({ signal }) => call<Answers["Preview"]>("/preview", { method: "POST", body, signal }),
    enabled: access === "all",
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
  });
  const problem = answer.data && "problem" in answer.data ? answer.data.problem : undefined;
  // The last results stay in view while the draft is broken.
  const [preview, setPreview] = useState<Preview>();
  if (answer.data && "sample" in answer.data && answer.data !== preview) setPreview(answer.data);

  const edit = (next: string): void => {
    sessionStorage.setItem(DRAFT_ITEM, next);
    setText(next);
  };
  const reset = (): void => {
    sessionStorage.removeItem(DRAFT_ITEM);
    setText(inForce);
    setResets(resets + 1);
  };
  const tools = (
    <>
      <button type="button" className="button" disabled={text === inForce} onClick={reset}>
        <RotateCcw aria-hidden /> Reset
      </button>
      <CopyButton text={text} label="Copy the YAML" />
    </>
  );
  const results = (show: (shown: Preview) => ReactNode): ReactNode => {
    if (access !== "all") return <Empty title="Trying a draft needs the secret key" />;
    if (problem && !preview) return <Empty title="Mend the draft to see its results" />;
    return <Loaded query={{ data: preview, error: answer.error, refetch: answer.refetch }}>{show}</Loaded>;
  };
  const chooser = (
    <input
      type="search"
      aria-label="Profile"
      placeholder="Any identifier"
      value={typed}
      onChange={({ target }) => choose(target.value)}
    />
  );

  return (
    <Page
      title="Playground"
      lead="Try attributes and audiences on stored profiles. Nothing here changes what is stored."
      tools={tools}
    >
      <div className="columns">
        <div className="sticky">
          <Card title="Draft" aside="Ctrl-Space completes">
            <Editor
              key={resets}
              text={text}
              problem={problem}
              knowledge={{ vocabulary, events }}
              onChange={edit}
            />
            {problem && <Failure error={`Line ${problem.line}: ${problem.message}`} />}
          </Card>
        </div>
        <div className="stack" aria-busy={answer.isFetching || problem !== undefined}>
          <Card title="On a sample">
            {results(({ sample }) => (
              <SampleResult sample={sample} onChoose={choose} />
            ))}
          </Card>
          <Card title="On one profile" aside={chooser}>
            {results(({ chosen }) => (
              <ChosenResult chosen={chosen} matches={found.data?.profiles} />
            ))}
          </Card>
        </div>
      </div>
    </Page>
  );
}
