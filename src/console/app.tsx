import type { ReactNode } from "react";
import { Route, Routes } from "react-router";
import { useKey } from "./api/session.ts";
import { lazyView } from "./parts/lazy-view.tsx";
import { Page } from "./parts/page.tsx";
import { Empty } from "./parts/states.tsx";
import { Shell } from "./shell.tsx";
import { ActionView } from "./views/actions/action.tsx";
import { Actions } from "./views/actions/actions.tsx";
import { RecordView } from "./views/actions/record.tsx";
import { SyncView } from "./views/actions/sync.tsx";
import { EntityById } from "./views/entity/by-id.tsx";
import { EntityView } from "./views/entity/entity.tsx";
import { LiveEvents } from "./views/events/live.tsx";
import { RejectedEvents } from "./views/events/rejected.tsx";
import { IdentityHealth } from "./views/identity-health.tsx";
import { ProfileView } from "./views/profile/profile.tsx";
import { Search } from "./views/profile/search.tsx";
import { SendEvents } from "./views/send/send-events.tsx";
import { Shop } from "./views/shop.tsx";
import { SignIn } from "./views/sign-in.tsx";

// These views load lazily, because they need the chart library, the editor or the YAML parser.
const Overview = lazyView(() => import("./views/overview/overview.tsx"));
const Audiences = lazyView(() => import("./views/audiences/audiences.tsx"));
const Explore = lazyView(() => import("./views/explore/explore.tsx"));
const Playground = lazyView(() => import("./views/playground/playground.tsx"));

export function App(): ReactNode {
  if (useKey() === null) return <SignIn />;
  return (
    <Routes>
      <Route element={<Shell />}>
        <Route index element={<Overview />} />
        <Route path="send" element={<SendEvents />} />
        <Route path="events" element={<LiveEvents />} />
        <Route path="events/rejected" element={<RejectedEvents />} />
        <Route path="profiles" element={<Search />} />
        <Route path="profiles/:id" element={<ProfileView />} />
        <Route path="profiles/:id/firings/:firing" element={<RecordView />} />
        <Route path="entities" element={<EntityById />} />
        <Route path="entities/:type" element={<EntityView />} />
        <Route path="entities/:id/firings/:firing" element={<RecordView />} />
        <Route path="audiences" element={<Audiences />} />
        <Route path="explore" element={<Explore />} />
        <Route path="playground" element={<Playground />} />
        <Route path="actions" element={<Actions />} />
        <Route path="actions/:name" element={<ActionView />} />
        <Route path="actions/syncs/:name" element={<SyncView />} />
        <Route path="identity" element={<IdentityHealth />} />
        <Route path="shop" element={<Shop />} />
        <Route
          path="*"
          element={
            <Page title="Not found">
              <Empty title="The console has no such view">Choose one from the menu.</Empty>
            </Page>
          }
        />
      </Route>
    </Routes>
  );
}
