import type { ReactNode } from "react";
import type { Preview, Profile } from "../../api/types.ts";
import { counted, number, percent } from "../../parts/format.ts";
import { Identifier, ProfileLink, strongestOf } from "../../parts/identifier.tsx";
import { Table } from "../../parts/page.tsx";
import { AudienceBadges } from "../../parts/profile-summary.tsx";
import { Empty } from "../../parts/states.tsx";
import { Values } from "../../parts/values.tsx";
import { Verdicts } from "../../parts/verdicts.tsx";

const SHOWN_PROFILES = 5;

export function SampleResult({
  sample,
  onChoose,
}: {
  sample: Preview["sample"];
  onChoose(value: string): void;
}): ReactNode {
  const { size, isEveryone, audiences, profiles } = sample;
  if (size === 0) return <Empty title="No profiles are stored yet" />;
  return (
    <>
      <Table label="Audiences in the sample" columns={["Audience", "Now", "With the draft", "Share"]}>
        {audiences.map(({ name, members, membersNow }) => (
          <tr key={name}>
            <td>
              <bdi className="strong">{name}</bdi>
            </td>
            <td className="muted">{membersNow === null ? "new" : number(membersNow)}</td>
            <td className={members === membersNow ? undefined : "changed"}>{number(members)}</td>
            <td>
              <meter value={members} max={size} aria-hidden /> {percent(members, size)}
            </td>
          </tr>
        ))}
      </Table>
      <h3 className="session">
        {isEveryone ? `All ${counted(size, "profile")}` : `${counted(size, "profile")} at random`}
        <span className="muted">those that would change come first</span>
      </h3>
      <ul className="link-list">
        {profiles.slice(0, SHOWN_PROFILES).map((profile) => (
          <li key={profile.id}>
            <button type="button" onClick={() => onChoose(strongestOf(profile))}>
              <Identifier identifier={strongestOf(profile)} />
              <span className="chips">
                <AudienceBadges names={profile.audiences} />
              </span>
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}

interface ChosenProps {
  chosen: Preview["chosen"];
  /** The profiles that match what has been typed. The first is the one that was previewed. */
  matches: Profile[] | undefined;
}

export function ChosenResult({ chosen, matches }: ChosenProps): ReactNode {
  if (!matches)
    return <Empty title="Choose a profile">Pick one from the sample, or type an identifier.</Empty>;
  if (matches.length === 0) return <Empty title="No profile has that identifier" />;
  if (!chosen || chosen.profile.id !== matches[0]?.id)
    return <Empty title="Waiting for a valid draft's results" />;
  return (
    <>
      <div className="card-body chips">
        <ProfileLink id={chosen.profile.id} identifier={strongestOf(chosen.profile)} />
        {matches.length > 1 && (
          <span className="muted small">The first of {matches.length} that have that value</span>
        )}
      </div>
      <Verdicts verdicts={chosen.audiences} />
      <h3 className="session">Attributes</h3>
      <Values values={chosen.profile.attributes} empty="The draft has no attributes" />
    </>
  );
}
