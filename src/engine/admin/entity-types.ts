import type { Config } from "../../core/config/config.ts";
import { partOf } from "../../core/config/drafts.ts";
import { interimConfig, withoutSecrets, withWebhooksOf } from "../../core/config/interim.ts";
import type { Edition } from "../../core/entities/edition.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Store } from "../../core/store.ts";
import { pause } from "../../util/sleep.ts";
import type { Coordinator } from "../coordination/coordinator.ts";
import type { EventWriter } from "../ingest/event-writer.ts";
import { type Editions, readInForce, recordInForce, type StoredEdition } from "../storage/editions.ts";
import type { EventTable } from "../storage/event-table.ts";
import type { SequenceIds } from "../storage/sequence-ids.ts";

interface EntityTypeParts {
  store: Store;
  editions: Editions;
  events: EventTable;
  coordinator: Coordinator;
  sequenceIds: SequenceIds;
  eventWriter: EventWriter;
}

/**
 * Asks for a configuration's entity types to be built, and resolves to what can be in force now: the configuration
 * itself, or one with the previous definitions. `current` is the one in force, if this is a reload.
 */
export async function configToEnact(
  parts: EntityTypeParts,
  wanted: Config,
  current?: Config,
): Promise<Config> {
  const { store, editions } = parts;
  const types = wanted.definitions.entityTypes;
  if (types.length > 0)
    await register(
      parts,
      types.map(({ edition }) => edition),
    );
  const unbuilt = types.filter(({ edition }) => !editions.isBuilt(edition.id)).map(({ name }) => name);
  if (unbuilt.length === 0) {
    await recordInForce(store, withoutSecrets(wanted));
    return wanted;
  }
  const stored = await readInForce(store);
  const previous = (current?.plain as JsonObject | undefined) ?? (stored && withWebhooksOf(wanted, stored));
  const interim = previous && interimConfig(wanted, unbuilt, previous);
  if (interim?.definitions.entityTypes.every(({ edition }) => editions.isBuilt(edition.id))) return interim;
  // An earlier release recorded no definitions, or other servers have retired one of their types. So all that can be
  // of the wanted ones comes into force.
  const plain = wanted.plain as JsonObject;
  const built = types.map(({ name }) => name).filter((name) => !unbuilt.includes(name));
  return interimConfig(wanted, unbuilt, { ...plain, entities: partOf({ plain: plain.entities }, built) });
}

async function register(parts: EntityTypeParts, wanted: Edition[]): Promise<void> {
  const { editions, events, coordinator, sequenceIds } = parts;
  const changedIn = sequenceIds.next();
  const isWanted = ({ id, state }: StoredEdition): boolean =>
    state !== "retired" && wanted.some((each) => each.id === id);
  await editions.change((all) => [
    ...all.map((each) => (isWanted(each) ? { ...each, changedIn } : each)),
    ...wanted
      .filter(({ id }) => !all.some((each) => each.id === id))
      .map(({ id, rule }): StoredEdition => ({ id, rule, state: "building", changedIn })),
  ]);
  if (wanted.every(({ id }) => editions.isBuilt(id)) || !(await events.isEmpty())) return;

  // With no history there is nothing to build, once no commit that lacks the references can still be under way.
  await coordinator.untilOthersHaveLooked();
  if (!(await coordinator.isAlone())) await pause(coordinator.settlingMs);
  await parts.eventWriter.flush();
  if (await events.isEmpty())
    await editions.change((all) => all.map((each) => (isWanted(each) ? { ...each, state: "built" } : each)));
  else await editions.refresh();
}
