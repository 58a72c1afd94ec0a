import type { z } from "zod";
import { quote } from "../errors.ts";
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
  publish: options({ events: topic.optional(), changes: topic.optional() }).optional(),
  compression: choice("compression", ["none", "gzip", "snappy", "lz4", "zstd"]).default("none"),
  tls: tls.optional(),
  sasl: options({
    mechanism: choice("mechanism", ["plain", "scram-sha-256", "scram-sha-512"]),
    username: text,
    password: text,
  }).optional(),
}).superRefine(({ consume = [], publish = {} }, context) => {
  const refuse = (path: (string | number)[], message: string): void =>
    context.addIssue({ code: "custom", path, message });
  const consumed = consume.map((each) => each.topic);
  const published = Object.values(publish);
  if (consumed.length + published.length === 0) refuse([], "it needs a topic to consume or to publish.");
  for (const [place, name] of consumed.entries()) {
    const path = ["consume", place, "topic"];
    if (consumed.indexOf(name) < place) refuse(path, `the topic ${quote(name)} is listed twice.`);
    if (published.includes(name))
      refuse(path, `the topic ${quote(name)} is published too, so its events would go round for ever.`);
  }
});

export type KafkaSettings = z.output<typeof kafkaSettings>;
