import { UserError } from "../core/errors.ts";

export const MAX_BODY_BYTES = 5 * 2 ** 20;
const MAX_BATCH_EVENTS = 50_000;
const MAX_SHARED_BYTES = 4 * MAX_BODY_BYTES;

/** A whole request cannot be read. */
export class BadRequest extends UserError {}

export class TooLarge extends BadRequest {}

const utf8 = new TextDecoder();

export function textOf(body: Uint8Array): string {
  return utf8.decode(body);
}

/** `sharedBytes` is what the request states once and every event gets a copy of. */
export function checkBatchSize(events: number, sharedBytes: number): void {
  if (events > MAX_BATCH_EVENTS) {
    throw new TooLarge(
      `The batch holds ${events} events; the limit is ${MAX_BATCH_EVENTS}. Send smaller batches.`,
    );
  }
  if (events * sharedBytes > MAX_SHARED_BYTES) {
    throw new TooLarge(
      "Copied into each event, the batch's shared context is over 20 MB. Send smaller batches.",
    );
  }
}
