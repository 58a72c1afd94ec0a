import type { FastifyInstance } from "fastify";
import type { Engine } from "../../engine/engine.ts";
import type { AccessOf } from "../authorization.ts";

export function profileApiRoutes(_app: FastifyInstance, _engine: Engine, _accessOf: AccessOf): void {}
