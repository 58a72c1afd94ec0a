import type { JsonObject } from "../../core/json.ts";
import { change, PAGING, REF, read } from "./parts.ts";

export const OPERATOR_PATHS: JsonObject = {
  "/api/profiles/{ref}/explain": read(
    "explainProfile",
    "A profile's links, and its audiences' terms",
    "Explanation",
    [REF],
  ),
  "/api/merges": corrections("merge", "Link two accounts or contacts", {
    409: "They would not be one profile",
  }),
  "/api/unlinks": corrections("unlink", "Ignore the link between two identifiers"),
  "/api/audit": read("listAudit", "Merges, unlinks and erasures, newest first", "AuditPage", PAGING),
  "/api/reload": {
    post: change({
      operationId: "reload",
      summary: "Read the configuration again",
      failures: { 409: "It is bad, or needs a restart" },
    }),
  },
};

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
