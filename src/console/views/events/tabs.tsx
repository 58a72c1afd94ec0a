import type { ReactNode } from "react";
import { NavLink } from "react-router";

export function EventTabs(): ReactNode {
  return (
    <nav className="choice" aria-label="Events">
      <NavLink to="/events" end>
        Stored
      </NavLink>
      <NavLink to="/events/rejected">Rejected</NavLink>
    </nav>
  );
}
