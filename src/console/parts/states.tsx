import { CircleAlert } from "lucide-react";
import { Component, type ReactNode } from "react";
import { useServerFault } from "../api/faults.ts";
import { isServerFault, isUnreachable } from "../api/http.ts";
import { type Pages, readFailedAgain } from "../api/queries.ts";
import { useReachable } from "../api/reach.ts";

export function Loading(): ReactNode {
  return (
    <div className="loading" role="status" aria-label="Loading">
      <span />
      <span />
      <span />
    </div>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Failure({ error, retry }: { error: Error | string; retry?: () => void }): ReactNode {
  return (
    <div className="failure" role="alert">
      <CircleAlert aria-hidden />
      <span>{typeof error === "string" ? error : error.message}</span>
      {retry && (
        <button type="button" className="button small" onClick={() => retry()}>
          Try again
        </button>
      )}
    </div>
  );
}

/** The one banner for a server that is down or failing. It goes when the server is well again. */
export function ServerFailure(): ReactNode {
  const fault = useServerFault();
  if (!useReachable()) return <Failure error="The server cannot be reached." />;
  return fault && <Failure error={fault} retry={readFailedAgain} />;
}

/** Shows why a read failed, unless the fault is the server's, which `ServerFailure` reports once for all reads. */
export function ReadFailure({ query: { error, refetch } }: { query: Query<unknown> }): ReactNode {
  return error && !isServerFault(error) && <Failure error={error} retry={refetch} />;
}

/** Says what has just been done, or with `isWarning` what needs care. */
export function Notice({ isWarning, children }: { isWarning?: boolean; children: ReactNode }): ReactNode {
  return (
    <div className={isWarning ? "notice warn" : "notice"} role="status">
      {children}
    </div>
  );
}

interface Query<Data> {
  data: Data | undefined;
  error: Error | null;
  refetch(): unknown;
}

/** What was last read stays in view under a failure. */
export function Loaded<Data>({
  query,
  children,
}: {
  query: Query<Data>;
  children(data: Data): ReactNode;
}): ReactNode {
  const { data, error } = query;
  return (
    <>
      <ReadFailure query={query} />
      {data === undefined ? <Absent error={error} /> : children(data)}
    </>
  );
}

function Absent({ error }: { error: Error | null }): ReactNode {
  if (!error || isUnreachable(error)) return <Loading />;
  return isServerFault(error) && <Empty title="This could not be read" />;
}

interface PagedProps<Item> {
  pages: Pages<Item>;
  empty: ReactNode;
  children(items: Item[]): ReactNode;
}

export function Paged<Item>({ pages, empty, children }: PagedProps<Item>): ReactNode {
  return (
    <>
      <Loaded query={pages}>{(items) => (items.length > 0 ? children(items) : empty)}</Loaded>
      {pages.hasNextPage && (
        <button
          type="button"
          className="more"
          disabled={pages.isFetchingNextPage}
          onClick={() => pages.fetchNextPage()}
        >
          {pages.isFetchingNextPage ? "Loading…" : "Show more"}
        </button>
      )}
    </>
  );
}

/** A view can fail to load, as after an upgrade of the server, which renames its files. */
export class Boundary extends Component<{ children: ReactNode }, { hasFailed: boolean }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError(): { hasFailed: boolean } {
    return { hasFailed: true };
  }

  override render(): ReactNode {
    if (!this.state.hasFailed) return this.props.children;
    return <Failure error="This view could not be shown." retry={() => location.reload()} />;
  }
}
