const MAGIC = Buffer.from("\x82SNAPPY\0", "latin1");
/** The header holds the magic bytes and two version numbers. */
const HEADER_BYTES = 16;
const LENGTH_BYTES = 4;

/** Brokers and Java's producer cut snappy into blocks, each after its length. Other clients send one bare block. */
export function snappyBlocks(data: Buffer): Buffer[] {
  if (!data.subarray(0, MAGIC.length).equals(MAGIC)) return [data];
  const blocks: Buffer[] = [];
  for (let end = HEADER_BYTES; end < data.length; ) {
    const start = end + LENGTH_BYTES;
    end = start + data.readUInt32BE(end);
    blocks.push(data.subarray(start, end));
  }
  return blocks;
}
