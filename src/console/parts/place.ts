// What Back needs in order to show a view as it was left.
import {
  type Dispatch,
  type SetStateAction,
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useState,
} from "react";
import { useLocation } from "react-router";
import { queryClient } from "../api/queries.ts";

const KEPT_MS = 30 * 60_000;
/** How long a view is given to grow to the height at which it was left. */
const GROWING_MS = 2000;

// A place can name people. It is kept among the reads, so that an erasure or signing out drops it with them.
queryClient.setQueryDefaults(["place"], { gcTime: KEPT_MS, structuralSharing: false });
history.scrollRestoration = "manual";

function useKeyOf(name: string): string[] {
  const { key, pathname } = useLocation();
  return ["place", key, pathname, name];
}

/** State that belongs to this entry of the browser's history. */
export function usePlace<Value>(name: string, initial: Value): [Value, Dispatch<SetStateAction<Value>>] {
  const key = useKeyOf(name);
  const [value, setValue] = useState(() => queryClient.getQueryData<Value>(key) ?? initial);
  useEffect(() => void queryClient.setQueryData<unknown>(key, value));
  return [value, setValue];
}

/** Scrolls a view to where it was left, or else to the top. */
export function useScrollPlace(): void {
  const key = useKeyOf("scroll");
  const read = useEffectEvent(() => queryClient.getQueryData<number>(key) ?? 0);
  const save = useEffectEvent(() => queryClient.setQueryData(key, scrollY));
  useLayoutEffect(() => {
    const top = read();
    let isRestoring = true;
    const finish = (): void => {
      isRestoring = false;
      growth.disconnect();
    };
    const growth = new ResizeObserver(() => {
      scrollTo(0, top);
      if (scrollY >= top - 1) finish();
    });
    growth.observe(document.body);
    const timer = setTimeout(finish, GROWING_MS);
    // A view that is still loading is short, and the position to which that forces it is not worth keeping.
    const onScroll = (): void => void (isRestoring || save());
    addEventListener("scroll", onScroll);
    return () => {
      growth.disconnect();
      clearTimeout(timer);
      removeEventListener("scroll", onScroll);
    };
  }, []);
}
