import type { ReactNode } from "react";
import { Link } from "react-router";
import { withQuery } from "../api/http.ts";
import { LIVE_MS, useApi } from "../api/queries.ts";
import type { Answers } from "../api/types.ts";
import { number } from "./format.ts";
import { Empty, Loaded } from "./states.tsx";

export function NoAudiences(): ReactNode {
  return (
    <Empty title="No audiences yet">
      An audience is a condition on a profile. Try one in the <Link to="/playground">playground</Link>, then
      add it to the configuration.
    </Empty>
  );
}

/** The audiences' sizes, each with a link to its audience. */
export function AudienceList({ current }: { current?: string }): ReactNode {
  const sizes = useApi<Answers["Audiences"]>("/audiences", { everyMs: LIVE_MS });
  return (
    <Loaded query={sizes}>
      {({ audiences, isBuilding }) =>
        audiences.length === 0 ? (
          <NoAudiences />
        ) : (
          <ul className="link-list">
            {audiences.map(({ name, size }) => (
              <li key={name}>
                <Link
                  to={withQuery("/audiences", { name })}
                  aria-current={name === current ? "page" : undefined}
                >
                  <bdi>{name}</bdi>{" "}
                  {isBuilding ? (
                    <span className="badge warn">{size > 0 ? `${number(size)}, updating` : "Building…"}</span>
                  ) : (
                    <span className="count">{number(size)}</span>
                  )}
                </Link>
              </li>
            ))}
          </ul>
        )
      }
    </Loaded>
  );
}
