import type { JsonObject } from "../../core/json.ts";
import { SPANS } from "../../engine/engine.ts";
import { change, inPath, LIMIT, PAGING, read, text } from "./parts.ts";

const NO_AUDIENCE = { 404: "No such audience" };

export const INSIGHT_PATHS: JsonObject = {
  "/api/config": read("getConfig", "What the server is set to do, with no secrets", "Config", []),
  "/api/preview": {
    post: change({
      operationId: "preview",
      summary: "Try attributes and audiences on stored profiles, changing nothing",
      body: "Draft",
      answer: "Preview",
      failures: { 400: "The body has no definitions" },
    }),
  },
  "/api/activity": read("getActivity", "This server's last five minutes", "Activity", []),
  "/api/events": read("listLatestEvents", "The events that arrived last, newest first", "LatestEvents", [
    LIMIT,
    inQuery("cursor", "The `cursor` of the answer before"),
    inQuery("containing", "Text anywhere in the event, in any case"),
  ]),
  "/api/search": read("search", "The profiles that a whole value names", "Profiles", [
    inQuery("value", "Of any type; or `type:value`, or a profile id"),
  ]),
  "/api/identifiers": read("listIdentifiers", "The identifier behind each key", "Identifiers", [
    inQuery("keys", "Up to 100 profile ids or keys, with commas between"),
  ]),
  "/api/identity": read(
    "getIdentityHealth",
    "Crowds and tangles, from a read of every link",
    "IdentityHealth",
    [],
  ),
  "/api/identity/coverage": read(
    "getCoverage",
    "The share of a sample that is tied to an account",
    "Coverage",
    [],
  ),
  "/api/audiences/{name}/history": read(
    "getSizeHistory",
    "An audience's size over time",
    "SizeHistory",
    [inPath("name"), { name: "span", in: "query", schema: { enum: Object.keys(SPANS) } }],
    NO_AUDIENCE,
  ),
  "/api/audiences/{name}/changes": read(
    "listLatestChanges",
    "An audience's latest entries and exits",
    "LatestChanges",
    [inPath("name"), LIMIT],
    NO_AUDIENCE,
  ),
  "/api/firings": read("listFirings", "The latest firings, newest first", "FiringPage", PAGING),
};

function inQuery(name: string, description: string): JsonObject {
  return { name, in: "query", description, schema: text };
}
