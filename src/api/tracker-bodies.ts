// These schemas describe what trackers send, for the OpenAPI document and the client's types. They validate nothing:
// the collector has its own parsers in `protocols`, which are faster and reject one event rather than its whole batch.
import { z } from "zod";
import { EVENT_TYPES } from "../core/event.ts";

const text = z.string();
const textOrNumber = z.union([text, z.number()]).nullable();
const map = z.record(text, z.unknown());
const token = text.describe("For /public: an HS256 JWT with the user id in `sub`, and an `exp`");

const segmentMessage = z
  .object({
    type: z.enum(EVENT_TYPES),
    event: text,
    messageId: textOrNumber,
    timestamp: textOrNumber,
    sentAt: textOrNumber,
    userId: textOrNumber,
    anonymousId: textOrNumber,
    previousId: textOrNumber,
    groupId: textOrNumber,
    name: text,
    properties: map,
    traits: map,
    context: map,
    writeKey: text,
    token,
  })
  .partial();

export type SegmentMessage = z.output<typeof segmentMessage>;

export const TRACKER_BODIES = {
  SegmentMessage: segmentMessage,
  PublicRequest: z.object({ writeKey: text, anonymousId: textOrNumber, token }).partial(),
  SegmentBatch: z.object({
    batch: z.array(segmentMessage),
    sentAt: text.optional(),
    context: map.optional(),
    writeKey: text.optional(),
  }),
  SnowplowBatch: z.object({ data: z.array(z.record(text, text)), schema: text.optional() }),
};
