import { type ReactNode, useEffect, useRef, useState } from "react";
import { isUnreachable } from "../../api/http.ts";
import { useConfig } from "../../api/queries.ts";
import { type Progress, scan } from "../../api/scan.ts";
import { countedRows } from "../format.ts";
import { usePlace } from "../place.ts";
import { Failure, Notice } from "../states.tsx";

export interface Finished<Body, Answer> {
  body: Body;
  /** The definitions that were in force. */
  live: string;
  answer: Answer;
  time: string;
}

type Attempt = { body: object; live: string } & (
  | { state: "running"; progress?: Progress }
  | { state: "stopped" }
  | { state: "failed"; error: Error }
);

export interface Scanning<Body, Answer> {
  /** The latest answer, which may be to an earlier question. Back finds it again. */
  finished: Finished<Body, Answer> | null;
  /** The latest scan, unless it has finished. */
  attempt: Attempt | undefined;
  isRunning: boolean;
  /** Whether an answer or an attempt is for this body, under the definitions now in force. */
  isFor(made: { body: object; live: string } | null | undefined, body: object | undefined): boolean;
  start(body: Body): void;
  stop(): void;
  /** Stops without saying so. */
  drop(): void;
}

/** A scan is costly, so it is never repeated unasked, and it stops when its view closes. */
export function useScanning<Body extends object, Answer>(path: string): Scanning<Body, Answer> {
  const live = useConfig().definitions;
  const [finished, setFinished] = usePlace<Finished<Body, Answer> | null>(path, null);
  const [attempt, setAttempt] = useState<Attempt>();
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);

  const drop = (): void => {
    running.current?.abort();
    setAttempt(undefined);
  };
  const start = async (body: Body): Promise<void> => {
    running.current?.abort();
    running.current = new AbortController();
    const { signal } = running.current;
    const report = (progress?: Progress): void => {
      if (!signal.aborted) setAttempt({ body, live, state: "running", progress });
    };
    report();
    try {
      const answer = await scan<Answer>(path, body, signal, report);
      if (signal.aborted) return;
      setFinished({ body, live, answer, time: new Date().toISOString() });
      setAttempt(undefined);
    } catch (error) {
      if (!signal.aborted) setAttempt({ body, live, state: "failed", error: error as Error });
    }
  };
  return {
    finished,
    attempt,
    isRunning: attempt?.state === "running",
    isFor: (made, body) => made?.live === live && JSON.stringify(made.body) === JSON.stringify(body),
    start,
    stop() {
      running.current?.abort();
      setAttempt((last) => last && { ...last, state: "stopped" });
    },
    drop,
  };
}

interface ScanStatusProps {
  scanning: Pick<Scanning<object, unknown>, "attempt" | "isFor" | "stop">;
  /** What would be asked now. How an attempt ended is shown only while it is still that. */
  body: object | undefined;
}

export function ScanStatus({ scanning: { attempt, isFor, stop }, body }: ScanStatusProps): ReactNode {
  if (attempt?.state === "running") {
    const { progress } = attempt;
    const isOfEntities = "entity" in attempt.body && attempt.body.entity !== undefined;
    return (
      <div className="scan">
        <progress
          aria-label={isOfEntities ? "Entities read" : "Profiles read"}
          value={progress?.share ?? undefined}
        />
        <span className="muted">
          {progress ? `${countedRows(progress.profiles, isOfEntities)} read` : "Starting…"}
        </span>
        <button type="button" className="button" onClick={stop}>
          Stop
        </button>
      </div>
    );
  }
  if (!attempt || !isFor(attempt, body)) return null;
  if (attempt.state === "stopped") return <Notice isWarning>You stopped the count before its end.</Notice>;
  // The shell has the banner for a server that cannot be reached.
  if (isUnreachable(attempt.error)) return <Notice isWarning>The count got no answer. Try it again.</Notice>;
  return <Failure error={attempt.error} />;
}
