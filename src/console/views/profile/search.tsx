import type { ReactNode } from "react";
import { Link, Navigate, useLocation, useNavigate } from "react-router";
import { entitySearch, isEntityId } from "../../api/entities.ts";
import { useApi, useConfig, useSearch } from "../../api/queries.ts";
import type { Answers, LatestEvents } from "../../api/types.ts";
import { EntityChip, entityPath } from "../../parts/entity.tsx";
import { identifiersOf } from "../../parts/event-text.ts";
import { counted } from "../../parts/format.ts";
import { useParameter } from "../../parts/hooks.ts";
import { Identifier, ownerPath, searchPath } from "../../parts/identifier.tsx";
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
  const { identity, entities } = useConfig();
  const namesOf = (types: { name: string }[]): string => types.map(({ name }) => name).join(", ");
  const orKeys = entities.length > 0 ? ` Or search by an entity's key: ${namesOf(entities)}.` : "";
  return (
    <Page
      title="Profiles"
      lead={`Search by a profile id, or by the whole value of any identifier: ${namesOf(identity.types)}.${orKeys}`}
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
  const types = useConfig().entities;
  const people = useSearch(value);
  const things = useApi<Answers["Entities"]>(entitySearch(value));
  const found = {
    data: people.data && things.data && { ...people.data, ...things.data },
    error: people.error ?? things.error,
    refetch: () => Promise.all([people.refetch(), things.refetch()]),
  };
  const [only, second] = [
    ...(found.data?.profiles.map(({ id }) => ownerPath(id)) ?? []),
    ...(found.data?.entities.map((entity) => entityPath(entity)) ?? []),
  ];
  if (only && !second && !people.isFetching && !things.isFetching) return <Navigate to={only} replace />;
  const building = types.filter(({ isBuilding }) => isBuilding).map(({ name }) => name);
  return (
    <Card title="Results">
      {building.length > 0 && (
        <Notice isWarning>Still being built, and so not searched: {building.join(", ")}.</Notice>
      )}
      <Loaded query={found}>
        {({ profiles, entities }) =>
          only === undefined ? (
            <Empty
              title={`No profile has that identifier${types.length > 0 ? ", and no entity has that key" : ""}`}
            >
              Only a whole value is found. An identifier in a crowd has no profile unless it has events of its
              own.
            </Empty>
          ) : (
            <ul className="link-list">
              {profiles.map((profile) => (
                <li key={profile.id}>
                  <Link to={ownerPath(profile.id)}>
                    <ProfileSummary profile={profile} />
                  </Link>
                </li>
              ))}
              {entities.map((entity) => (
                <li key={entity.type}>
                  <Link to={entityPath(entity)}>
                    <EntityChip entity={entity} />
                    <span className="muted small">{counted(entity.eventCount, "event")}</span>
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
  const events = latest.data?.events.filter(({ ref }) => !isEntityId(ref)) ?? [];
  return (
    <Card title="Seen lately">
      <Loaded query={latest}>
        {() =>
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
