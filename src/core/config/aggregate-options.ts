import type { Aggregate } from "../aggregates/aggregate.ts";
import { avg } from "../aggregates/avg.ts";
import { count } from "../aggregates/count.ts";
import { distinct } from "../aggregates/distinct.ts";
import { max, min } from "../aggregates/extreme.ts";
import { funnel } from "../aggregates/funnel.ts";
import { first, last, list } from "../aggregates/list.ts";
import { sessions } from "../aggregates/sessions.ts";
import { sum } from "../aggregates/sum.ts";
import { tally } from "../aggregates/tally.ts";
import { top } from "../aggregates/top.ts";
import type { AGGREGATES, AttributeSettings } from "./schema.ts";

type Option = keyof AttributeSettings;

export interface AggregateOptions {
  needs: Option[];
  /** The optional settings of this aggregate, apart from `COMMON_OPTIONS`. */
  takes: Option[];
  /**
   * The type of the result. `numberOrTime` is a time if the inputs are times, so a difference of times is a `number`.
   * `input` is the type of `of`.
   */
  gives: "number" | "numberOrTime" | "input" | "list";
  /** Whether `of` is read as a number. Times and numeric text are accepted too. */
  numbers?: boolean;
  make(settings: AttributeSettings): Aggregate;
}

export const COMMON_OPTIONS: Option[] = ["aggregate", "event", "where", "once_per", "since", "window"];

const DEFAULT_LIMIT = 10;
const DEFAULT_GAP_MS = 30 * 60_000;

export const AGGREGATE_OPTIONS: Record<(typeof AGGREGATES)[number], AggregateOptions> = {
  count: { needs: [], takes: ["each", "of"], gives: "number", make: () => count },
  sum: { ...ofValues("number", sum), numbers: true },
  avg: { ...ofValues("numberOrTime", avg), numbers: true },
  min: { ...ofValues("numberOrTime", min), numbers: true },
  max: { ...ofValues("numberOrTime", max), numbers: true },
  first: ofValues("input", first),
  last: ofValues("input", last),
  distinct: ofValues("number", distinct),
  list: {
    needs: ["of"],
    takes: ["each", "limit", "order", "unique"],
    gives: "list",
    make: ({ limit = DEFAULT_LIMIT, order = "newest", unique = false }) => list({ limit, order, unique }),
  },
  top: {
    needs: ["of"],
    takes: ["each", "limit"],
    gives: "list",
    make: ({ limit = DEFAULT_LIMIT }) => top(limit),
  },
  tally: {
    needs: ["of", "by"],
    takes: ["each", "limit"],
    gives: "list",
    numbers: true,
    make: ({ limit = DEFAULT_LIMIT }) => tally(limit),
  },
  sessions: {
    needs: [],
    takes: ["each", "gap"],
    gives: "number",
    make: ({ gap = DEFAULT_GAP_MS }) => sessions(gap),
  },
  funnel: {
    needs: ["steps"],
    takes: ["within"],
    gives: "number",
    make: ({ within = Number.POSITIVE_INFINITY }) => funnel(within),
  },
};

function ofValues(gives: AggregateOptions["gives"], aggregate: Aggregate): AggregateOptions {
  return { needs: ["of"], takes: ["each"], gives, make: () => aggregate };
}
