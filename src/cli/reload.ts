import type { Config } from "../core/config/config.ts";
import { UserError } from "../core/errors.ts";
import type { Engine } from "../engine/engine.ts";
import { Conflict } from "../engine/engine.ts";

/**
 * Reads the configuration file again and applies it. If the file is bad, or needs a restart, the old configuration
 * stays.
 */
export async function reload(engine: Engine, load: () => Config): Promise<void> {
  let config: Config;
  try {
    config = load();
  } catch (error) {
    throw error instanceof UserError
      ? new Conflict(`The configuration was not reloaded. ${error.message}`)
      : error;
  }
  const [before, after] = [engine.config, config].map(fixedParts) as [Parts, Parts];
  const changed = Object.keys(before).filter(
    (name) => JSON.stringify(before[name]) !== JSON.stringify(after[name]),
  );
  if (changed.length > 0)
    throw new Conflict(
      `The configuration was not reloaded: a change to ${changed.join(" or ")} needs a restart.`,
    );
  await engine.reconfigure(config);
}

type Parts = Record<string, unknown>;

function fixedParts({ identity, namespace, retention, store, kafka }: Config): Parts {
  return { identity: [identity.types, identity.ignored, namespace], retention, store, kafka };
}
