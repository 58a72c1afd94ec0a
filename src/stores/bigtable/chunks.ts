import type { protos } from "@google-cloud/bigtable";

export type Chunk = protos.google.bigtable.v2.ReadRowsResponse.ICellChunk;

export const VALUE = Buffer.from("v");

/** Puts rows together from a read's chunks, as `[key, value]`. A chunk names only what differs from the last. */
export function rowsIn(chunks: Chunk[]): [string, string][] {
  const rows: [string, string][] = [];
  let key = "";
  let isValue = false;
  let pieces: Uint8Array[] = [];
  for (const { rowKey, qualifier, value, resetRow, commitRow } of chunks) {
    if (rowKey?.length) key = String(rowKey);
    if (qualifier) isValue = VALUE.equals(qualifier.value as Uint8Array);
    if (isValue && value?.length) pieces.push(value as Uint8Array);
    if (commitRow) rows.push([key, Buffer.concat(pieces).toString()]);
    if (commitRow || resetRow) pieces = [];
  }
  return rows;
}
