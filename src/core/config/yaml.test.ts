// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the configuration's own syntax for variables
import { expect, test } from "vitest";
import { parseConfig } from "./yaml.ts";

const parse = (text: string) => parseConfig(text, "b.yaml", { KEY: "a: b\n# c", EMPTY: "" });
const attribute = (text: string) =>
  `attributes:\n  skus: { aggregate: list, of: properties.sku }\n  x: ${text}\n`;

const CASSANDRA = "store:\n  type: cassandra\n  contact_points: [db]\n  datacenter: dc1\n";

test.each([
  ["timezone: UTC\natributes: {}", 2, 'unknown option "atributes". Did you mean "attributes"?'],
  ["timezone: Asia/Tokio", 1, 'Did you mean "Asia/Tokyo"?'],
  ["week_starts: mon", 1, 'unknown weekday "mon"'],
  ["store: { type: casandra }", 1, 'Did you mean "cassandra"?'],
  ["store:\n  type: Cassandra\n  datacenter: dc1", 1, "store.contact_points: it is missing"],
  [`${CASSANDRA}  consistency: LOCAL_ONE`, 5, "a read could miss an acknowledged event"],
  [`${CASSANDRA}  keyspace: 'a"; DROP'`, 5, "a keyspace's name is a letter"],
  [`${CASSANDRA}  username: me`, 1, "username and password go together"],
  [`${CASSANDRA}  tls: { ca_file: ca.pem }`, 5, 'unknown option "ca_file"'],
  [`${CASSANDRA}  settling_time: 1s`, 5, "it is at least 2s"],
  [`${CASSANDRA}  replication: many`, 5, "store.replication: expected a"],
  ["store: { type: embedded, keyspace: k }", 1, 'unknown option "keyspace"'],
  ["kafka: { brokers: ['http://b:9092'] }", 1, "expected host:port"],
  ["retention: 12h", 1, "it is at least 1d"],
  ["read_keys: { bi: short }", 1, "at least 16 characters"],
  ["- a", 1, "expected a map of options, but found a list"],
  ["timezone: UTC\ntimezone: UTC", 2, "not valid YAML (Map keys must be unique)"],
  ["\naudiences:\n  a: !traits.member", 3, "put it in single quotes"],
  ["attributes:\n  a:\n    value: x ? 1 : 2", 3, "put it in single quotes"],
  ["week_starts: monday\rtimezon: UTC\r", 2, 'Did you mean "timezone"?'],
  ["timezone:\u00a0UTC\nweek_starts: monday", 1, "no-break space"],
  ["```yaml\ntimezone: UTC\n```", 1, "Markdown fence"],
  ["exclude: *bots", 1, "no anchor is named &bots"],
  ["write_keys:\n  web: ${WEB}", 2, "the environment variable WEB is not set"],
  ["write_keys:\n  web: ${EMPTY}", 2, "write_keys.web: it is empty"],
  ["write_keys:\n  web: k\n  app: k", 3, "it has the same key as web"],
  ["write_keys:\n  # web: k", 1, "expected a map of names"],
  [attribute("{ agregate: count }"), 3, 'Did you mean "aggregate"?'],
  [attribute("{ aggregate: cuont }"), 3, 'unknown aggregate "cuont". Did you mean "count"?'],
  [attribute("{ event: A }"), 3, 'needs an "aggregate"'],
  [attribute("{ aggregate: sum }"), 3, 'sum needs the option "of"'],
  [attribute("\n    aggregate: count\n    limit: 3"), 5, 'count does not take the option "limit"'],
  [
    attribute("\n    aggregate: count\n    window: 30 days"),
    5,
    'unknown window "30 days". Write a length such as 30d',
  ],
  [attribute("{ aggregate: count, window: last week }"), 3, 'Did you mean "previous week"?'],
  [attribute("{ aggregate: top, of: event, limit: 0 }"), 3, "a whole number from 1 to 10000"],
  [attribute("{ aggregate: count, window: 6M }"), 3, 'unknown window "6M"'],
  [attribute("{ aggregate: sessions, gap: 6M }"), 3, "m for minutes"],
  [attribute("{ aggregate: sessions, gap: 30 }"), 3, "is not a length of time"],
  [
    attribute("\n    aggregate: funnel\n    steps:\n      - event: A\n      - where: propertie.a"),
    7,
    'Did you mean "properties"?',
  ],
  [attribute("{ value: y }\n  y: { value: x + 1 }"), 4, "cycle: x → y → x"],
  [attribute("{ value: '1', window: 7d }"), 3, 'does not take the option "window"'],
  [attribute("{ value: 'skus == \"a\"' }"), 3, "can never hold: it compares a list with text"],
  [
    `${attribute("{ aggregate: count }")}audiences:\n  a: >\n    x > 1 &&\n    size(skuz) > 1`,
    5,
    'Did you mean "skus"?',
  ],
  [`${attribute("{ aggregate: count }")}audiences:\n  a: x`, 5, "x is a number, but a boolean is needed"],
  ["audiences:\n  a: time > 0", 2, 'unknown name "time"'],
  ["attributes:\n  my spend: { aggregate: count }", 2, "letters, digits and _"],
  ["identity:\n  namespace: shop", 2, "expected a UUID"],
  [
    "identity:\n  types:\n    - name: anonymous_id\n    - name: email",
    4,
    "email (contact) must come before anonymous_id (device)",
  ],
  ["identity:\n  types:\n    - name: userid", 3, 'Did you mean "user_id"?'],
  ["identity:\n  types:\n    - nmae: user_id", 3, 'Did you mean "name"?'],
])("%j is refused at line %i: %s", (text, line, cause) => {
  expect(() => parse(text)).toThrow(`b.yaml:${line}: `);
  expect(() => parse(text)).toThrow(cause);
});

test.each(["", "# nothing\n", "---\n", "attributes:\naudiences: ~\nidentity:\n  ignore:\n"])(
  "%j is the defaults",
  (text) => {
    const { definitions, identity, sources } = parse(text);
    expect([definitions.attributes, identity.types.length, sources]).toEqual([[], 6, undefined]);
  },
);

test("values stay text: digits keep their zeros, and a variable is not read as YAML", () => {
  const { sources, identity } = parse("write_keys: { app: 00123 }\nidentity: { ignore: [007, +15550100] }");
  expect([...(sources ?? []), identity.ignored]).toEqual([
    ["00123", "app"],
    ["007", "+15550100"],
  ]);
  expect(parse("write_keys:\n  web: ${KEY}").sources?.get("a: b\n# c")).toBe("web");
});

test("spellings of one definition share a rollup", () => {
  const { definitions } = parse(`attributes:
  a: &base { aggregate: list, of: event, unique: true, limit: 3, window: this week }
  b: { window: This Week, limit: "3", unique: yes, of: event, aggregate: LIST }
  c: { <<: *base }
  d: { <<: *base, limit: 4 }`);
  // The traits, consent, a to c, and d.
  expect(definitions.measures).toHaveLength(4);
});
