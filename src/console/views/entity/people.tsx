import type { ReactNode } from "react";
import { Link } from "react-router";
import { usePages } from "../../api/queries.ts";
import type { Profile } from "../../api/types.ts";
import { Identifier, strongestOf } from "../../parts/identifier.tsx";
import { Card } from "../../parts/page.tsx";
import { Empty, Paged } from "../../parts/states.tsx";
import { Time } from "../../parts/values.tsx";

const PAGE_PEOPLE = 10;

/** The server searches only so many events for a page, so an empty page need not be the last. */
export function People({ path, isPast }: { path: string; isPast: boolean }): ReactNode {
  const pages = usePages<Profile>(`${path}/people?limit=${PAGE_PEOPLE}`, "profiles");
  const empty = pages.hasNextPage ? (
    <Empty title="Nobody has been found yet">Show more to search its earlier events.</Empty>
  ) : (
    <Empty title="Nobody">
      A person is listed if their latest event with a key of this type names this one.
    </Empty>
  );
  return (
    <Card title="People" aside={isPast ? "Today's, whatever time is chosen" : "The most recent first"}>
      <Paged pages={pages} empty={empty}>
        {(profiles) => (
          <ul className="link-list">
            {profiles.map((profile) => (
              <li key={profile.id}>
                <Link to={`/profiles/${profile.id}`}>
                  <Identifier identifier={strongestOf(profile)} />
                  <span className="muted small">
                    seen <Time time={profile.lastSeen} />
                  </span>
                </Link>
              </li>
            ))}
          </ul>
        )}
      </Paged>
    </Card>
  );
}
