import { Mark, type Marks } from "../storage/marks.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";

export interface Request {
  marks: Marks;
  /** The keys that asked for a look, each with its `CLAIMS` or `DENIES`, if any. */
  senders: [key: string, marks: Marks][] | undefined;
  /** Where the work log's cursor may stand while this is not done. */
  readAfter: SequenceId;
}

/** The keys to visit, oldest first, each once however often it was asked for. */
export class DirtySet extends Map<string, Request> {
  add(key: string, marks: Marks, sender?: string, readAfter: SequenceId = ""): void {
    let request = this.get(key);
    if (!request) {
      request = { marks: 0, senders: undefined, readAfter };
      this.set(key, request);
    }
    const claim = sender === undefined ? 0 : marks & (Mark.CLAIMS | Mark.DENIES);
    request.marks |= marks & ~claim;
    if (sender === undefined) return;
    request.senders ??= [];
    if (!request.senders.some(([known, made]) => known === sender && made === claim))
      request.senders.push([sender, claim]);
  }

  /** Copies, since a step that fails must leave the other's as they were. */
  copyFrom(other: DirtySet, keys: Iterable<string>, count: number): void {
    let left = count;
    for (const key of keys) {
      if (left-- === 0) break;
      const { marks, senders, readAfter } = other.get(key) as Request;
      this.set(key, { marks, senders: senders && [...senders], readAfter });
    }
  }
}
