import { randomBytes } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { UserError } from "../core/errors.ts";

export const DEFAULT_DATA_FOLDER = "backstitch-data";

export function storeFolder(data: string): string {
  return join(data, "store");
}

export function secretKeyFile(data: string): string {
  return join(data, "secret.key");
}

export function keyFromEnvironment(): string | undefined {
  return process.env.BACKSTITCH_SECRET_KEY?.trim() || undefined;
}

export function findSecretKey(data: string): string | undefined {
  const file = secretKeyFile(data);
  const key = keyFromEnvironment() ?? (existsSync(file) ? readFileSync(file, "utf8").trim() : undefined);
  if (key === undefined || /^[ -~]+$/.test(key)) return key;
  const place = keyFromEnvironment() ? "BACKSTITCH_SECRET_KEY" : file;
  throw new UserError(
    `The secret key in ${place} travels in a header, so it must be one line of ASCII, not empty.`,
  );
}

export function makeSecretKey(data: string): string {
  const key = `bs_${randomBytes(32).toString("base64url")}`;
  // Renamed into place, so that a crash cannot leave half a key.
  const draft = `${secretKeyFile(data)}.new`;
  writeFileSync(draft, `${key}\n`, { mode: 0o600, flush: true });
  renameSync(draft, secretKeyFile(data));
  return key;
}
