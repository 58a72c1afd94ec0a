import type { ReactNode } from "react";
import type { Profile } from "../../api/types.ts";
import { Empty } from "../../parts/states.tsx";

export function Consent({ consent }: Pick<Profile, "consent">): ReactNode {
  const purposes = Object.entries(consent);
  if (purposes.length === 0) return <Empty title="Nothing granted or refused" />;
  return (
    <dl className="values">
      {purposes.map(([purpose, isGranted]) => (
        <div key={purpose}>
          <dt>
            <bdi>{purpose}</bdi>
          </dt>
          <dd>
            <span className={isGranted ? "badge good" : "badge bad"}>
              {isGranted ? "Granted" : "Refused"}
            </span>
          </dd>
        </div>
      ))}
    </dl>
  );
}
