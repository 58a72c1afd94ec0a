import { joined, NONE } from "../../util/groups.ts";
import type { Aggregate } from "../aggregates/aggregate.ts";
import type { Event } from "../event.ts";
import { compareText, type JsonObject } from "../json.ts";
import { type Measure, shortHash } from "../measure.ts";
import { choicesIn, EVERY_OTHER_PURPOSE } from "./sdk-fields.ts";

/** Anyone can send a tracker's consent fields, so a profile keeps their refusals of only this many purposes. */
const MAX_SDK_REFUSALS = 1000;

/** A grant or a refusal of one purpose, which is in lower case. */
export type Statement = {
  purpose: string;
  isGranted: boolean;
  source: "api" | "sdk";
  time: number;
  /** Its event came from a file, or was over a day old. */
  isHistory?: true;
};

export function isRefusal({ isGranted }: Statement): boolean {
  return !isGranted;
}

/** Of the statements that differ only in time, the latest. Newest first, and within the bound on refusals. */
export function latestOf(statements: Statement[]): Statement[] {
  const latest = new Map<string, Statement>();
  for (const statement of statements) {
    const name = nameOf(statement);
    if (statement.time > (latest.get(name)?.time ?? -1)) latest.set(name, statement);
  }
  let refusals = 0;
  return [...latest.values()]
    .sort((a, b) => b.time - a.time || compareText(nameOf(a), nameOf(b)))
    .filter((statement) => !isSdkRefusal(statement) || ++refusals <= MAX_SDK_REFUSALS);
}

const sdkStatements: Aggregate<Statement[]> = {
  lift: (statements) => statements as Statement[],
  merge: (parts) => latestOf(joined(parts)),
  result: (statements) => statements,
};

/** How statements add up to a profile's consent. */
export class ConsentRules {
  /** Its result is the statements that a profile's own events make. */
  readonly measure: Measure;
  readonly #fromSdks: string[];
  readonly #spellings: Map<string, string>;

  /** Purposes are compared without regard to case. `named` are shown as they are spelt, and any other in lower case. */
  constructor(fromSdks: string[], named: string[]) {
    this.#fromSdks = fromSdks.map((purpose) => purpose.toLowerCase()).sort();
    this.#spellings = new Map(named.map((purpose) => [purpose.toLowerCase(), purpose]));
    this.measure = {
      hash: shortHash(["consent", this.#fromSdks]),
      aggregate: sdkStatements,
      names: "all",
      match: (event, order) => {
        const choices = choicesIn(event);
        return choices.length > 0 ? { order, summary: this.#statementsOf(choices, event) } : undefined;
      },
    };
  }

  /** The statements that count for a profile give each purpose true or false. */
  consentOf(statements: Statement[]): JsonObject {
    if (statements.length === 0) return {};
    const counted = statements
      .concat(this.#droppedRefusals(statements))
      .filter(
        ({ purpose, isGranted, source }) =>
          !isGranted || source === "api" || this.#fromSdks.includes(purpose),
      )
      .sort((a, b) => a.time - b.time || Number(b.isGranted) - Number(a.isGranted));
    const [byAll, byApi] = [new Map<string, boolean>(), new Map<string, boolean>()];
    for (const { purpose, isGranted, source } of counted) {
      byAll.set(purpose, isGranted);
      if (source === "api") byApi.set(purpose, isGranted);
    }
    // SDKs repeat an old choice on every event, so they never lift a refusal that was sent to the API.
    return Object.fromEntries(
      [...byAll]
        .sort(([a], [b]) => compareText(a, b))
        .map(([purpose, isGranted]) => [
          this.#spellings.get(purpose) ?? purpose,
          isGranted && byApi.get(purpose) !== false,
        ]),
    );
  }

  /** If the bound may have dropped refusals, every named purpose counts as one of them. So junk cannot lift a refusal. */
  #droppedRefusals(statements: Statement[]): Statement[] {
    if (statements.length < MAX_SDK_REFUSALS) return NONE;
    const oldest = latestOf(statements).filter(isSdkRefusal)[MAX_SDK_REFUSALS - 1];
    return oldest ? [...this.#spellings.keys()].map((purpose) => ({ ...oldest, purpose })) : NONE;
  }

  #statementsOf(choices: [string, boolean][], { time, importedAt }: Event): Statement[] {
    const said = new Map(choices);
    for (const purpose of said.delete(EVERY_OTHER_PURPOSE) ? this.#fromSdks : NONE)
      if (!said.has(purpose)) said.set(purpose, false);
    return [...said]
      .filter(([purpose, isGranted]) => !isGranted || this.#fromSdks.includes(purpose))
      .map(([purpose, isGranted]) => ({
        purpose,
        isGranted,
        source: "sdk",
        time,
        ...(importedAt && { isHistory: true }),
      }));
  }
}

function nameOf({ purpose, isGranted, source }: Statement): string {
  return `${source} ${isGranted} ${purpose}`;
}

function isSdkRefusal({ isGranted, source }: Statement): boolean {
  return !isGranted && source === "sdk";
}
