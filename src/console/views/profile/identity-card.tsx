import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import type { Explanation, Link, Profile } from "../../api/types.ts";
import { counted, dateAndTime } from "../../parts/format.ts";
import { IdentifierLink, SetAside, spelled } from "../../parts/identifier.tsx";
import { Card } from "../../parts/page.tsx";
import { GuardedButton } from "../../parts/rights.tsx";
import { Loaded } from "../../parts/states.tsx";
import type { Change } from "./changes.ts";
import { Graph, keyOf, type Standing, standingOf } from "./graph.tsx";

const FIRST_LINKS = 3;
const BADGES: Record<Standing, string> = {
  counts: "",
  merged: "badge accent",
  shared: "badge warn",
  ignored: "badge bad",
};

export function IdentityCard({
  profile,
  explanation,
  onChange,
}: {
  profile: Profile;
  explanation: UseQueryResult<Explanation>;
  onChange(change: Change): void;
}): ReactNode {
  const legend = Object.keys(BADGES).map((standing) => (
    <span key={standing} className={`legend ${standing}`}>
      {standing}
    </span>
  ));
  return (
    <Card title="Identity" aside={legend}>
      <Loaded query={explanation}>
        {({ links, ignored }) => (
          <Links profile={profile} standing={links} ignored={ignored} onChange={onChange} />
        )}
      </Loaded>
    </Card>
  );
}

function Links({
  profile,
  standing,
  ignored,
  onChange,
}: {
  profile: Profile;
  standing: Link[];
  ignored: Link[];
  onChange(change: Change): void;
}): ReactNode {
  const links = useMemo(() => [...standing, ...ignored], [standing, ignored]);
  const [selected, select] = useState<string>();
  const [showsAll, setShowsAll] = useState(false);
  const own = new Set(profile.identifiers.filter(({ shared }) => !shared).map(spelled));
  const listed = links.filter(
    (link, place) => showsAll || place < FIRST_LINKS || isCorrection(link) || keyOf(link) === selected,
  );
  return (
    <>
      <Graph profile={profile} links={links} selected={selected} onSelect={select} />
      <ul className="links" aria-label="Links">
        {listed.map((link) => {
          const key = keyOf(link);
          const state = standingOf(link, profile);
          const End = link.rule && !isCorrection(link) ? SetAside : IdentifierLink;
          return (
            <li key={key} className={key === selected ? "selected" : undefined} onFocus={() => select(key)}>
              <div>
                <div className="chips">
                  {link.identifiers.map((identifier) => (
                    <End key={identifier} identifier={identifier} />
                  ))}
                  {state !== "counts" && (
                    <span className={BADGES[state]}>{link.rule ? `${state}: ${link.rule}` : state}</span>
                  )}
                </div>
                <p className="muted small">
                  <Evidence link={link} /> <bdi>{link.reason}</bdi>
                  {link.rule === "unlink" &&
                    link.identifiers.every((each) => own.has(each)) &&
                    " Other links still keep the two in one profile."}
                </p>
              </div>
              {(isCorrection(link) || !link.rule) && (
                <GuardedButton
                  right="correct"
                  className="button small"
                  onClick={() => onChange(changeOf(link))}
                >
                  {isCorrection(link) ? "Undo…" : "Unlink…"}
                </GuardedButton>
              )}
            </li>
          );
        })}
      </ul>
      {listed.length < links.length && (
        <button type="button" className="more" onClick={() => setShowsAll(true)}>
          Show all {counted(links.length, "link")}
        </button>
      )}
    </>
  );
}

function isCorrection({ by, rule }: Link): boolean {
  return by === "merge" || rule === "unlink";
}

function changeOf(link: Link): Change {
  const pair = link.identifiers;
  if (!isCorrection(link)) return { kind: "unlink", pair };
  return { kind: "undo", correction: { name: link.rule === "unlink" ? "unlink" : "merge", pair } };
}

function Evidence({ link: { by, event } }: { link: Link }): ReactNode {
  if (by === "merge") return "Merged by an operator.";
  if (!event) return "The event that made it was not found.";
  return (
    <span title={`Event ${event.id}`}>
      Made by <bdi className="strong">{event.event}</bdi> on {dateAndTime(event.time)}.
    </span>
  );
}
