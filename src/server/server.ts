import type { AddressInfo } from "node:net";
import { messageOf, UserError } from "../core/errors.ts";
import type { Engine } from "../engine/engine.ts";
import { type AppOptions, createApp } from "./app.ts";

/** How long a client that is still sending, or not reading, can hold up a shutdown. */
const DRAIN_TIMEOUT_MS = 5000;
const IDLE_CHECK_MS = 50;

export interface ServerOptions extends AppOptions {
  host: string;
  port: number;
}

export interface Server {
  url: string;
  /** Stops listening, and resolves once the requests under way have been answered. */
  stop(): Promise<void>;
}

export async function startServer(
  engine: Engine,
  { host, port, ...options }: ServerOptions,
): Promise<Server> {
  const app = createApp(engine, options);
  try {
    await app.listen({ host, port });
  } catch (error) {
    const isTaken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const cause = isTaken ? "another program is using it. Choose another with --port" : messageOf(error);
    throw new UserError(`Cannot listen on ${host} port ${port}: ${cause}.`);
  }

  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}`,
    async stop() {
      // A kept-alive connection that was busy when closing began would otherwise stay open.
      const closeIdle = setInterval(() => app.server.closeIdleConnections(), IDLE_CHECK_MS);
      const closeAll = setTimeout(() => app.server.closeAllConnections(), DRAIN_TIMEOUT_MS);
      await app.close();
      clearInterval(closeIdle);
      clearTimeout(closeAll);
    },
  };
}
