import { type ReactNode, useEffect, useMemo, useRef } from "react";
import { useConfig } from "../../api/queries.ts";
import type { Link, Profile } from "../../api/types.ts";
import { counted, cut, dateAndTime } from "../../parts/format.ts";
import { KIND_ICONS, kindOf, partsOf, spelled } from "../../parts/identifier.tsx";
import { layOut } from "./graph-layout.ts";

const MAX_NODES = 80;
const LABEL_CHARACTERS = 17;
/** The graph would be unreadable if it were any smaller, so it scrolls instead. */
const MIN_SCALE = 0.9;

export type Standing = "counts" | "merged" | "shared" | "ignored";

export function standingOf({ rule, by, identifiers }: Link, profile: Profile): Standing {
  if (rule) return "ignored";
  if (by === "merge") return "merged";
  return profile.identifiers.some((each) => each.shared && identifiers.includes(spelled(each)))
    ? "shared"
    : "counts";
}

export function keyOf({ identifiers, by }: Link): string {
  return JSON.stringify([identifiers, by]);
}

interface GraphProps {
  profile: Profile;
  links: Link[];
  /** The key of a link. */
  selected?: string | undefined;
  onSelect?(key: string): void;
}

/** The identity graph. The list of links beside it gives the same information to keyboards and screen readers. */
export function Graph({ profile, links, selected, onSelect }: GraphProps): ReactNode {
  const config = useConfig();
  const { drawn, hidden, layout } = useMemo(() => {
    const all = [
      ...new Set([...profile.identifiers.map(spelled), ...links.flatMap(({ identifiers }) => identifiers)]),
    ];
    const nodes = all.slice(0, MAX_NODES);
    const inside = links.filter(({ identifiers }) => identifiers.every((each) => nodes.includes(each)));
    return {
      drawn: inside,
      hidden: all.length - nodes.length,
      layout: layOut(
        nodes,
        inside.map(({ identifiers }) => identifiers),
      ),
    };
  }, [profile.identifiers, links]);
  const { width, height, places } = layout;
  const roles = new Map(profile.identifiers.map((each) => [spelled(each), each.shared ? "shared" : "own"]));
  const frame = useRef<HTMLDivElement>(null);
  // A graph that is larger than its frame starts at its middle, where the strongest identifier usually is.
  useEffect(() => {
    const { clientWidth, clientHeight, scrollWidth, scrollHeight } = frame.current as HTMLDivElement;
    if (width > 0)
      frame.current?.scrollTo((scrollWidth - clientWidth) / 2, (scrollHeight - clientHeight) / 2);
  }, [width]);

  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it */}
      <div ref={frame} className="graph" tabIndex={0}>
        <svg
          width={width}
          height={height}
          style={{ minWidth: width * MIN_SCALE }}
          viewBox={`0 0 ${width} ${height}`}
          role="img"
          aria-label={`${counted(places.size, "identifier")}, with ${counted(drawn.length, "link")}`}
        >
          {drawn.map((link) => {
            const [a, b] = link.identifiers.map((each) => places.get(each));
            const ends = { x1: a?.x, y1: a?.y, x2: b?.x, y2: b?.y };
            const key = keyOf(link);
            return (
              // biome-ignore lint/a11y/noStaticElementInteractions: it only marks a row of the list
              <g
                key={key}
                className={`edge ${standingOf(link, profile)} ${key === selected ? "selected" : ""}`}
                onClick={() => onSelect?.(key)}
              >
                <title>
                  {[link.event && `${link.event.event}, ${dateAndTime(link.event.time)}`, link.reason]
                    .filter(Boolean)
                    .join("\n") || "No event"}
                </title>
                <line {...ends} className="target" />
                <line {...ends} />
              </g>
            );
          })}
          {[...places].map(([identifier, { x, y }]) => {
            const { type, value } = partsOf(identifier);
            const kind = kindOf(config, identifier);
            const Icon = KIND_ICONS[kind];
            const role = roles.get(identifier) ?? "outside";
            return (
              <g key={identifier} className={`node ${kind} ${role}`} transform={`translate(${x} ${y})`}>
                <title>{identifier}</title>
                <circle r={18} />
                <Icon x={-8} y={-8} size={16} />
                <text y={33}>{cut(value, LABEL_CHARACTERS)}</text>
                <text y={46} className="type">
                  {role === "own" ? type : `${type}, ${role}`}
                </text>
              </g>
            );
          })}
        </svg>
      </div>
      {hidden > 0 && (
        <p className="card-body muted small">{counted(hidden, "more identifier")} in the list below.</p>
      )}
    </>
  );
}
