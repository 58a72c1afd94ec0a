import { hash } from "node:crypto";
import type { Mutation, Row, Usage } from "../core/store.ts";

// What the stores across a network have in common.

/** A compare-and-set compares digests, since the value itself may be too large to send twice. */
export function digestOf(value: string): string {
  return hash("sha256", value, "base64url");
}

export function bytesOf({ key, value = "" }: Row | Mutation): number {
  return Buffer.byteLength(key) + Buffer.byteLength(value);
}

export function countRead(usage: Usage, rows: Row[]): void {
  usage.rowsRead += rows.length;
  for (const row of rows) usage.bytesRead += bytesOf(row);
}

export function countWritten(usage: Usage, mutations: Mutation[]): void {
  usage.rowsWritten += mutations.length;
  for (const mutation of mutations) usage.bytesWritten += bytesOf(mutation);
}
