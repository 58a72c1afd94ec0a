import type { Config } from "../../core/config/config.ts";
import { allAudiences } from "../../core/entities/entity.ts";
import { isEntityId } from "../../core/entities/ids.ts";
import type { Store } from "../../core/store.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { EntityTable } from "../storage/entity-table.ts";
import type { AudienceMember } from "../storage/members.ts";
import { listMembers } from "../storage/members.ts";
import type { Page, PageRequest } from "../storage/page.ts";
import { readShardStates } from "../storage/shard-states.ts";
import { generationOf } from "./generations.ts";

export interface ListsParts {
  store: Store;
  config: Config;
  coordinator: Coordinator;
  entities: EntityTable;
}

/** Who is in each audience, as the background last found. */
export class Lists {
  readonly #parts: ListsParts;

  constructor(parts: ListsParts) {
    this.#parts = parts;
  }

  async sizes(): Promise<{ name: string; size: number }[]> {
    const { store, coordinator } = this.#parts;
    const totals = new Map<string, number>();
    for (const { sizes } of await readShardStates(store, coordinator.shardCount))
      for (const [name, size] of sizes) totals.set(name, (totals.get(name) ?? 0) + size);
    return allAudiences(this.#parts.config).map(({ name }) => ({
      name,
      size: totals.get(name) ?? 0,
    }));
  }

  /** Whether some profiles have yet to be computed under the definitions in force. Until then a list can be short. */
  async isBuilding(): Promise<boolean> {
    const { store, coordinator, config } = this.#parts;
    const generation = generationOf(config);
    return (await readShardStates(store, coordinator.shardCount)).some(
      ({ sweptFor }) => sweptFor !== generation,
    );
  }

  /** In the order of their ids. An entity is listed by its key. */
  async members(audience: string, page: PageRequest): Promise<Page<AudienceMember & { entityId?: string }>> {
    const { store, entities } = this.#parts;
    const { items, next } = await listMembers(store, audience, page);
    if (!items.some(({ id }) => isEntityId(id))) return { items, next };
    const names = await entities.namesOf(items.map(({ id }) => id));
    return {
      items: items.flatMap(({ id, since }, index) =>
        names[index] ? [{ id: names[index].key, since, entityId: id }] : [],
      ),
      next,
    };
  }
}
