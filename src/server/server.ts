import type { AddressInfo } from "node:net";
import type { Logger } from "pino";
import { messageOf, UserError } from "../core/errors.ts";
import { StoreUnavailable } from "../core/store.ts";
import type { Engine } from "../engine/engine.ts";
import { createApp } from "./app.ts";

/** How long a client that is still sending, or not reading, can hold up a shutdown. */
const DRAIN_TIMEOUT_MS = 5000;
const IDLE_CHECK_MS = 50;
/** A full disk fails every request; the log says so once in this time. */
const STORE_FAULT_LOG_MS = 10_000;

export interface ServerOptions {
  host: string;
  port: number;
  secretKey: string;
  log: Logger;
}

export interface Server {
  url: string;
  /** Answers the requests under way, then stops the engine. */
  stop(): Promise<void>;
}

export async function startServer(
  engine: Engine,
  { host, port, secretKey, log }: ServerOptions,
): Promise<Server> {
  let quietUntil = 0;
  const report = (error: unknown): void => {
    if (!(error instanceof StoreUnavailable)) log.error({ err: error }, "Unexpected failure");
    else if (performance.now() >= quietUntil) {
      quietUntil = performance.now() + STORE_FAULT_LOG_MS;
      log.error(error.message);
    }
  };

  const app = createApp(engine, secretKey, report);
  try {
    await app.listen({ host, port });
  } catch (error) {
    const isTaken = (error as NodeJS.ErrnoException).code === "EADDRINUSE";
    const cause = isTaken ? "another program is using it. Choose another with --port" : messageOf(error);
    throw new UserError(`Cannot listen on ${host} port ${port}: ${cause}.`);
  }
  engine.worker.start(report);

  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${(app.server.address() as AddressInfo).port}`,
    async stop() {
      // A kept-alive connection that was busy when closing began would otherwise stay open.
      const closeIdle = setInterval(() => app.server.closeIdleConnections(), IDLE_CHECK_MS);
      const closeAll = setTimeout(() => app.server.closeAllConnections(), DRAIN_TIMEOUT_MS);
      await app.close();
      clearInterval(closeIdle);
      clearTimeout(closeAll);
      await engine.stop();
    },
  };
}
