import { shortHash } from "../../core/measure.ts";
import { type Range, type RowKey, scanOne } from "../../core/store.ts";
import type { Context } from "../context.ts";
import { type Page, type PageRequest, pageOf } from "../storage/page.ts";
import { readShardStates } from "./journal.ts";

const partitions = new Map<string, string>();

function membersOf(audience: string): Range {
  if (!partitions.has(audience)) partitions.set(audience, shortHash(audience));
  return { table: "members", partition: partitions.get(audience) as string };
}

/** Holds when the profile entered. */
export function memberRow(audience: string, profileId: string): RowKey {
  return { table: "members", partition: membersOf(audience).partition, key: profileId };
}

/** Who is in each audience, as the background last found. */
export class Lists {
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  async sizes(): Promise<{ name: string; size: number }[]> {
    const totals = new Map<string, number>();
    for (const { sizes } of await readShardStates(this.#context))
      for (const [name, size] of sizes) totals.set(name, (totals.get(name) ?? 0) + size);
    return this.#context.config.definitions.audiences.map(({ name }) => ({
      name,
      size: totals.get(name) ?? 0,
    }));
  }

  /** By id. */
  async members(
    audience: string,
    { limit, cursor }: PageRequest,
  ): Promise<Page<{ id: string; since: string }>> {
    const rows = await scanOne(this.#context.store, {
      ...membersOf(audience),
      after: cursor,
      limit: limit + 1,
    });
    return pageOf(rows, limit, ({ key, value }) => ({ id: key, since: value }));
  }
}
