import { quote, suggest } from "../../../core/errors.ts";
import { parseTimestamp } from "../../../core/timestamp.ts";
import type { PageRequest } from "../../../engine/engine.ts";
import { BadRequest } from "../../../protocols/request.ts";
import { readPage } from "../../http/query.ts";

/** The query of a call to the Profile API. An empty parameter counts as absent. */
export class Parameters {
  readonly #query: Record<string, string | string[] | undefined>;

  constructor(query: unknown) {
    this.#query = query as Record<string, string>;
  }

  page(defaultLimit: number, maxLimit: number): PageRequest {
    const limit = this.#one("limit") ?? String(defaultLimit);
    if (!/^[1-9]\d*$/.test(limit) || Number(limit) > maxLimit)
      throw new BadRequest(`limit is a whole number from 1 to ${maxLimit}, not ${quote(limit)}.`);
    const cursor = this.#one("next") ?? "";
    try {
      return readPage({ limit, cursor });
    } catch {
      throw new BadRequest('next is not the "next" of an earlier page.');
    }
  }

  /** With commas between them, or given several times. */
  names(name: string): string[] | undefined {
    const given = [this.#query[name] ?? []].flat().flatMap((list) => list.split(","));
    const names = given.map((each) => each.trim()).filter(Boolean);
    return names.length > 0 ? names : undefined;
  }

  choice<Choice extends string>(name: string, choices: readonly Choice[]): Choice | undefined {
    const given = this.#one(name);
    const choice = choices.find((each) => each === given?.toLowerCase());
    if (given === undefined || choice) return choice;
    throw new BadRequest(`${name} cannot be ${quote(given)}. ${suggest(given, choices)}`);
  }

  time(name: string): number | undefined {
    const given = this.#one(name);
    if (given === undefined) return undefined;
    // The + of a zone arrives as a space unless it was encoded.
    const time = parseTimestamp(given) ?? parseTimestamp(given.replace(/ (?=[\d:]+$)/, "+"));
    if (time !== undefined) return time;
    throw new BadRequest(
      `${name} is not a time: ${quote(given)}. Write ISO 8601, such as 2026-01-31T09:00:00Z.`,
    );
  }

  #one(name: string): string | undefined {
    return (this.#query[name] as string | undefined) || undefined;
  }
}
