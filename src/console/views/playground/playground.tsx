import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { RotateCcw, Undo2 } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { call } from "../../api/http.ts";
import { useApi, useConfig, useFreshConfig, useSearch } from "../../api/queries.ts";
import type { Answers, Preview } from "../../api/types.ts";
import { entityNamesOf, sampleEntities } from "../../parts/asking/entity-names.ts";
import { definitionsIn, differences } from "../../parts/definitions.ts";
import { useSettled, useTypedParameter } from "../../parts/hooks.ts";
import { Card, Page } from "../../parts/page.tsx";
import { useMissingRight } from "../../parts/rights.tsx";
import { Empty, Failure, Loaded, Notice } from "../../parts/states.tsx";
import { useDraft } from "./draft.ts";
import { Editor } from "./editor.tsx";
import { Everyone } from "./everyone.tsx";
import { GoingLive } from "./going-live.tsx";
import { hintsFor } from "./hints.ts";
import { ChosenResult, SampleResult } from "./results.tsx";

const STARTER = `attributes:
  events_7d: { aggregate: count, window: 7d }
audiences:
  active: events_7d > 0
`;

export default function Playground(): ReactNode {
  const config = useConfig();
  const { definitions, vocabulary } = config;
  useFreshConfig();
  const missingRight = useMissingRight("query");
  const inForce = definitions || STARTER;
  const draft = useDraft(inForce);
  const settled = useSettled(draft.text);
  const [typed, value, choose] = useTypedParameter("profile");
  const found = useSearch(value);
  const profile = found.data?.profiles[0]?.id;

  const body = { definitions: settled, profile };
  const answer = useQuery({
    // The answer compares the draft with what is live.
    queryKey: ["preview", body, definitions],
    queryFn: ({ signal }) => call<Answers["Preview"]>("/preview", { method: "POST", body, signal }),
    enabled: !missingRight,
    placeholderData: keepPreviousData,
    refetchOnWindowFocus: false,
  });
  const problem = answer.data && "problem" in answer.data ? answer.data.problem : undefined;
  // The last results stay in view while the draft is broken.
  const [preview, setPreview] = useState<Preview>();
  if (answer.data && "sample" in answer.data && answer.data !== preview) setPreview(answer.data);

  // The latest events begin when the server started, so one person's history adds to what is known.
  const example = profile ?? preview?.sample.profiles[0]?.id;
  const latest = useApi<Answers["LatestEvents"]>("/events?limit=300", { isCostly: true });
  const history = useApi<Answers["EventPage"]>(example ? `/profiles/${example}/events` : null, {
    isCostly: true,
    isSteady: true,
  });
  const events = [latest, history].flatMap(({ data }) => data?.events ?? []);
  const { data: entities } = useQuery({
    queryKey: ["sampled entities", config.entities],
    queryFn: ({ signal }) =>
      sampleEntities(
        config.entities,
        { profiles: preview?.sample.profiles ?? [], events: latest.data?.events ?? [] },
        signal,
      ),
    enabled: preview !== undefined && latest.data !== undefined,
    staleTime: Number.POSITIVE_INFINITY,
  });

  const live = useMemo(() => definitionsIn(definitions) ?? [], [definitions]);
  const drafted = useMemo(() => definitionsIn(draft.text), [draft.text]);
  const changes = drafted && differences(live, drafted);
  const removed = changes?.filter(({ change }) => change === "removed").map(({ name }) => name) ?? [];
  // A name that is still being typed is not misspelt.
  const isAtRest = settled === draft.text && !problem;
  const hints =
    isAtRest && drafted && preview && entities
      ? hintsFor(drafted, live, { events, profiles: preview.sample.profiles, entities })
      : [];

  const isBehind = answer.isFetching || problem !== undefined;
  const { discarded } = draft;
  const tools =
    discarded === null ? (
      <button type="button" className="button" disabled={draft.text === inForce} onClick={draft.reset}>
        <RotateCcw aria-hidden /> Reset
      </button>
    ) : (
      <button type="button" className="button" onClick={() => draft.replace(discarded)}>
        <Undo2 aria-hidden /> Undo the reset
      </button>
    );
  const results = (show: (shown: Preview) => ReactNode): ReactNode => {
    if (missingRight) return <Empty title={missingRight}>Trying a draft needs it.</Empty>;
    if (problem && !preview) return <Empty title="Mend the draft to see its results" />;
    return <Loaded query={{ data: preview, error: answer.error, refetch: answer.refetch }}>{show}</Loaded>;
  };
  const chooser = (
    <input
      type="search"
      aria-label="Profile"
      placeholder="Any identifier"
      disabled={missingRight !== undefined}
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
          <Card title="Draft" aside="Ctrl-Space offers names; ↓ and Enter take one">
            <Editor
              key={draft.revision}
              text={draft.text}
              problem={problem}
              knowledge={{ vocabulary, events, entityNames: entityNamesOf(config, entities ?? []) }}
              onChange={draft.edit}
            />
            {problem && <Failure error={`Line ${problem.line}: ${problem.message}`} />}
            {!problem && removed.length > 0 && (
              <Notice isWarning>
                <span>
                  Going live with this draft would delete <bdi>{removed.join(", ")}</bdi>.
                </span>
              </Notice>
            )}
            {hints.map((hint) => (
              <Notice key={hint} isWarning>
                {hint}
              </Notice>
            ))}
          </Card>
        </div>
        <div className="stack">
          <div aria-busy={isBehind}>
            <Card title="On a sample">
              {results(({ sample }) => (
                <SampleResult sample={sample} onChoose={choose} />
              ))}
            </Card>
          </div>
          <Everyone draft={draft.text} isBroken={problem !== undefined} />
          <div aria-busy={isBehind}>
            <Card title="On one profile" aside={chooser}>
              {results(({ chosen }) => (
                <ChosenResult chosen={chosen} matches={found.data?.profiles} />
              ))}
            </Card>
          </div>
          <GoingLive draft={draft} changes={changes} />
        </div>
      </div>
    </Page>
  );
}
