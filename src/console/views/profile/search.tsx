import type { ReactNode } from "react";
import { Link, Navigate, useLocation, useNavigate } from "react-router";
import { useApi, useConfig, useSearch } from "../../api/queries.ts";
import type { LatestEvents } from "../../api/types.ts";
import { identifiersOf } from "../../parts/event-text.ts";
import { useParameter } from "../../parts/hooks.ts";
import { Identifier, searchPath } from "../../parts/identifier.tsx";
import { groupedBy } from "../../parts/lists.ts";
import { Card, Page } from "../../parts/page.tsx";
import { ProfileSummary } from "../../parts/profile-summary.tsx";
import { Empty, Loaded, Notice } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";

const SHOWN_VISITORS = 12;

export function Search(): ReactNode {
  const [value] = useParameter("value");
  const [isErased] = useParameter("erased");
  const navigate = useNavigate();
  const { key } = useLocation();
  const types = useConfig().identity.types.map(({ name }) => name);
  return (
    <Page
      title="Profiles"
      lead={`Search by a profile id, or by the whole value of any identifier: ${types.join(", ")}.`}
    >
      {isErased && <Notice>The profile has been erased.</Notice>}
      <form className="search-form" action={(form) => navigate(searchPath(String(form.get("value"))))}>
        <input
          key={key}
          name="value"
          type="search"
          aria-label="Identifier"
          placeholder="42, ada@example.com, or anonymous_id:c1"
          defaultValue={value}
          required
        />
        <button type="submit" className="button primary">
          Search
        </button>
      </form>
      {value ? <Results value={value} /> : <RecentVisitors />}
    </Page>
  );
}

function Results({ value }: { value: string }): ReactNode {
  const found = useSearch(value);
  const [only, second] = found.data?.profiles ?? [];
  if (only && !second && !found.isFetching) return <Navigate to={`/profiles/${only.id}`} replace />;
  return (
    <Card title="Results">
      <Loaded query={found}>
        {({ profiles }) =>
          profiles.length === 0 ? (
            <Empty title="No profile has that identifier">
              Only a whole value is found. One in a crowd has no profile unless it has events of its own.
            </Empty>
          ) : (
            <ul className="link-list">
              {profiles.map((profile) => (
                <li key={profile.id}>
                  <Link to={`/profiles/${profile.id}`}>
                    <ProfileSummary profile={profile} />
                  </Link>
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}

function RecentVisitors(): ReactNode {
  const latest = useApi<LatestEvents>("/events");
  return (
    <Card title="Seen lately">
      <Loaded query={latest}>
        {({ events }) =>
          events.length === 0 ? (
            <Empty title="Nobody has been seen lately" />
          ) : (
            <ul className="link-list">
              {groupedBy(events, ({ ref }) => ref)
                .slice(0, SHOWN_VISITORS)
                .map(([ref, [event]]) => (
                  <li key={ref}>
                    <Link to={`/profiles/${ref}`}>
                      <Identifier identifier={identifiersOf(event)[0] ?? `id:${ref}`} />
                      <span className="muted small">
                        <Time time={event.receivedAt} />
                      </span>
                    </Link>
                  </li>
                ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}
