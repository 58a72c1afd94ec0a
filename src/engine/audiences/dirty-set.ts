import { Mark, type Marks } from "../storage/marks.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";

export interface DirtyKey {
  marks: Marks;
  /** The keys that asked for this one to be recomputed, each with its `CLAIMS` or `DENIES` mark, if it had one. */
  senders: [key: string, marks: Marks][] | undefined;
  /** Until this key is done, the work log's cursor must not be saved past this point. */
  readAfter: SequenceId;
}

/** The keys that need an update, oldest first. A key appears once, however often it was asked for. */
export class DirtySet extends Map<string, DirtyKey> {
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

  /** Makes copies of the entries, because a step that fails must leave the other set as it was. */
  copyFrom(other: DirtySet, keys: Iterable<string>, count: number): void {
    let left = count;
    for (const key of keys) {
      if (left-- === 0) break;
      const { marks, senders, readAfter } = other.get(key) as DirtyKey;
      this.set(key, { marks, senders: senders && [...senders], readAfter });
    }
  }
}
