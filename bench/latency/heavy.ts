import assert from "node:assert/strict";
import { audienceSizes } from "../check.ts";
import { paced } from "../load.ts";
import { inBatches, singleRequests } from "../requests.ts";
import type { Subject } from "../subject.ts";
import { type Disturbance, sendAll } from "./disturbance.ts";

const COOKIES = 400;
/** Just too few for a cookie's events to get a rollup. */
const EVENTS_PER_COOKIE = 62;
const PAGES_OF_COOKIES = 50;
const HISTORY_MS = 30 * 86_400_000;
/** The rate at which each heavy profile goes on receiving events. */
const EVENTS_PER_SECOND = 10;
const TIMED_READS = 20;

interface HeavyProfile {
  userId: string;
  /** How many events it has before the timing starts. */
  history: number;
  messageAt(index: number): object;
}

/** Three profiles that are costly to recompute: one of 400 cookies, and two that each have `events` events. */
export function heavyProfiles(events: number): Disturbance {
  const profiles: HeavyProfile[] = [
    {
      userId: "many-cookies",
      history: COOKIES * (1 + EVENTS_PER_COOKIE),
      // Each cookie logs in once and then browses logged out, so its events are stored under the cookie.
      messageAt: (index) => ({
        ...pageRead(index % PAGES_OF_COOKIES),
        anonymousId: `cookie-${index % COOKIES}`,
        userId: index < COOKIES ? "many-cookies" : undefined,
      }),
    },
    {
      userId: "many-pages",
      history: events,
      messageAt: (index) => ({ ...pageRead(index), userId: "many-pages" }),
    },
    {
      userId: "many-lessons",
      history: events,
      messageAt: (index) => ({
        event: index % 2 ? "Lesson Finished" : "Lesson Started",
        userId: "many-lessons",
      }),
    },
  ];
  return {
    settings: {
      attributes: {
        pages_read: { event: "Page Read", aggregate: "distinct", of: "properties.page" },
        course: {
          aggregate: "funnel",
          within: "7d",
          steps: [{ event: "Lesson Started" }, { event: "Lesson Finished" }, { event: "Exam Passed" }],
        },
      },
      audiences: { reader: "pages_read >= 10", student: "course == 2" },
    },
    async prepare({ server }) {
      for (const profile of profiles) await sendAll(server, inBatches(historyOf(profile)));
    },
    run: ({ server, seconds }) =>
      Promise.all(
        profiles.map(({ history, messageAt }) => {
          const messages = Array.from({ length: seconds * EVENTS_PER_SECOND }, (_, index) =>
            JSON.stringify({ type: "track", ...messageAt(history + index) }),
          );
          return paced(server.port, singleRequests(messages), EVENTS_PER_SECOND);
        }),
      ),
    async check({ server, seconds }) {
      for (const { userId, history } of profiles)
        assert.equal((await read(server, userId)).eventCount, history + seconds * EVENTS_PER_SECOND, userId);
      const { reader, student } = await audienceSizes(server);
      assert.deepEqual({ reader, student }, { reader: 2, student: 1 });
      const cpuBefore = server.cpuSeconds();
      for (let count = 0; count < TIMED_READS; count++) await read(server, "many-cookies");
      return {
        "CPU to read the profile of 400 cookies, ms":
          ((server.cpuSeconds() - cpuBefore) / TIMED_READS) * 1000,
      };
    },
  };
}

function pageRead(page: number): object {
  return { event: "Page Read", properties: { page: `/articles/${page}` } };
}

function* historyOf({ history, messageAt }: HeavyProfile): Generator<string> {
  const start = Date.now() - HISTORY_MS;
  for (let index = 0; index < history; index++) {
    const timestamp = new Date(start + (index / history) * HISTORY_MS);
    yield JSON.stringify({ type: "track", timestamp, ...messageAt(index) });
  }
}

function read(server: Subject, userId: string): Promise<{ eventCount: number }> {
  return server.get(`/api/profiles/user_id:${userId}`);
}
