import { z } from "zod";
import { quote } from "../errors.ts";
import { addresses, choice, duration, expected, limit, mapOf, options, text, tls, word } from "./fields.ts";

const MAX_SHARDS = 1024;
const WEAK_CONSISTENCIES = ["any", "one", "local_one", "two", "three"];

const clusterTime = duration
  .pipe(z.number().min(2000, "it is at least 2s.").max(600_000, "it is at most 10m."))
  .prefault("10s");

/** What every store that servers can share takes. */
const shared = {
  settling_time: clusterTime,
  lease_time: clusterTime,
  shards: limit.pipe(z.number().max(MAX_SHARDS, `it is at most ${MAX_SHARDS}.`)).optional(),
  timeout: duration.prefault("5s"),
};

const consistency = word
  .refine((level) => !WEAK_CONSISTENCIES.includes(level), {
    error: ({ input }) => `at ${quote(input)}, a read could miss an acknowledged event. Use local_quorum.`,
  })
  .pipe(
    choice("consistency", ["local_quorum", "quorum", "all"]) as z.ZodType<
      "local_quorum" | "quorum" | "all",
      string
    >,
  );

const cassandra = options({
  type: z.literal("cassandra"),
  contact_points: addresses,
  datacenter: text,
  keyspace: word
    .refine(
      (name) => /^[a-z]\w{0,47}$/.test(name),
      "a keyspace's name is a letter, then up to 47 letters, digits and _.",
    )
    .default("backstitch"),
  username: text.optional(),
  password: text.optional(),
  tls: tls.optional(),
  replication: z
    .union([limit, mapOf(limit)], { error: expected("a number of copies, or one for each datacenter") })
    .optional(),
  consistency: consistency.default("local_quorum"),
  ...shared,
}).refine(({ username, password }) => !username === !password, "username and password go together.");

const resourceId = text.regex(/^\w[\w.:-]*$/, { error: expected("an id of letters, digits, _, . and -") });

const bigtable = options({
  type: z.literal("bigtable"),
  project: resourceId,
  instance: resourceId,
  table: resourceId.default("backstitch"),
  app_profile: resourceId.default("default"),
  credentials: text.optional(),
  emulator: text.regex(/^[\w.-]+:\d{1,5}$/, { error: expected("host:port") }).optional(),
  ...shared,
});

export const storeSettings = z
  .looseObject(
    { type: choice("store", ["embedded", "cassandra", "bigtable"]) },
    { error: expected("a map of options") },
  )
  .pipe(z.discriminatedUnion("type", [options({ type: z.literal("embedded") }), cassandra, bigtable]));

export type StoreSettings = z.output<typeof storeSettings>;
export type CassandraSettings = z.output<typeof cassandra>;
export type BigtableSettings = z.output<typeof bigtable>;
export type SharedSettings = CassandraSettings | BigtableSettings;
