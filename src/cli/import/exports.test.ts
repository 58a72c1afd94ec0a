import { describe, expect, test } from "vitest";
import type { Input } from "./input.ts";
import { Occurrences } from "./occurrences.ts";
import { checkFormatOptions, openSource } from "./open-source.ts";
import { Zone } from "./zone.ts";

// Made-up files in the shapes of other products' exports.

const SERVER = {
  ...{
    id: "import",
    timezone: "America/Los_Angeles",
    propertyNames: [],
    entityTypes: [],
    traitNames: ["first_name", "phone"],
  },
  identifierTypes: [
    ...["user_id", "email"].map((name) => ({ name, from: `ids.${name}` })),
    { name: "phone", from: "traits.phone" },
  ],
};
const CUSTOMER = { type: "user_id", column: "customer" };
const EMAIL = { type: "email", column: "email" };
const ORDERS = { event: "Paid", id: [CUSTOMER], time: ["date"] };

async function read(options: object, ...lines: string[]) {
  const input = {
    name: "export",
    async *text() {
      // In small pieces, so that every kind of token is cut somewhere.
      yield* lines.join("\n").match(/.{1,7}/gs) ?? [];
    },
  };
  checkFormatOptions(options);
  const source = await openSource(input as Input, options, SERVER);
  const occurrences = new Occurrences();
  await source.survey((likenesses) => {
    for (const likeness of likenesses) occurrences.note(likeness);
  });
  const rows = [];
  occurrences.endNoting();
  for await (const some of source.rows()) rows.push(...some);
  const good = rows.filter(({ record }) => record);
  return {
    messages: good.map(({ record }) => JSON.parse(record)),
    lines: good.map(({ line }) => line),
    eventIds: good.map((row) => occurrences.nextId(row)),
    rejected: rows.filter(({ reason }) => reason).map(({ reason }) => reason),
    warnings: source.warnings?.().join("\n"),
  };
}

const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`;

/** What a column of these cells becomes. */
async function valuesOf(...cells: string[]) {
  const { messages } = await read(
    ORDERS,
    "customer,date,x",
    ...cells.map((cell) => `a,2024-03-15,${quoted(cell)}`),
  );
  return messages.map(({ properties }) => properties.x);
}

describe("cells", () => {
  test.each(["\\N", "\\\\N", "NULL", "<NA>", "NaN", "NaT", "(not set)", "#N/A", "(null)", "[NULL]"])(
    "%s is a blank in every kind of column",
    async (marker) => {
      const { messages } = await read(
        { ...ORDERS, id: [CUSTOMER, EMAIL], messageId: "order" },
        "customer,email,date,order,total,city,gift,items",
        "a,a@example.com,2024-03-15,o1,5,Oslo,true,[1]",
        `${marker},b@example.com${`,${marker}`.repeat(6)}`,
      );
      expect(messages[0].properties).toEqual({ order: "o1", total: 5, city: "Oslo", gift: true, items: [1] });
      expect(messages[1]).toEqual({
        ...{ type: "track", event: "Paid", source: "import" },
        ...{ properties: {}, ids: { email: "b@example.com" } },
      });
    },
  );

  test.each([
    [["NA", "None", "Null", "Nan", "(none)", "-"], undefined],
    [
      ["1.5", "inf", "-Infinity", "(none)"],
      [1.5, undefined, undefined, undefined],
    ],
    [
      ["'-44.00", "'12.50"],
      [-44, 12.5],
    ],
    [
      ["'+15550100", "'01234", "'=1+1", "'@ann"],
      ["+15550100", "01234", "=1+1", "@ann"],
    ],
    [["'90s", "'123'", "'tis", "'"], undefined],
    [
      ["true", "FALSE", "True", "None"],
      [true, false, true, undefined],
    ],
    [
      ["t", "f"],
      [true, false],
    ],
    [["f", "f"], undefined],
    [["f", "m"], undefined],
    [["true", "maybe"], undefined],
    [
      ['[{"id": 12345678901234567890}]', "{}", "[NaN]"],
      [[{ id: "12345678901234567890" }], {}, [null]],
    ],
    [
      [`{'a': [True, None, nan], "it's": 'a "True" \\'b\\'\\xa0'}`],
      [{ a: [true, null, null], "it's": `a "True" 'b'\u00a0` }],
    ],
    [["[1]", "see note", "[urgent] call [me]"], undefined],
    [["{name}", `${"[".repeat(50)}${"]".repeat(50)}`], undefined],
  ])("the column %j is %j, or else stays as it is", async (cells, values) => {
    expect(await valuesOf(...cells)).toEqual(values ?? cells);
  });

  test("JSON that was cut off stays text, with a warning", async () => {
    const rows = ["[1]", "[2]", "[3, 4"].map((cell) => `a,2024-03-15,${quoted(cell)}`);
    const { messages, warnings } = await read(ORDERS, "customer,date,x", ...rows);
    expect(messages.map(({ properties }) => properties.x)).toEqual([[1], [2], "[3, 4"]);
    expect(warnings).toMatch(/"x" has lists or objects, but 1 .* on line 4/);
  });

  test("an apostrophe is no part of an id or a time", async () => {
    const { messages } = await read(
      ORDERS,
      "customer,date",
      "'0071,'2024-03-15",
      "'+4930123,0000-00-00 00:00:00",
    );
    expect(messages.map(({ ids, timestamp }) => [ids.user_id, timestamp])).toEqual([
      ["0071", "2024-03-15T07:00:00.000Z"],
      ["+4930123", undefined],
    ]);
  });
});

describe("times", () => {
  async function timeOf(header: string, row: string, zone?: string) {
    const time = header.split(",").slice(0, 2);
    const options = { ...ORDERS, time, ...(zone && { timezone: Zone.named(zone) }) };
    const { messages, rejected } = await read(options, `customer,${header}`, `a,${row}`);
    return messages[0]?.timestamp ?? rejected[0];
  }

  test.each([
    ...["Created (UTC)", "created_utc", "createdAtUtc", "post_date_gmt", "UTC time"].map((name) => [
      name,
      "2024-07-20 12:00",
    ]),
    ["Date (GMT+02:00)", "2024-07-20 14:00"],
    ["Date (America/New_York)", "2024-07-20 08:00"],
    ["Created (UTC)", "2024-07-20 13:00+01"],
    ...["outcome date", "Dutch date", "Date/Time"].map((name) => [name, "2024-07-20 05:00"]),
    ["date", "1721476800000000"],
    ["date", "1721476800000000000"],
    ["date", "07/20/2024 5:00 AM PDT"],
    ["date", "2024-07-20 08:00:00 America/New_York"],
    ["date", "2024-07-20 12:00", "UTC"],
    ["Created (UTC)", "2024-07-20 21:00", "Asia/Tokyo"],
    ["date,time", "07/20/2024,5:00:00"],
    ["time,date", "5:00 AM,20 Jul 2024"],
    ["date,time", "20240720,050000"],
    ["date,time", "45493,0.208333333"],
    ["date,time", "2024-07-20 00:00:00,05:00"],
    ["date,time (UTC)", "2024-07-20,12:00"],
    ["Date,Time,TimeZone", "07/20/2024,05:00:00,PDT"],
    ["Date,Time,TimeZone", "07/20/2024,04:00:00,PST"],
    ["Date,Time,TimeZone", "07/20/2024,12:00:00,GMT"],
    ["Date,Time,Time Zone", "07/20/2024,14:00:00,Europe/Berlin"],
    ["Datum,Uhrzeit,Zeitzone", "20.07.2024,14:00:00,CEST", "Europe/Berlin"],
    ["Date,Time,TimeZone", "20/07/2024,13:00:00,BST", "Europe/London"],
    ["Date,Time,TimeZone", "20/07/2024,15:00:00,MSK", "Europe/Moscow"],
    ["Date,Time,TimeZone", "07/20/2024,08:00:00,Eastern Time", "America/New_York"],
  ] as [string, string, string?][])("under %s, %s is noon in UTC", async (header, row, zone = undefined) => {
    expect(await timeOf(header, row, zone)).toBe("2024-07-20T12:00:00.000Z");
  });

  test("an abbreviation settles the hour that comes twice, and another zone's is not guessed at", async () => {
    const header = "Date,Time,TimeZone";
    expect(await timeOf(header, "2024-11-03,01:30:00,PST")).toBe("2024-11-03T09:30:00.000Z");
    expect(await timeOf(header, "2024-07-20,14:00:00,CEST")).toMatch(/zone "CEST".* --timezone/);
    expect(await timeOf(header, "2024-07-20,14:00:00,CST", "Europe/Berlin")).toMatch(/zone "CST"/);
    expect(await timeOf("date", "20240720120000123")).toMatch(/is not a time/);
    expect(["BST", "EST", "Mars/Olympus", "UTC+30"].map(Zone.named)).toEqual(Array(4).fill(undefined));
  });

  test("beside a single column of times, a zone is the customer's own", async () => {
    const { messages } = await read(ORDERS, "customer,date,TIMEZONE", "a,2024-07-20 05:00,Asia/Tokyo");
    expect(messages[0].timestamp).toBe("2024-07-20T12:00:00.000Z");
  });
});

describe("events and traits", () => {
  test("a column gives each row's name and type", async () => {
    const rows = ["Order\u00a0Paid", "page", "identify", "\\N"].map((name) => `a,2024-03-15,${name},pro`);
    const { messages, rejected } = await read(
      { id: [CUSTOMER], time: ["date"], eventColumn: "Event Type" },
      "customer,date,event_type,plan",
      ...rows,
    );
    expect(messages.map(({ type, event, properties, traits }) => [type, event, properties, traits])).toEqual([
      ["track", "Order Paid", { plan: "pro" }, undefined],
      ["page", "page", { plan: "pro" }, undefined],
      ["identify", "identify", undefined, { plan: "pro" }],
    ]);
    expect(rejected).toEqual([expect.stringMatching(/no event name: event_type is/)]);
  });

  test("--event with the name of a column is refused, or warned of if it could be an event's", async () => {
    const file = ["customer,date,event_type,Transaction", "a,2024-03-15,Paid,t1"];
    await expect(read({ ...ORDERS, event: "event_type" }, ...file)).rejects.toThrow(
      '--event-column "event_type"',
    );
    expect((await read({ ...ORDERS, event: "Transaction" }, ...file)).warnings).toMatch(/--event-column/);
    await expect(read({ ...ORDERS, traits: true }, ...file)).rejects.toThrow("only one of");
    await expect(read({ format: "snowplow", messageId: "id" })).rejects.toThrow("--message-id is only for");
  });

  test.each([{ traits: true }, { event: "identify" }])(
    "with %j a list of people needs no time",
    async (option) => {
      const result = await read(
        { ...option, id: [EMAIL] },
        ...[
          "Email,First Name,Contact by",
          "a@example.com,Ann,email",
          "b@example.com",
          "email,first name,contact by",
          "Total,2",
          "***",
          "For internal use only",
        ],
      );
      const identify = (email: string, traits = {}) => ({
        ...{ type: "identify", event: "identify", source: "import" },
        ...{ ids: { email }, traits: { email, ...traits } },
      });
      expect(result.messages).toEqual([
        identify("a@example.com", { first_name: "Ann", "Contact by": "email" }),
        identify("b@example.com"),
      ]);
      expect(result).toMatchObject({
        warnings: "",
        rejected: Array(3).fill(expect.stringMatching(/a total or a note/)),
      });
    },
  );

  test("only the column that --id names is an identifier", async () => {
    const { messages } = await read(
      { traits: true, id: [{ type: "phone", column: "mobile" }] },
      "mobile,Phone",
      "0171,030",
    );
    expect(messages[0].traits).toEqual({ phone: "0171", phone_2: "030" });
  });
});

test("rows keep the ids that stores already hold for them", async () => {
  const { eventIds } = await read(
    { ...ORDERS, id: [CUSTOMER, EMAIL], time: ["Date (UTC)"] },
    "customer,email,Date (UTC),total,gift,items,phone",
    'a,a@example.com,2024-03-15 10:00,"1,200.50",true,"[1, 2]",\'+15550100',
    "\\N,b@example.com,2024-03-16,NULL,FALSE,\\N,(not set)",
    "c,,,'-5.00,,,",
  );
  expect(eventIds).toEqual([
    "c43d73218bea21b3bdda2dd7e1b402d0",
    "9cdd578e46ccd95f76cdf40ff7430193",
    "18e901825d05d4a6266b006c4c7b9a76",
  ]);
});

describe("JSON that is not one event on each line", () => {
  const events = [
    { type: "track", userId: "a", properties: { text: 'a "}]" \\', list: [[], {}] } },
    { type: "track", userId: "b" },
  ];
  const pretty = (value: unknown) => JSON.stringify(value, null, 2);

  test.each([
    [JSON.stringify(events), [1, 1]],
    [pretty(events).replaceAll("\n", "\r\n"), [2, 13]],
    [events.map(pretty).join("\n"), [1, 12]],
    [`[${events.map((event) => JSON.stringify(event)).join(",\n")}]`, [1, 2]],
    [events.map((event) => JSON.stringify([event])).join("\n"), [1, 2]],
  ])("file %# has the events and ids of JSON Lines", async (text, lines) => {
    const { eventIds } = await read({}, ...events.map((event) => JSON.stringify(event)));
    expect(await read({}, text)).toMatchObject({ messages: events, eventIds, lines });
  });

  test("an item that is no event is passed on alone, to be rejected", async () => {
    expect((await read({}, '[{}, null, "a,]", [1], 2]')).messages).toEqual([{}, null, "a,]", [1], 2]);
    expect((await read({}, "[]")).messages).toEqual([]);
  });

  test.each([
    ['[{"a":1},\n{"b":', "begins on line 2 is never closed"],
    ['[{"a":1},', "list is never closed"],
    ['[{"a":"1},\n{"b":2}]', "string on line 1 is never closed"],
    ['[{"a":1}}]', "closes nothing"],
  ])("%j is refused", (text, fault) => expect(read({}, text)).rejects.toThrow(fault));
});
