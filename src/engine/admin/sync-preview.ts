import { typesReadBy } from "../../core/config/sync-drafts.ts";
import type { Json } from "../../core/json.ts";
import { hashOfRecord, type Sync } from "../../core/sync.ts";
import { mapAtMost } from "../../util/groups.ts";
import { shownOf } from "../actions/syncs/syncs.ts";
import type { ReadEntity } from "../profiles/entity-facts.ts";

import type { Erased } from "../storage/erasures.ts";
import { readListKeys, readRecords } from "../storage/sync-records.ts";
import { readSyncStates } from "../storage/sync-states.ts";
import { namedEntities } from "./export/entities.ts";
import { allPeople, type ExportParts } from "./export/profiles.ts";
import { quietProfiles } from "./sample.ts";

const PARALLEL_PEOPLE = 16;
const PAGE_ROWS = 1000;

/** `keep` is a record that the other side has already. */
export interface PlannedChange {
  change: "add" | "keep" | "remove";
  record: Json;
}

/** What a sync would send to make the other side right, from a read of every profile or entity. It changes nothing. */
export async function* previewSync(
  parts: ExportParts & { erased: Erased },
  sync: Sync,
): AsyncGenerator<PlannedChange[]> {
  const { store } = parts;
  const profiles = quietProfiles(parts);
  const isSameList = (await readSyncStates(store)).get(sync.key)?.destination === sync.destination;
  const wanted = new Set<string>();
  const { definitions } = parts.config;
  const owner = definitions.entityTypes.find(({ name }) => name === sync.entityType);
  const needed = typesReadBy(sync, definitions);
  const reader = profiles.entityReader({});
  // A draft may have a type that is not built, and that this sync does not depend on.
  const readEntity: ReadEntity = async (type, key) =>
    needed.some(({ name }) => name === type) ? reader(type, key) : undefined;
  for await (const people of owner ? namedEntities(parts, owner) : allPeople(parts)) {
    const given = await mapAtMost(people, PARALLEL_PEOPLE, async (person) => {
      const snapshot = await profiles.observe(person, { readEntity });
      return snapshot?.audiences.includes(sync.audience) ? sync.recordOf(snapshot.subject).value : null;
    });
    const records = given.filter(
      (record) => record !== null && wanted.size < wanted.add(hashOfRecord(record)).size,
    );
    const known = await readRecords(store, sync.key, records.map(hashOfRecord));
    yield records.map((record, index) => ({
      change: isSameList && known[index]?.isSent ? "keep" : "add",
      record,
    }));
  }
  let after: string | undefined;
  do {
    const hashes = await readListKeys(store, sync.key, "records", after, PAGE_ROWS);
    const unwanted = await readRecords(
      store,
      sync.key,
      hashes.filter((hash) => !wanted.has(hash)),
    );
    yield unwanted.flatMap((each) =>
      each?.mayBeThere ? [{ change: "remove" as const, record: shownOf(each, parts.erased).record }] : [],
    );
    after = hashes[PAGE_ROWS - 1];
  } while (after !== undefined);
}
