import {
  Activity,
  FlaskConical,
  Gauge,
  LogOut,
  Network,
  Search,
  Store,
  Telescope,
  UserRound,
  Users,
  Zap,
} from "lucide-react";
import { type ReactNode, Suspense, useEffect, useRef } from "react";
import { NavLink, Outlet, useLocation, useNavigate } from "react-router";
import { linkFailure } from "./api/key-link.ts";
import { ConfigContext, LIVE_MS, useApi } from "./api/queries.ts";
import { useReachable } from "./api/reach.ts";
import { signOut } from "./api/session.ts";
import { useSignal } from "./api/signal.ts";
import type { Config } from "./api/types.ts";
import { searchPath } from "./parts/identifier.tsx";
import { Logo } from "./parts/logo.tsx";
import { Boundary, Loaded, Loading, Notice, ServerFailure } from "./parts/states.tsx";
import { ThemeButton } from "./parts/theme.tsx";

const VIEWS = [
  { to: "/", label: "Overview", Icon: Gauge },
  { to: "/events", label: "Live events", Icon: Activity },
  { to: "/profiles", label: "Profiles", Icon: UserRound },
  { to: "/audiences", label: "Audiences", Icon: Users },
  { to: "/explore", label: "Explore", Icon: Telescope },
  { to: "/playground", label: "Playground", Icon: FlaskConical },
  { to: "/actions", label: "Actions", Icon: Zap },
  { to: "/identity", label: "Identity health", Icon: Network },
];
const SHOP = { to: "/shop", label: "Demo shop", Icon: Store };
const CONFIG_INTERVAL_MS = 15_000;

/** The frame around every view. */
export function Shell(): ReactNode {
  // This read also finds a lost server again, for views that do not poll.
  const config = useApi<Config>("/config", { everyMs: useReachable() ? CONFIG_INTERVAL_MS : LIVE_MS });
  const main = useRef<HTMLElement>(null);
  const { pathname } = useLocation();
  return (
    <div className="shell">
      <button type="button" className="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <header className="sidebar">
        <Logo />
        <QuickSearch hasEntities={Boolean(config.data?.entities.length)} />
        <nav aria-label="Views">
          {[...VIEWS, ...(config.data?.isDemo ? [SHOP] : [])].map(({ to, label, Icon }) => (
            <NavLink key={to} to={to} end={to === "/"}>
              <Icon aria-hidden />
              {label}
            </NavLink>
          ))}
        </nav>
        <div className="sidebar-tools">
          {config.data && <SignedIn {...config.data.key} />}
          <ThemeButton />
          <button
            type="button"
            className="icon-button"
            aria-label="Sign out"
            title="Sign out"
            onClick={signOut}
          >
            <LogOut aria-hidden />
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1}>
        <ServerFailure />
        <LinkFailure />
        <Loaded query={config}>
          {(data) => (
            <ConfigContext value={data}>
              <Boundary key={pathname}>
                <Suspense fallback={<Loading />}>
                  <Outlet />
                </Suspense>
              </Boundary>
            </ConfigContext>
          )}
        </Loaded>
      </main>
    </div>
  );
}

function SignedIn({ name, rights }: Config["key"]): ReactNode {
  return (
    <span className="signed-in" title={`This key's rights: ${rights.join(", ")}`}>
      <span className="muted">Signed in as</span> <bdi className="strong">{name}</bdi>
    </span>
  );
}

function LinkFailure(): ReactNode {
  const failure = useSignal(linkFailure);
  if (!failure) return null;
  return (
    <Notice isWarning>
      <span>The link did not sign you in. {failure} You are still signed in as before.</span>
      <button type="button" className="button small" onClick={() => linkFailure.set(undefined)}>
        Dismiss
      </button>
    </Notice>
  );
}

function QuickSearch({ hasEntities }: { hasEntities: boolean }): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  const navigate = useNavigate();
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent): void => {
      const target = event.composedPath()[0] as HTMLElement;
      if (event.key !== "/" || target.isContentEditable || target.matches("input, textarea, select")) return;
      event.preventDefault();
      input.current?.focus();
    };
    document.addEventListener("keydown", focusOnSlash);
    return () => document.removeEventListener("keydown", focusOnSlash);
  }, []);
  return (
    <search className="quick-search">
      <form action={(form) => navigate(searchPath(String(form.get("value"))))}>
        <Search aria-hidden />
        <input
          ref={input}
          name="value"
          aria-label={hasEntities ? "Find a person or an entity" : "Find a person"}
          placeholder={hasEntities ? "Search" : "Find a person"}
          autoComplete="off"
          required
        />
        <kbd aria-hidden>/</kbd>
      </form>
    </search>
  );
}
