import { Circle, CircleCheck, Laptop, RotateCcw, Smartphone } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Link } from "react-router";
import { withQuery } from "../api/http.ts";
import { useApi, useConfig, useSearch } from "../api/queries.ts";
import type { Answers, Explanation, Profile } from "../api/types.ts";
import { counted } from "../parts/format.ts";
import { Card, Page } from "../parts/page.tsx";
import { Empty, ReadFailure } from "../parts/states.tsx";
import { Verdicts } from "../parts/verdicts.tsx";
import { Graph } from "./profile/graph.tsx";

const RUN_ITEM = "backstitch shop";
const POLL_MS = 400;
const LATEST_FIRINGS = 100;
const AUDIENCE = "curious_member";
const DEVICES = [
  { name: "laptop", Icon: Laptop },
  { name: "phone", Icon: Smartphone },
];

function newRun(): string {
  const run = Math.random().toString(36).slice(2, 6);
  sessionStorage.setItem(RUN_ITEM, run);
  return run;
}

export function Shop(): ReactNode {
  const [run, setRun] = useState(() => sessionStorage.getItem(RUN_ITEM) ?? newRun());
  if (!useConfig().isDemo) {
    return (
      <Page title="Demo shop">
        <Empty title="The shop is part of the demo">
          Run <code>backstitch demo</code> to try it.
        </Empty>
      </Page>
    );
  }
  const tools = (
    <button type="button" className="button" onClick={() => setRun(newRun())}>
      <RotateCcw aria-hidden /> Start again
    </button>
  );
  return (
    <Page
      title="Demo shop"
      lead="Two devices, each running Segment's browser SDK against this server."
      tools={tools}
    >
      <Story key={run} run={run} />
    </Page>
  );
}

function Story({ run }: { run: string }): ReactNode {
  const laptop = useSearch(`anonymous_id:laptop-${run}`, { everyMs: POLL_MS });
  const phone = useSearch(`anonymous_id:phone-${run}`, { everyMs: POLL_MS });
  const [onLaptop, onPhone] = [laptop, phone].map(({ data }) => data?.profiles[0]);
  const isOne = onLaptop !== undefined && onLaptop.id === onPhone?.id;
  const profiles = (isOne ? [onLaptop] : [onLaptop, onPhone]).filter((profile) => profile !== undefined);
  const hasFired = useHasFired(run, profiles);
  const firstTwo = useProductsSeen(`laptop-${run}`, onLaptop).slice(0, 2);
  const isNewOnPhone = useProductsSeen(`phone-${run}`, onPhone).some((sku) => !firstTwo.includes(sku));
  const steps: [string, boolean][] = [
    ["Look at two products on the laptop", firstTwo.length === 2],
    ["Look at a third on the phone", firstTwo.length === 2 && isNewOnPhone],
    ["Log in on both", isOne],
    ["Open the cart, and get the offer", hasFired],
  ];
  return (
    <>
      <ReadFailure query={laptop} />
      <ol className="steps">
        {steps.map(([text, isDone]) => (
          <li key={text} className={isDone ? "done" : undefined}>
            {isDone ? <CircleCheck role="img" aria-label="Done" /> : <Circle aria-hidden />}
            {text}
          </li>
        ))}
      </ol>
      <div className="shop">
        {DEVICES.map(({ name, Icon }) => (
          <div key={name} className={`screen ${name}`}>
            <div className="muted small">
              <Icon aria-hidden /> {name}-{run}
            </div>
            <iframe title={`The shop on the ${name}`} src={withQuery("shop", { device: name, run })} />
          </div>
        ))}
        <div className="stack" aria-live="polite">
          {profiles.length === 0 && (
            <Card title="Profiles">
              <Empty title="Nobody has been seen yet" />
            </Card>
          )}
          {profiles.map((profile) => (
            <Shopper
              key={profile.id}
              profile={profile}
              title={isOne ? "One person, on both devices" : titleOf(profile, profile === onLaptop)}
            />
          ))}
        </div>
      </div>
    </>
  );
}

/** The products that were looked at on one device, earliest first. A profile's own figures cover all its devices. */
function useProductsSeen(anonymousId: string, profile: Profile | undefined): string[] {
  const { data } = useApi<Answers["EventPage"]>(
    profile ? `/profiles/${profile.id}/events?limit=1000` : null,
    {
      everyMs: 2 * POLL_MS,
      isSteady: true,
    },
  );
  const views = (data?.events ?? []).filter(
    ({ event, ids }) => event === "Product Viewed" && ids.anonymous_id === anonymousId,
  );
  return [...new Set(views.reverse().map(({ properties }) => (properties as { sku: string }).sku))];
}

/** The result is remembered, because other people's firings soon push this one out of the latest page. */
function useHasFired(run: string, profiles: Profile[]): boolean {
  const item = `${RUN_ITEM} ${run} fired`;
  const [hasFired, setFired] = useState(sessionStorage.getItem(item) !== null);
  const { data } = useApi<Answers["FiringPage"]>(
    hasFired ? null : `/firings?action=offer_coupon&limit=${LATEST_FIRINGS}`,
    {
      everyMs: 2 * POLL_MS,
    },
  );
  const isListed = data?.firings.some(({ profile }) => profiles.some(({ id }) => id === profile));
  useEffect(() => {
    if (!isListed) return;
    sessionStorage.setItem(item, "true");
    setFired(true);
  }, [isListed, item]);
  return hasFired;
}

function titleOf({ traits }: Profile, isOnLaptop: boolean): string {
  return `${traits.name ?? "A stranger"} on the ${isOnLaptop ? "laptop" : "phone"}`;
}

function Shopper({ profile, title }: { profile: Profile; title: string }): ReactNode {
  const { data } = useApi<Explanation>(`/profiles/${profile.id}/explain`, { everyMs: POLL_MS });
  return (
    <Card
      title={title}
      aside={<Link to={`/profiles/${profile.id}`}>{counted(profile.eventCount, "event")}</Link>}
    >
      {data && (
        <>
          <Graph profile={profile} links={data.links} />
          <Verdicts verdicts={data.audiences.filter(({ name }) => name === AUDIENCE)} />
        </>
      )}
    </Card>
  );
}
