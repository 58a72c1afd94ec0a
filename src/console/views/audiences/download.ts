import { open } from "../../api/http.ts";
import { saveFile } from "../../parts/save-file.ts";

// Upper bounds on the sizes of an export's trailer and header.
const TRAILER_BYTES = 64;
const HEADER_BYTES = 2 ** 21;
const NEWLINE = 10;

/** Saves the members' profiles, without the header and the trailer that frame an export. */
export async function downloadAudience(name: string): Promise<void> {
  const response = await open(`/export/audiences/${encodeURIComponent(name)}`, { method: "POST" });
  const received = await response.blob().catch(() => new Blob());
  const [trailer] = /(?<=\n)\{"rows":\d+\}\n$/.exec(await received.slice(-TRAILER_BYTES).text()) ?? [];
  if (!trailer) throw new Error("The export was cut off before its end. Try again.");
  const start = new Uint8Array(await received.slice(0, HEADER_BYTES).arrayBuffer()).indexOf(NEWLINE) + 1;
  const rows = received.slice(start, -trailer.length).stream().pipeThrough(withoutEmptyLines());
  saveFile(`${name}.jsonl`, await new Response(rows).blob());
}

/** The server sends blank lines to keep a slow export's connection open. */
function withoutEmptyLines(): TransformStream<Uint8Array, Uint8Array> {
  let before = NEWLINE;
  return new TransformStream({
    transform(chunk, controller) {
      controller.enqueue(
        chunk.filter((byte, index) => byte !== NEWLINE || (chunk[index - 1] ?? before) !== NEWLINE),
      );
      before = chunk.at(-1) ?? before;
    },
  });
}
