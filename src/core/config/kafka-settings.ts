import type { z } from "zod";
import { addresses, choice, expected, listOf, options, text, tls } from "./fields.ts";

const topic = text.regex(/^[\w.-]{1,249}$/, {
  error: expected("a topic's name, of letters, digits, _, . and -"),
});

export const kafkaSettings = options({
  brokers: addresses,
  group: text.default("backstitch"),
  consume: listOf(
    options({ topic, format: choice("format", ["segment", "snowplow"]).default("segment") }),
  ).optional(),
  publish: options({ events: topic.optional() }, ["changes"]).optional(),
  compression: choice("compression", ["none", "gzip", "snappy", "lz4", "zstd"]).default("none"),
  tls: tls.optional(),
  sasl: options({
    mechanism: choice("mechanism", ["plain", "scram-sha-256", "scram-sha-512"]),
    username: text,
    password: text,
  }).optional(),
});

export type KafkaSettings = z.output<typeof kafkaSettings>;
