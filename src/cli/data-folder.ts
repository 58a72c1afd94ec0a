import { randomBytes } from "node:crypto";
import { existsSync, linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
  // The file is written first and then hard-linked into place. So a crash cannot leave half a key, and one server
  // cannot replace another's.
  const draft = `${secretKeyFile(data)}.${process.pid}`;
  writeFileSync(draft, `${key}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, secretKeyFile(data));
  } catch (error) {
    if (!existsSync(secretKeyFile(data))) throw error;
  } finally {
    rmSync(draft);
  }
  return findSecretKey(data) ?? key;
}
