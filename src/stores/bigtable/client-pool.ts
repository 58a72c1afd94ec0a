import type { BigtableClient } from "@google-cloud/bigtable/build/src/v2/index.js";
import type { BigtableSettings } from "../../core/config/store-settings.ts";
import { dataClient } from "./clients.ts";

/**
 * Bigtable serves 100 requests at once on a connection, and any more wait. Google's own client opens up to 4
 * connections.
 */
const CONNECTIONS = 4;

/** Clients with a connection each. A client connects when it is first used. */
export class ClientPool {
  readonly #members: { client: BigtableClient; requests: number }[];

  constructor(settings: BigtableSettings) {
    this.#members = Array.from({ length: CONNECTIONS }, () => ({
      client: dataClient(settings),
      requests: 0,
    }));
  }

  /** Makes a request with the client that has the fewest under way, which also steers around one that hangs. */
  async use<Result>(request: (client: BigtableClient) => Promise<Result>): Promise<Result> {
    const member = this.#members.reduce((idlest, each) => (each.requests < idlest.requests ? each : idlest));
    member.requests++;
    try {
      return await request(member.client);
    } finally {
      member.requests--;
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.#members.map(({ client }) => client.close()));
  }
}
