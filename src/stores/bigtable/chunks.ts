import type { protos } from "@google-cloud/bigtable";

export type Chunk = protos.google.bigtable.v2.ReadRowsResponse.ICellChunk;

export const VALUE = Buffer.from("v");

export interface Cell {
  rowKey: string;
  value: Buffer;
  timestampMs: number;
}

/** Puts each row's value together from a read's chunks. A chunk states only what differs from the chunk before it. */
export function cellsIn(chunks: Chunk[]): Cell[] {
  const cells: Cell[] = [];
  let key = "";
  let timestampMs = 0;
  let isValue = false;
  let pieces: Uint8Array[] = [];
  for (const { rowKey, qualifier, timestampMicros, value, resetRow, commitRow } of chunks) {
    if (rowKey?.length) key = String(rowKey);
    if (qualifier) isValue = VALUE.equals(qualifier.value as Uint8Array);
    if (qualifier && isValue) timestampMs = Number(timestampMicros ?? 0) / 1000;
    if (isValue && value?.length) pieces.push(value as Uint8Array);
    if (commitRow) cells.push({ rowKey: key, value: Buffer.concat(pieces), timestampMs });
    if (commitRow || resetRow) pieces = [];
  }
  return cells;
}
