import type { ReactNode } from "react";
import type { Profile } from "../api/types.ts";
import { counted } from "./format.ts";
import { Identifier, spelled } from "./identifier.tsx";
import { Time } from "./values.tsx";

const SHOWN_IDENTIFIERS = 5;

export function ProfileSummary({ profile }: { profile: Profile }): ReactNode {
  const { identifiers, audiences, eventCount, lastSeen } = profile;
  // Other people's events may be at stake on a shared identifier, so none is left out.
  const shown = identifiers.filter(({ shared }, place) => shared || place < SHOWN_IDENTIFIERS);
  const hidden = identifiers.length - shown.length;
  return (
    <div className="profile-summary">
      <div className="chips">
        {shown.map((identifier) => (
          <span key={spelled(identifier)} className="chips">
            <Identifier identifier={spelled(identifier)} />
            {identifier.shared && <span className="badge warn">Shared</span>}
          </span>
        ))}
        {hidden > 0 && <span className="muted small">and {hidden} more</span>}
      </div>
      <div className="chips muted small">
        <span>
          {counted(eventCount, "event")}, the last <Time time={lastSeen} />
        </span>
        <AudienceBadges names={audiences} />
      </div>
    </div>
  );
}

export function AudienceBadges({ names }: { names: string[] }): ReactNode {
  return names.map((name) => (
    <bdi key={name} className="badge good">
      {name}
    </bdi>
  ));
}
