import { quote } from "../errors.ts";
import { ConfigProblem } from "./problem.ts";
import type { Settings } from "./schema.ts";

export const WHY_SNOWPLOW_IS_CLOSED =
  "Snowplow's paths are closed, since the configuration has write_keys and no snowplow.app_ids.";

/** Who may send events over HTTP, and under which source name. */
export interface Senders {
  /** Source names by write key. Undefined accepts any key. */
  sources: Map<string, string> | undefined;
  /** The app ids that Snowplow's trackers may use. Undefined accepts any, and an empty set closes their paths. */
  appIds: Set<string> | undefined;
}

export function compileSenders({ write_keys: writeKeys, snowplow }: Settings): Senders {
  for (const [place, appId] of snowplow?.app_ids.entries() ?? []) {
    if (writeKeys && Object.hasOwn(writeKeys, appId))
      throw new ConfigProblem(
        ["snowplow", "app_ids", place],
        `${quote(appId)} also names a write key, so anyone could send that source's events with no key. Rename the write key.`,
      );
  }
  // Snowplow's protocol has no key, so an open path would be a way around the write keys.
  const appIds = snowplow || writeKeys ? new Set(snowplow?.app_ids) : undefined;
  return { sources: writeKeys && sourcesByKey(writeKeys), appIds };
}

export function isSnowplowClosed({ appIds }: Senders): boolean {
  return appIds?.size === 0;
}

function sourcesByKey(writeKeys: Record<string, string>): Map<string, string> {
  const sources = new Map<string, string>();
  for (const [source, key] of Object.entries(writeKeys)) {
    const twin = sources.get(key);
    if (twin !== undefined)
      throw new ConfigProblem(["write_keys", source], `it has the same key as ${twin}.`);
    sources.set(key, source);
  }
  if (sources.size === 0)
    throw new ConfigProblem(["write_keys"], "it lists no key. Remove it to accept any key.");
  return sources;
}
