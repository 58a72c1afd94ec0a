import type { FastifyInstance } from "fastify";
import type { Engine } from "../engine/engine.ts";
import type { Admission } from "./admission.ts";

export function exportRoutes(_app: FastifyInstance, _engine: Engine, _admission: Admission): void {}
