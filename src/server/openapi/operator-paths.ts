import type { JsonObject } from "../../core/json.ts";
import { AT, change, inPath, KEY_FAILURE, PAGING, REF, read } from "./parts.ts";

export const OPERATOR_PATHS: JsonObject = {
  "/api/profiles/{ref}/explain": read(
    "explainProfile",
    "A profile's links, and its audiences' terms",
    "Explanation",
    [REF, AT],
  ),
  "/api/merges": corrections("merge", "Link two accounts or contacts", {
    409: "They would not be one profile",
  }),
  "/api/unlinks": corrections("unlink", "Ignore the link between two identifiers"),
  ...Object.fromEntries(
    ["merge", "unlink"].map((name) => [
      `/api/${name}s/preview`,
      {
        post: change({
          operationId: `${name}Preview`,
          summary: `The profiles that the ${name} would give`,
          body: "Pair",
          answer: "Foresight",
        }),
      },
    ]),
  ),
  "/api/audit": read("listAudit", "Merges, unlinks and erasures, newest first", "AuditPage", PAGING),
  "/api/export/events": download("exportEvents", "Every event, with its profile id"),
  "/api/export/profiles": download("exportProfiles", "Every profile", [AT]),
  "/api/export/audiences/{name}": download("exportAudience", "An audience's profiles", [inPath("name"), AT]),
  "/api/backup": download("backUp", "A backup, not compressed"),
  "/api/metrics": {
    get: {
      operationId: "getMetrics",
      summary: "Prometheus metrics",
      security: [{ secretKey: [] }],
      responses: { 200: { description: "The metrics", content: { "text/plain": {} } }, ...KEY_FAILURE },
    },
  },
  "/api/reload": {
    post: change({
      operationId: "reload",
      summary: "Read the configuration again",
      failures: { 409: "It is bad, or needs a restart" },
    }),
  },
};

function download(operationId: string, summary: string, parameters: JsonObject[] = []): JsonObject {
  const operation = change({ operationId, summary, parameters });
  const lines = {
    description: "A header, the rows, and a trailer that counts them. Without the trailer, it was cut off.",
    content: { "application/jsonl": {} },
  };
  return { post: { ...operation, responses: { ...(operation.responses as JsonObject), 200: lines } } };
}

function corrections(name: string, summary: string, failures: Record<number, string> = {}): JsonObject {
  const common = {
    400: "The body does not name two identifiers",
    404: "One is unknown, or there is nothing to undo",
  };
  return {
    post: change({ operationId: name, summary, body: "Pair", failures: { ...common, ...failures } }),
    delete: change({
      operationId: `${name}Undo`,
      summary: `Undo the ${name}`,
      body: "Pair",
      failures: common,
    }),
  };
}
