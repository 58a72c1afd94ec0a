import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useMemo, useState } from "react";
import { useConfig } from "../../api/queries.ts";
import type { Explanation, Link, Profile } from "../../api/types.ts";
import { counted, dateAndTime } from "../../parts/format.ts";
import { IdentifierLink, SetAside } from "../../parts/identifier.tsx";
import { Card } from "../../parts/page.tsx";
import { Loaded } from "../../parts/states.tsx";
import { UndoDialog, UnlinkDialog } from "./dialogs.tsx";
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
}: {
  profile: Profile;
  explanation: UseQueryResult<Explanation>;
}): ReactNode {
  const legend = Object.keys(BADGES).map((standing) => (
    <span key={standing} className={`legend ${standing}`}>
      {standing}
    </span>
  ));
  return (
    <Card title="Identity" aside={legend}>
      <Loaded query={explanation}>
        {({ links, ignored }) => <Links profile={profile} standing={links} ignored={ignored} />}
      </Loaded>
    </Card>
  );
}

function Links({
  profile,
  standing,
  ignored,
}: {
  profile: Profile;
  standing: Link[];
  ignored: Link[];
}): ReactNode {
  const links = useMemo(() => [...standing, ...ignored], [standing, ignored]);
  const [selected, select] = useState<string>();
  const [showsAll, setShowsAll] = useState(false);
  const [changing, setChanging] = useState<Link>();
  const mayChange = useConfig().access === "all";
  const listed = links.filter((link, place) => showsAll || place < FIRST_LINKS || keyOf(link) === selected);
  const Dialog = changing && isCorrection(changing) ? UndoDialog : UnlinkDialog;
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
                </p>
              </div>
              {mayChange && (isCorrection(link) || !link.rule) && (
                <button type="button" className="button small" onClick={() => setChanging(link)}>
                  {isCorrection(link) ? "Undo…" : "Unlink…"}
                </button>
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
      {changing && <Dialog link={changing} onClose={() => setChanging(undefined)} />}
    </>
  );
}

function isCorrection({ by, rule }: Link): boolean {
  return by === "merge" || rule === "unlink";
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
