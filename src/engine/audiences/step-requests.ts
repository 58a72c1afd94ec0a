import type { FairQueue } from "../../util/fair-queue.ts";
import { NONE } from "../../util/groups.ts";
import type { EventRowAddress } from "../storage/event-table.ts";
import type { SequenceId } from "../storage/sequence-ids.ts";
import type { StepView } from "./recompute.ts";
import { type Claim, UpdateRequest } from "./shard-backlog.ts";

/** The requests that one step handles, in waves. Handling one wave can add requests to the next. */
export class StepRequests {
  readonly #queue: FairQueue<UpdateRequest>;
  readonly #view: Pick<StepView, "transaction" | "owns">;
  /** Every request that the step has taken or made. */
  readonly #all: UpdateRequest[] = [];
  #next = new Map<string, UpdateRequest>();
  /** A key may have a request in the wave that is running, so these are applied only once that wave has ended. */
  readonly #asks: { key: string; position: SequenceId; amend(request: UpdateRequest): void }[] = [];
  /** The keys that were asked for by something other than the work log. */
  readonly #unlogged = new Set<string>();

  constructor(
    queue: FairQueue<UpdateRequest>,
    view: Pick<StepView, "transaction" | "owns">,
    taken: UpdateRequest[],
  ) {
    this.#queue = queue;
    this.#view = view;
    for (const request of taken) this.#enlist(request);
    // The second round goes from an account to its other identifiers, if the first has come to it from one of them.
    this.#includeLinked();
    this.#includeLinked();
  }

  /** It is empty once the step has nothing more to do. */
  nextWave(): UpdateRequest[] {
    for (const { key, position, amend } of this.#asks.splice(0)) amend(this.#include(key, position));
    const wave = [...this.#next.values()];
    this.#next = new Map();
    // After a crash, only the work log brings back a request that this step could not finish.
    for (const key of wave.length === 0 ? this.#unlogged : []) if (this.#queue.get(key)) this.post(key);
    return wave;
  }

  /** Hands work from the log on to a key of this shard, for the next wave. The cursor stays before `position` until it is done. */
  handOn(key: string, position: SequenceId, amend: (request: UpdateRequest) => void): void {
    this.#asks.push({ key, position, amend });
  }

  /** Has a key of this shard updated if its timer is due or its definitions are old. */
  check(key: string, position: SequenceId): void {
    this.#unlogged.add(key);
    this.handOn(key, position, () => {});
  }

  /** Has a key recomputed: in the next wave if it is in this shard, and through the work log if not. */
  ask(
    key: string,
    { position }: Pick<UpdateRequest, "position">,
    claim?: Claim,
    doubtful: EventRowAddress[] = [],
  ): void {
    if (!this.#view.owns(key)) {
      this.post(key, claim, doubtful);
      return;
    }
    this.#unlogged.add(key);
    this.handOn(key, position, (request) => {
      request.requireRead();
      request.addDoubtful(doubtful);
      if (claim) request.addClaim(claim);
    });
  }

  /** Has a key recomputed by a later step, which reads the links afresh. */
  post(key: string, claim?: Claim, doubtful: EventRowAddress[] = []): void {
    const sender = claim?.isTogether && {
      from: claim.key,
      doubtful: doubtful.length > 0 ? doubtful : undefined,
    };
    this.#view.transaction.requests.push({ type: "recompute", key, ...sender });
  }

  /** Leaves a request to a later step, just as it is. */
  postpone(request: UpdateRequest, ms: number): void {
    this.#queue.park(request, ms);
  }

  /** Leaves a request to a later step, which must read the key afresh. */
  park(request: UpdateRequest, ms: number): void {
    if (!request.lateRead) request.requireRead();
    this.postpone(request, ms);
  }

  wake(key: string): void {
    this.#queue.wake(key);
  }

  /** For a step that has failed. The next one can rely on nothing that this one has read. */
  putBack(): void {
    for (const request of this.#all) {
      request.absorb(this.#queue.remove(request.key) ?? request);
      request.lateRead = undefined;
      this.park(request, 0);
    }
  }

  /** The ends of a new link wait in different lanes. They cost far less in one wave, where neither waits for the other. */
  #includeLinked(): void {
    for (const { onlyLinks = NONE } of [...this.#all]) {
      for (const { other } of onlyLinks) {
        const end = this.#queue.get(other);
        if (end?.onlyLinks && !end.lateRead) this.#include(other, end.position);
      }
    }
  }

  /** A request for the key that is waiting in the queue is taken along, unless its read is still under way. */
  #include(key: string, position: SequenceId): UpdateRequest {
    const request = this.#next.get(key) ?? this.#queue.get(key) ?? new UpdateRequest(key, position);
    if (position < request.position) request.position = position;
    if (position < request.laterPosition) request.laterPosition = position;
    if (this.#next.has(key) || request.lateRead) return request;
    this.#queue.remove(key);
    return this.#enlist(request);
  }

  #enlist(request: UpdateRequest): UpdateRequest {
    this.#all.push(request);
    this.#next.set(request.key, request);
    return request;
  }
}
