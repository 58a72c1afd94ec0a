import { readFileSync } from "node:fs";
import type { ConnectionOptions } from "node:tls";
import type { TlsSettings } from "../core/config/fields.ts";

export function readTlsFiles(settings: TlsSettings | undefined): ConnectionOptions | undefined {
  if (!settings) return undefined;
  const [ca, cert, key] = [settings.ca, settings.cert, settings.key].map(
    (file) => file && readFileSync(file),
  );
  return { ca, cert, key, servername: settings.server_name };
}
