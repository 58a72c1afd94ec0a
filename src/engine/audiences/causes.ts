import { NEVER } from "../../core/window.ts";
import type { Cause } from "../storage/changes.ts";
import { earlierJoins, type JoinEvidence } from "./earlier-joins.ts";
import type { Edits } from "./generations.ts";
import { isSplit, type Piece } from "./pieces.ts";

export interface Evidence extends JoinEvidence {
  edits: Edits;
  /** When today's definitions came into force. */
  editedAt: number;
  /** When any of the keys, or of those just lost, was last erased, or an entity last lost events to an erasure, or 0. */
  erasedAt: number;
  now: number;
}

/** Which actions a change fires: all, only those with `backfill`, or none. */
export type Reach = "all" | "backfill" | "none";

/**
 * Works out why a person's membership of an audience is what it is now. All that has happened since the last update is
 * taken in a fixed order: erased events, edits and history, splits, joins, and last live events and time. The
 * membership before that last stage is the baseline. docs/audiences.md gives the rules.
 */
export class Causes {
  readonly #evidence: Evidence;
  readonly #isTimerDue: boolean;
  /** Just before the first new live event arrived, or the first timer fell due. */
  readonly #instant: number;

  constructor(evidence: Evidence) {
    const { pieces, reading, now } = evidence;
    const records = pieces.flatMap(({ recorded }) => recorded ?? []);
    const timer = Math.min(...records.map(({ timer = NEVER }) => timer));
    const updatedAt = Math.max(...records.map(({ at }) => at));
    // An update can run after an event has arrived and before it is visible. The baseline must not undo that update.
    const beforeLive = Math.max((reading.firstLiveAt ?? NEVER) - 1, updatedAt);
    this.#evidence = evidence;
    this.#isTimerDue = timer <= now || updatedAt > now;
    this.#instant = Math.min(now, timer - 1, beforeLive);
  }

  /** The cause that the feed gives, for an audience in which the profile's id has changed places. */
  async causeOf(audience: string): Promise<Cause> {
    const { person, pieces, reading, now } = this.#evidence;
    const isMember = this.#isMember(audience);
    if ((await this.#baselineHas(audience)) !== isMember) {
      if (!reading.hasLiveEvent) return "time";
      if (!this.#isTimerDue) return "event";
      const byTimeAlone = await reading.baseline(person.id, person.keys, now);
      return (byTimeAlone?.audiences.includes(audience) ?? false) === isMember ? "time" : "event";
    }
    const isAllNewHistory =
      reading.firstLiveAt === undefined && !pieces.some((each) => each.recorded || isSplit(each));
    if (this.#isSameProfile || isAllNewHistory || this.#evidence.edits.hasNewRules)
      return this.#quietCause(audience);
    const own = pieces.filter(({ id }) => id === person.id);
    return (await this.#differsFrom(own.flatMap(wholeOf), audience))
      ? "identity"
      : this.#quietCause(audience);
  }

  /** Which actions the person's membership fires. It is put down to the last stage that changed it. */
  async reachOf(audience: string): Promise<Reach> {
    const { pieces, reading, edits } = this.#evidence;
    const isMember = this.#isMember(audience);
    const wasRecorded = (piece: Piece | undefined): boolean =>
      piece?.recorded?.audiences.includes(audience) ?? false;
    const anyWas = pieces.some(wasRecorded);
    const strongestWas = anyWas && wasRecorded(await this.#strongest(pieces, audience));
    if ((await this.#baselineHas(audience)) !== isMember) {
      // A change that only undoes one of an earlier stage is no change. Nor is one that a doubtful row has made before.
      const wasMember = isMember && !reading.isInDoubt ? strongestWas : anyWas;
      return wasMember === isMember ? "none" : "all";
    }
    if (isMember ? anyWas : !strongestWas) return "none";

    const byJoins = pieces.length > 1 ? await this.#reachOfJoins(audience) : undefined;
    if (byJoins) return byJoins;
    const isByRules = edits.hasNewRules && !edits.audiences.includes(audience);
    if (pieces.some(isSplit)) {
      if (await this.#differsFrom(pieces.flatMap(wholeOf), audience)) return "none";
      // New identity rules can move events to other people, and then the earlier profile cannot be read whole.
      if (isByRules) return this.#reachOfHistory(audience);
    }
    const cause = this.#quietCause(audience);
    // Erased events cannot be read again either.
    if ((cause === "import" || isByRules) && !reading.following?.quietCause && this.#isAfterErasure)
      return this.#reachOfHistory(audience);
    return cause === "identity" ? "none" : "backfill";
  }

  /** Undefined if no join has changed the membership. */
  async #reachOfJoins(audience: string): Promise<Reach | undefined> {
    const { pieces, edits } = this.#evidence;
    const { withNoNewLink, withHistory } = await earlierJoins(this.#evidence);
    const stages: [before: Piece[], piecesAfter: number, Reach][] = [
      [withHistory, 1, "all"],
      [withNoNewLink, withHistory.length, "backfill"],
      [pieces, withNoNewLink.length, edits.hasNewRules ? "backfill" : "none"],
    ];
    for (const [before, piecesAfter, reach] of stages)
      if (before.length > piecesAfter && (await this.#differsFrom(before, audience))) return reach;
    return undefined;
  }

  get #isSameProfile(): boolean {
    const { pieces } = this.#evidence;
    return pieces.length === 1 && !pieces.some(isSplit);
  }

  get #isAfterErasure(): boolean {
    const { pieces, erasedAt } = this.#evidence;
    return pieces.some(({ recorded }) => recorded && erasedAt >= recorded.at);
  }

  #isMember(audience: string): boolean {
    return this.#evidence.reading.current?.audiences.includes(audience) ?? false;
  }

  /** With no edit and no history, only a neighbour's erasure can have changed the baseline, by taking events away. */
  #quietCause(audience: string): Cause {
    const { edits, reading } = this.#evidence;
    if (edits.hasNewRules || edits.audiences.includes(audience) || reading.hasBuiltHistory)
      return "definition";
    return reading.firstHistory ? "import" : (reading.following?.quietCause ?? "identity");
  }

  async #baselineHas(audience: string): Promise<boolean> {
    const { person, pieces, reading } = this.#evidence;
    if (reading.firstLiveAt === undefined && !this.#isTimerDue) return this.#isMember(audience);
    const recorded = pieces[0]?.recorded;
    const isUntouched =
      this.#isSameProfile && this.#quietCause(audience) === "identity" && !reading.following?.quietCause;
    if (recorded && isUntouched && !this.#isAfterErasure) return recorded.audiences.includes(audience);
    return (await this.#audiencesOf(person, audience))?.includes(audience) ?? false;
  }

  /** After a loss, a change is put down to new history only if the pieces would not have made it without that history. */
  async #reachOfHistory(audience: string): Promise<Reach> {
    const { pieces, reading } = this.#evidence;
    if (!reading.firstHistory) return "none";
    const withoutHistory = async ({ id, keys }: Piece): Promise<string[] | undefined> =>
      (await reading.ofCountedEvents(id, keys, this.#instant))?.audiences;
    return (await this.#differsFrom(pieces, audience, withoutHistory)) ? "backfill" : "none";
  }

  /** Whether the person has entered, since none of these was a member, or has left, since the strongest was. */
  async #differsFrom(
    earlier: Piece[],
    audience: string,
    audiencesOf = (piece: Piece): Promise<string[] | undefined> => this.#audiencesOf(piece, audience),
  ): Promise<boolean> {
    const isMember = this.#isMember(audience);
    for (const piece of earlier) {
      const audiences = await audiencesOf(piece);
      if (audiences?.includes(audience)) return !isMember;
      if (audiences && !isMember) return false;
    }
    return isMember;
  }

  /** The strongest piece that had any event. */
  async #strongest(pieces: Piece[], audience: string): Promise<Piece | undefined> {
    if (pieces.length === 1) return pieces[0];
    for (const piece of pieces) if (await this.#audiencesOf(piece, audience)) return piece;
    return undefined;
  }

  /** A piece's audiences by its baseline events, at the instant that applies to one audience. */
  async #audiencesOf(
    { id, keys }: Pick<Piece, "id" | "keys">,
    audience: string,
  ): Promise<string[] | undefined> {
    const { reading, edits, editedAt, now } = this.#evidence;
    const earliest = edits.audiences.includes(audience) ? Math.min(editedAt, now) : 0;
    return (await reading.baseline(id, keys, Math.max(this.#instant, earliest)))?.audiences;
  }
}

/** The earlier profile with the keys that it has lost since. A piece that has broken off another profile has none. */
function wholeOf(piece: Piece): Piece[] {
  const { id, recorded } = piece;
  if (recorded) return [{ id, keys: [id, ...recorded.others] }];
  return isSplit(piece) ? [] : [piece];
}
