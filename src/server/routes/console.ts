import { fileURLToPath } from "node:url";
import fastifyStatic from "@fastify/static";
import type { FastifyInstance, FastifyReply } from "fastify";

const BUILT = new URL("../../console/", import.meta.url);

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect", "frame"].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "require-trusted-types-for 'script'",
].join("; ");

/** The console's files, which are open to all. Only the demo has its shop. */
export function consoleRoutes(app: FastifyInstance, isDemo: boolean): void {
  // An asset's name has a hash of its content.
  const root = fileURLToPath(new URL("assets", BUILT));
  app.register(fastifyStatic, { root, prefix: "/assets/", wildcard: false, maxAge: "365d", immutable: true });
  app.addHook("onRequest", async (_, reply) => {
    reply.headers({ "x-content-type-options": "nosniff", "referrer-policy": "no-referrer" });
  });

  const sendPage = (reply: FastifyReply, name: string, framedBy: string): FastifyReply =>
    reply
      .headers({
        "content-security-policy": `${POLICY}; frame-ancestors ${framedBy}`,
        "cache-control": "no-cache",
      })
      .sendFile(name, fileURLToPath(BUILT), { cacheControl: false });
  app.get("/", (_, reply) => sendPage(reply, "index.html", "'none'"));
  if (isDemo) app.get("/shop", (_, reply) => sendPage(reply, "shop.html", "'self'"));
}
