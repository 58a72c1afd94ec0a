import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { call, hasStatus } from "../../api/http.ts";
import { useSearch } from "../../api/queries.ts";
import type { Answers, Profile } from "../../api/types.ts";
import { Confirm } from "../../parts/confirm.tsx";
import { counted } from "../../parts/format.ts";
import { useSettled } from "../../parts/hooks.ts";
import { Identifier, strongestOf } from "../../parts/identifier.tsx";
import { ProfileSummary } from "../../parts/profile-summary.tsx";
import { Failure, Loaded, Notice, ReadFailure } from "../../parts/states.tsx";
import { type Correction, type Pair, showWhatChanged, usePreview } from "./changes.ts";

type Foresight = Answers["Foresight"];

interface DialogProps {
  onDone(correction: Correction): void;
  onClose(): void;
}

export function MergeDialog({ profile, onDone, onClose }: DialogProps & { profile: Profile }): ReactNode {
  const [typed, setTyped] = useState("");
  const [chosen, choose] = useState<string>();
  const value = useSettled(typed.trim());
  const found = useSearch(value, { isCostly: true });
  const matches = value === typed.trim() ? found.data?.profiles : undefined;
  const others = matches?.filter(({ id }) => id !== profile.id) ?? [];
  const other = others.length === 1 ? others[0] : others.find(({ id }) => id === chosen);
  const pair: Pair | undefined = other && [strongestOf(profile), strongestOf(other)];
  const foresight = usePreview<Foresight>(pair ? "/merges/preview" : null, { identifiers: pair });
  const correction = { name: "merge", pair } as Correction;
  return (
    <Confirm
      title="Merge with another profile"
      verb="Merge"
      subject={`${value} ${chosen}`}
      isReady={foresight.data?.refusal === null}
      act={() => make(correction, foresight.data)}
      onDone={() => onDone(correction)}
      onClose={onClose}
    >
      <label className="field">
        The other profile's user id, email or profile id
        <input value={typed} autoComplete="off" onChange={({ target }) => setTyped(target.value)} />
      </label>
      <ReadFailure query={found} />
      {matches && others.length === 0 && (
        <p className="muted">
          {matches.length > 0
            ? "That identifier is already this profile's."
            : "No profile has that identifier."}
        </p>
      )}
      {others.length > 1 ? (
        <Candidates profiles={others} chosen={chosen} onChoose={choose} />
      ) : (
        other && <ProfileSummary profile={other} />
      )}
      {other && (
        <Outcome
          foresight={foresight}
          ifOne="They will be this one profile, with every figure worked out again:"
          ifSame="They are in one profile already."
        />
      )}
      <p className="muted small">
        No event moves, so you can undo it. Webhooks that are sent meanwhile stay sent.
      </p>
    </Confirm>
  );
}

interface CandidatesProps {
  profiles: Profile[];
  chosen: string | undefined;
  onChoose(id: string): void;
}

function Candidates({ profiles, chosen, onChoose }: CandidatesProps): ReactNode {
  return (
    <fieldset className="candidates">
      <legend>Several profiles have that identifier. Choose one.</legend>
      {profiles.map((profile) => (
        <label key={profile.id} className="tick">
          <input
            type="radio"
            name="candidate"
            checked={profile.id === chosen}
            onChange={() => onChoose(profile.id)}
          />
          <ProfileSummary profile={profile} />
        </label>
      ))}
    </fieldset>
  );
}

export function UnlinkDialog({ pair, onDone, onClose }: DialogProps & { pair: Pair }): ReactNode {
  const foresight = usePreview<Foresight>("/unlinks/preview", { identifiers: pair });
  const correction: Correction = { name: "unlink", pair };
  return (
    <Confirm
      title="Unlink two identifiers"
      verb={foresight.data?.changesNothing ? "Unlink anyway" : "Unlink"}
      isReady={foresight.data?.refusal === null}
      act={() => make(correction, foresight.data)}
      onDone={() => onDone(correction)}
      onClose={onClose}
    >
      <p>
        The link between <Ends pair={pair} /> will be ignored, now and for later events.
      </p>
      <Outcome
        foresight={foresight}
        ifOne="Their events will be in this one profile:"
        ifSame="This separates nothing, because other links still join the two. To part them, unlink those as well."
      />
      <p className="muted small">Each event stays with its strongest identifier. You can undo it.</p>
    </Confirm>
  );
}

export function UndoDialog({
  correction,
  onDone,
  onClose,
}: DialogProps & { correction: Correction }): ReactNode {
  const { name, pair } = correction;
  return (
    <Confirm
      title={`Undo the ${name}`}
      verb="Undo"
      act={() => undo(correction)}
      onDone={() => onDone(correction)}
      onClose={onClose}
    >
      <p>
        The profiles of <Ends pair={pair} /> will be exactly what they would have been without the {name}.
      </p>
    </Confirm>
  );
}

export function Ends({ pair: [a, b] }: { pair: Pair }): ReactNode {
  return (
    <>
      <Identifier identifier={a} /> and <Identifier identifier={b} />
    </>
  );
}

interface OutcomeProps {
  foresight: UseQueryResult<Foresight>;
  /** Introduces the result if it is one profile. */
  ifOne: string;
  /** The warning if nothing would change. */
  ifSame: string;
}

function Outcome({ foresight, ifOne, ifSame }: OutcomeProps): ReactNode {
  return (
    <Loaded query={foresight}>
      {({ profiles, refusal, changesNothing }) =>
        refusal ? (
          <Failure error={refusal} />
        ) : (
          <>
            {changesNothing ? (
              <Notice isWarning>{ifSame}</Notice>
            ) : (
              <p className="strong">
                {profiles.length === 1 ? ifOne : `There will be ${counted(profiles.length, "profile")}:`}
              </p>
            )}
            {profiles.map((profile) => (
              <ProfileSummary key={profile.id} profile={profile} />
            ))}
          </>
        )
      }
    </Loaded>
  );
}

async function make({ name, pair }: Correction, shown: Foresight | undefined): Promise<void> {
  await call(`/${name}s`, { method: "POST", body: { identifiers: pair, version: shown?.version } }).catch(
    showWhatChanged,
  );
}

async function undo({ name, pair }: Correction): Promise<void> {
  await call(`/${name}s`, { method: "DELETE", body: { identifiers: pair } }).catch((error) => {
    // It has been undone already, perhaps by an attempt whose answer was lost.
    if (!hasStatus(error, 404)) throw error;
  });
}
