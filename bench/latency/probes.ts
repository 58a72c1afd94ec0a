// A probe is one event from a new user, sent so that the webhooks which it fires can be timed.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { postRequest } from "../connection.ts";
import { paced } from "../load.ts";
import type { Subject } from "../subject.ts";

/** A webhook that has not come this long after the load has ended is reported as lost. */
const PATIENCE_MS = 60_000;
const POLL_MS = 20;

interface Notice {
  /** The action's name. */
  type: string;
  data: { profile: { identifiers: { value: string }[] } };
}

export interface Probe {
  /** From `performance.now()`, as are the arrivals. */
  sentAt: number;
  /** When each action's webhook first arrived. */
  arrivals: Map<string, number>;
}

export interface Webhook {
  url: string;
  secret: string;
}

export function webhookTo(port: number): Webhook {
  return { url: `http://127.0.0.1:${port}/`, secret: Buffer.alloc(32, "benchmark").toString("base64") };
}

/** Sends probes, and is the endpoint for their webhooks. */
export class Prober {
  readonly #probes = new Map<string, Probe>();
  readonly #endpoint = createServer(async (request, response) => {
    const { type, data } = (await json(request)) as Notice;
    const arrivals = this.#probes.get(data.profile.identifiers[0]?.value ?? "")?.arrivals;
    if (arrivals && !arrivals.has(type)) arrivals.set(type, performance.now());
    response.end();
  });

  async listen(): Promise<Webhook> {
    await once(this.#endpoint.listen(0, "127.0.0.1"), "listening");
    return webhookTo((this.#endpoint.address() as AddressInfo).port);
  }

  async send(
    { port }: Subject,
    perSecond: number,
    seconds: number,
  ): Promise<{ probes: Probe[]; acknowledgements: number[] }> {
    const users = Array.from(
      { length: perSecond * seconds },
      (_, index) => `probe-${this.#probes.size + index}`,
    );
    const requests = users.map((userId) =>
      postRequest("/v1/track", JSON.stringify({ event: "Probe", userId })),
    );
    const probes: Probe[] = [];
    const onSend = (index: number): void => {
      const probe = { sentAt: performance.now(), arrivals: new Map() };
      probes.push(probe);
      this.#probes.set(users[index] as string, probe);
    };
    return { probes, acknowledgements: await paced(port, requests, perSecond, { onSend }) };
  }

  close(): void {
    this.#endpoint.close().closeAllConnections();
  }
}

/** The milliseconds from each probe to its webhook. A lost webhook takes for ever, so no percentile can hide it. */
export function delaysOf(probes: Probe[], action: string): number[] {
  return probes.map(({ sentAt, arrivals }) => (arrivals.get(action) ?? Number.POSITIVE_INFINITY) - sentAt);
}

export function countMissing(probes: Probe[], actions: string[]): number {
  return probes.flatMap(({ arrivals }) => actions.filter((action) => !arrivals.has(action))).length;
}

/** Waits for the missing webhooks, and resolves to how many never came. If any did not, the benchmark exits with 1. */
export async function countLost(missing: () => number): Promise<number> {
  const deadline = performance.now() + PATIENCE_MS;
  while (missing() > 0 && performance.now() < deadline) await setTimeout(POLL_MS);
  if (missing() > 0) process.exitCode = 1;
  return missing();
}
