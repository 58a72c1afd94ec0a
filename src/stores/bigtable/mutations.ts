import type { protos } from "@google-cloud/bigtable";
import type { Mutation } from "../../core/store.ts";
import { type Cell, VALUE } from "./chunks.ts";
import { EXPIRING, LASTING } from "./schema.ts";

export type BigtableMutation = protos.google.bigtable.v2.IMutation;

/**
 * Bigtable's own deletes do not hide an older write that lands later. So a versioned row is deleted by writing a
 * marker as its value: this byte, which UTF-8 never uses, followed by the time of the deletion.
 */
const MARKER = 0xff;
const MARKER_LIFE_MS = 3_600_000;

export function mutationsFor({ value, ttlSeconds, version }: Mutation, now: number): BigtableMutation[] {
  if (version !== undefined) {
    const content = value ?? Buffer.from([MARKER, ...Buffer.from(String(now))]);
    return [deleteVersionsBefore(version), setCell(LASTING, VALUE, content, version)];
  }
  if (value === undefined) return [{ deleteFromRow: {} }];
  if (ttlSeconds === undefined) return [setCell(LASTING, VALUE, value, 0)];
  return [{ deleteFromRow: {} }, setCell(EXPIRING, VALUE, value, now + ttlSeconds * 1000)];
}

export function setCell(
  familyName: string,
  columnQualifier: Buffer,
  value: string | Buffer,
  time: number,
): BigtableMutation {
  return {
    setCell: { familyName, columnQualifier, value: Buffer.from(value), timestampMicros: time * 1000 },
  };
}

export function isMarker({ value }: Cell): boolean {
  return value[0] === MARKER;
}

/**
 * If the cell is a marker so old that no late write can still arrive, the mutation that removes it. Newer versions
 * stay.
 */
export function reaping(cell: Cell, now: number): BigtableMutation | undefined {
  const isOld = isMarker(cell) && now - Number(cell.value.subarray(1)) > MARKER_LIFE_MS;
  return isOld ? deleteVersionsBefore(cell.timestampMs + 1) : undefined;
}

function deleteVersionsBefore(version: number): BigtableMutation {
  return {
    deleteFromColumn: {
      familyName: LASTING,
      columnQualifier: VALUE,
      timeRange: { endTimestampMicros: version * 1000 },
    },
  };
}
