import type { UseQueryResult } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useNavigate } from "react-router";
import { call } from "../../api/http.ts";
import { queryClient, useSearch } from "../../api/queries.ts";
import type { Answers, Link, Profile } from "../../api/types.ts";
import { Confirm } from "../../parts/confirm.tsx";
import { counted } from "../../parts/format.ts";
import { useSettled } from "../../parts/hooks.ts";
import { Identifier, strongestOf } from "../../parts/identifier.tsx";
import { ProfileSummary } from "../../parts/profile-summary.tsx";
import { Failure, Loaded, ReadFailure } from "../../parts/states.tsx";
import { type Facts, useFacts } from "./facts.ts";

type Correction = "merges" | "unlinks";
type Pair = [string, string];

interface OfProfile {
  profile: Profile;
  onClose(): void;
}

interface OfLink {
  link: Link;
  onClose(): void;
}

export function MergeDialog({ profile, onClose }: OfProfile): ReactNode {
  const [typed, setTyped] = useState("");
  const value = useSettled(typed.trim());
  const found = useSearch(value);
  const others = found.data?.profiles.filter(({ id }) => id !== profile.id);
  const other = others?.length === 1 && value === typed.trim() ? others[0] : undefined;
  const pair: Pair | undefined = other && [strongestOf(profile), strongestOf(other)];
  const { query: foresight, recheck } = useForesight("merges", pair);
  return (
    <Confirm
      title="Merge with another profile"
      verb="Merge"
      isReady={foresight.data?.refusal === null}
      act={() => recheck().then(() => correct("merges", pair, "POST"))}
      onClose={onClose}
    >
      <label className="field">
        The other profile's user id, email or profile id
        <input value={typed} autoComplete="off" onChange={({ target }) => setTyped(target.value)} />
      </label>
      <ReadFailure query={found} />
      {others?.length === 0 && <p className="muted">No other profile has that identifier.</p>}
      {others && others.length > 1 && (
        <p className="muted">Several profiles have it. Write type:value, such as user_id:42.</p>
      )}
      {other && (
        <>
          <ProfileSummary profile={other} />
          <Outcome
            foresight={foresight}
            ifOne="They will be this one profile, with every figure worked out again:"
          />
        </>
      )}
      <p className="muted small">
        No event moves, so you can undo it. Webhooks that are sent meanwhile stay sent.
      </p>
    </Confirm>
  );
}

export function UnlinkDialog({ link: { identifiers }, onClose }: OfLink): ReactNode {
  const { query: foresight, recheck } = useForesight("unlinks", identifiers);
  return (
    <Confirm
      title="Unlink two identifiers"
      verb="Unlink"
      isReady={foresight.data?.refusal === null}
      act={() => recheck().then(() => correct("unlinks", identifiers, "POST"))}
      onClose={onClose}
    >
      <p>
        The link between <Ends pair={identifiers} /> will be ignored, now and for later events.
      </p>
      <Outcome foresight={foresight} ifOne="Their events will be in this one profile:" />
      <p className="muted small">Each event stays with its strongest identifier. You can undo it.</p>
    </Confirm>
  );
}

export function UndoDialog({ link: { identifiers, rule }, onClose }: OfLink): ReactNode {
  const name = rule === "unlink" ? "unlink" : "merge";
  return (
    <Confirm
      title={`Undo the ${name}`}
      verb="Undo"
      act={() => correct(`${name}s`, identifiers, "DELETE")}
      onClose={onClose}
    >
      <p>
        The profiles of <Ends pair={identifiers} /> will be exactly what they would have been without the{" "}
        {name}.
      </p>
    </Confirm>
  );
}

export function EraseDialog({ profile, onClose }: OfProfile): ReactNode {
  const navigate = useNavigate();
  const { query, recheck } = useFacts({
    key: ["erasure", profile.id],
    read: (signal) => call<Profile>(`/profiles/${profile.id}`, { signal }),
    peopleIn: (person) => [person],
  });
  const erase = async (): Promise<void> => {
    await recheck();
    await call(`/profiles/${profile.id}`, { method: "DELETE" });
    queryClient.removeQueries({ type: "inactive" });
    await navigate("/profiles?erased=1", { replace: true });
  };
  return (
    <Confirm
      title="Erase this person"
      verb="Erase for good"
      isDangerous
      isReady={query.isSuccess}
      act={erase}
      onClose={onClose}
    >
      <Loaded query={query}>{(person) => <Erasure profile={person} />}</Loaded>
      <p className="strong">It cannot be undone.</p>
    </Confirm>
  );
}

function Erasure({ profile }: { profile: Profile }): ReactNode {
  const shared = profile.identifiers.filter((identifier) => identifier.shared).length;
  return (
    <>
      <ProfileSummary profile={profile} />
      <p>
        This removes {counted(profile.eventCount, "event")}, the person's own identifiers and links, their
        traits, and any rejected events and undelivered webhooks about them. Replaying old events will not
        bring them back.
      </p>
      {shared > 0 && (
        <p>
          Logged-out events on {counted(shared, "shared identifier")} go too. Other people keep their own.
        </p>
      )}
    </>
  );
}

function Ends({ pair: [a, b] }: { pair: Pair }): ReactNode {
  return (
    <>
      <Identifier identifier={a} /> and <Identifier identifier={b} />
    </>
  );
}

function Outcome({
  foresight,
  ifOne,
}: {
  foresight: UseQueryResult<Answers["Foresight"]>;
  ifOne: string;
}): ReactNode {
  return (
    <Loaded query={foresight}>
      {({ profiles, refusal }) =>
        refusal ? (
          <Failure error={refusal} />
        ) : (
          <>
            <p className="strong">
              {profiles.length === 1 ? ifOne : `There will be ${counted(profiles.length, "profile")}:`}
            </p>
            {profiles.map((profile) => (
              <ProfileSummary key={profile.id} profile={profile} />
            ))}
          </>
        )
      }
    </Loaded>
  );
}

function useForesight(correction: Correction, identifiers: Pair | undefined): Facts<Answers["Foresight"]> {
  return useFacts({
    key: identifiers ? [correction, identifiers] : null,
    read: (signal) =>
      call<Answers["Foresight"]>(`/${correction}/preview`, { method: "POST", body: { identifiers }, signal }),
    peopleIn: ({ profiles }) => profiles,
  });
}

async function correct(
  correction: Correction,
  identifiers: Pair | undefined,
  method: "POST" | "DELETE",
): Promise<void> {
  await call(`/${correction}`, { method, body: { identifiers } });
  await queryClient.invalidateQueries();
}
