import type { Definitions } from "../../core/config/definitions.ts";
import type { StitchedEvent } from "../ingest/event-sink.ts";
import type { Profile } from "../profiles/profile-snapshot.ts";
import type { RollupRequests } from "../profiles/rollups/rollup-requests.ts";
import { allEvents } from "./export/events.ts";
import { allProfiles, type Selection } from "./export/profiles.ts";
import { type Preview, preview } from "./preview.ts";

export { columnTypeOf } from "./export/attribute-types.ts";
export {
  type ColumnType,
  EXPORT_FORMAT,
  type Header as ExportHeader,
  type Trailer as ExportTrailer,
} from "./export/format.ts";

type QueryParts = Parameters<typeof allEvents>[0] &
  Parameters<typeof allProfiles>[0] &
  Parameters<typeof preview>[0];

/** Questions about many profiles at once. Each keeps the configuration that it began with, whatever a reload does. */
export class Queries {
  readonly #parts: QueryParts;
  readonly #rollupRequests: RollupRequests;

  constructor(parts: QueryParts, rollupRequests: RollupRequests) {
    this.#parts = parts;
    this.#rollupRequests = rollupRequests;
  }

  events(): AsyncGenerator<StitchedEvent[]> {
    return allEvents({ ...this.#parts });
  }

  profiles(selection: Selection): AsyncGenerator<Profile[]> {
    return allProfiles({ ...this.#parts }, this.#rollupRequests, selection);
  }

  preview(definitions: Definitions, ref: string | undefined, signal: AbortSignal): Promise<Preview> {
    return preview(this.#parts, definitions, ref, signal);
  }
}
