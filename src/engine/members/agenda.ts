import { Mark, type Marks } from "../work/marks.ts";

export interface Request {
  marks: Marks;
  /** The keys that asked for a look, each with its `CLAIMS` or `DENIES`, if any. */
  senders?: [key: string, marks: Marks][];
}

/** The keys to visit, each once however often it was asked for. */
export class Agenda extends Map<string, Request> {
  add(key: string, marks: Marks, sender?: string): void {
    const request = this.get(key) ?? { marks: 0 };
    const claim = sender === undefined ? 0 : marks & (Mark.CLAIMS | Mark.DENIES);
    request.marks |= marks & ~claim;
    if (sender !== undefined) {
      request.senders ??= [];
      request.senders.push([sender, claim]);
    }
    this.set(key, request);
  }

  /** Copies, since a step that fails must leave these as they were. */
  first(count: number): Agenda {
    const agenda = new Agenda();
    for (const [key, { marks, senders }] of this) {
      if (agenda.size === count) break;
      agenda.set(key, { marks, senders: senders && [...senders] });
    }
    return agenda;
  }
}
