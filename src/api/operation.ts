import type { z } from "zod";
import type { Right } from "../core/config/keys.ts";
import { assert } from "../util/assert.ts";
import type { Answers } from "./answers.ts";
import type { Bodies } from "./bodies.ts";
import type { TRACKER_BODIES } from "./tracker-bodies.ts";

/** The content type of a body that is not one JSON value. */
export type MediaType = "application/jsonl" | "image/gif" | "text/plain";

/** One method on one path: what it takes, and what it answers. */
export interface Operation {
  method: "GET" | "POST" | "DELETE";
  /** In the router's notation, such as `/api/profiles/:ref`. */
  path: string;
  /** Other paths that do the same. */
  aliases?: readonly string[];
  summary: string;
  /** What a key under `/api/` needs for it. A GET needs `read` unless it says otherwise. */
  rights?: readonly Right[];
  /** Every path under `/api/` takes a bearer key, and need not say so. */
  key?: "writeKey" | "basicKey";
  query?: z.ZodObject;
  /** The query parameters that may be given more than once. */
  repeatable?: readonly string[];
  /** A JSON object, which is read and validated for the handler. */
  body?: Exclude<keyof Bodies, "BackupHeader" | "BackupRows">;
  /** A body that the handler reads itself, so that it counts against the memory limit until it is stored. */
  rawBody?: keyof Bodies | keyof typeof TRACKER_BODIES | MediaType;
  answer: keyof Answers | MediaType;
  /** Set if the answer comes as server-sent events when the caller accepts them. */
  canStream?: boolean;
  /** The status of a success, if it is not 200. */
  status?: number;
  /** What each failure means, besides those that every operation under `/api/` shares. */
  failures?: Record<number, string>;
  /** Set if only a command of the same version may call it, so that it can change in any release. */
  isInternal?: boolean;
}

export type Operations = Record<string, Operation>;

export const NO_PROFILE = { 404: "No such profile" };
export const NO_AUDIENCE = { 404: "No such audience" };

export function rightsFor({ method, rights }: Operation): readonly Right[] {
  assert(rights || method === "GET", "an operation under /api that is not a GET names its rights");
  return rights ?? ["read"];
}
