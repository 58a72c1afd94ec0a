import { hash } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { NAMESPACE } from "../support/harness.ts";
import { EVENTUALLY } from "../support/receiver.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { startMailgun } from "./stand-ins/mailgun.ts";
import { startMeta } from "./stand-ins/meta.ts";
import { startSlack } from "./stand-ins/slack.ts";

const DAY_MS = 86_400_000;

interface StandIn {
  origin: string;
  vendorOrigin: string;
  env: Record<string, string>;
}

/** Runs a file of examples/ on a real server, which can reach nothing but the stand-in. */
async function serve(name: string, { origin, vendorOrigin, env }: StandIn) {
  const recipe = readFileSync(new URL(`../../examples/${name}.yaml`, import.meta.url), "utf8");
  const config = recipe.replaceAll(`${vendorOrigin}/`, `${origin}/`);
  expect(new Set(config.match(/\w+:\/\/[^/\s]*/g))).toEqual(new Set([origin]));
  // The namespace is pinned, so that the same people are held out in every run.
  const server = await startServer({ config: `${config}identity: { namespace: ${NAMESPACE} }`, env });
  const authorization = `Bearer ${SECRET_KEY}`;
  return {
    ...server,
    async consent(identifier: string, purpose: string, granted: boolean) {
      const headers = { authorization, "content-type": "application/json" };
      expect((await server.post("/api/consent", { identifier, purpose, granted }, headers)).ok).toBe(true);
    },
    async erase(ref: string) {
      const options = { method: "DELETE", headers: { authorization } };
      expect((await fetch(`${server.url}/api/profiles/${ref}`, options)).ok).toBe(true);
    },
    async outcomes(userId: string) {
      const { firings } = await server.json(`/profiles/user_id:${userId}/firings`);
      return firings.map(({ outcome }) => outcome);
    },
    async delivered() {
      await server.settled();
      await expect.poll(async () => (await server.json("/status")).deliveries.pending, EVENTUALLY).toBe(0);
    },
  };
}

const identify = (userId: string, email: unknown, more = {}) => ({
  ...{ type: "identify", userId, traits: { email } },
  ...more,
});
const track = (userId: string, event: string, properties: object, more = {}) => ({
  ...{ type: "track", userId, event, properties },
  ...more,
});
const order = (userId: string, total: number, more = {}) => track(userId, "Order Completed", { total }, more);
const choosing = (categoryPreferences: object) => ({ context: { consent: { categoryPreferences } } });
const holds = (items: Set<string>, expected: string[]) =>
  expect.poll(() => [...items].sort(), EVENTUALLY).toEqual(expected.toSorted());

describe("Slack", () => {
  test("what a visitor wrote arrives as plain text, within Slack's limits", async () => {
    const slack = await startSlack();
    const server = await serve("slack-alert", slack);
    const note = '<!channel> see <https://other.example|your "invoice">\n& more';
    const agreed = choosing({ sales: true });
    await server.send(
      identify("ada", "ada@example.com", agreed),
      identify("bob", "bob@example.com", agreed),
      identify("cy", "", agreed),
      identify("dee", "dee@example.com", choosing({ sales: false })),
    );
    await server.settled();
    await server.send(
      track("ada", "Demo Requested", { note }),
      track("bob", "Demo Requested", { note: "x".repeat(3001) }),
      track("cy", "Demo Requested", { note: { not: "text" } }),
      track("dee", "Demo Requested", { note: "Do not call" }),
    );
    await expect.poll(() => slack.messages.length, EVENTUALLY).toBe(3);
    await server.send(track("ada", "Demo Requested", { note: "Again" }));
    await expect.poll(() => server.outcomes("ada"), EVENTUALLY).toEqual(["suppressed", "fired"]);
    await server.delivered();

    expect(slack.statuses()).toEqual([200, 200, 200]);
    expect(slack.messages.map(({ plain }) => plain)).toEqual(
      expect.arrayContaining([
        ["ada@example.com", note],
        ["bob@example.com", "The note is too long to show."],
        [(await server.profile("user_id:cy")).id, "There is no note."],
      ]),
    );
    for (const { markup } of slack.messages)
      expect(markup).toEqual(["Someone asked for a demo", "*Someone asked for a demo*"]);
    expect(await server.outcomes("dee")).toEqual(["suppressed"]);
  });

  test("the stand-in refuses a wrong request", async () => {
    const slack = await startSlack();
    const post = (body: object, { path = slack.env.SLACK_WEBHOOK_PATH, method = "POST" } = {}) =>
      fetch(`${slack.origin}/services/${path}`, {
        ...{ method, headers: { "content-type": "application/json" } },
        body: JSON.stringify(body),
      });
    const section = (text: unknown) => ({
      blocks: [{ type: "section", text: { type: "plain_text", text } }],
    });

    await post({ text: "Hi" }, { path: "T0001/B0001/wrong" });
    await post({ text: "Hi" }, { method: "PUT" });
    await post({ action: "demo_requested", payload: {} });
    for (const text of ["", null, 7, "x".repeat(3001)]) await post(section(text));
    expect(slack.statuses()).toEqual([404, 400, 400, 400, 400, 400, 400]);
    expect(slack.messages).toEqual([]);

    await Promise.all(Array.from({ length: 20 }, () => post(section("Hi"))));
    expect(new Set(slack.statuses().slice(7))).toEqual(new Set([200, 429]));
  });
});

describe("Mailgun", () => {
  test("lapsed customers who agreed are mailed, except the holdout, and their orders are counted", async () => {
    const mailgun = await startMailgun();
    const server = await serve("mailgun-send", mailgun);
    const customers = Array.from({ length: 30 }, (_, n) => `c${n}`);
    await server.send(
      ...customers.map((id) => identify(id, ` ${id.toUpperCase()}@Example.com`)),
      identify("silent", "silent@example.com", choosing({ email: true })),
      identify("two", "one@example.com, two@example.com"),
    );
    for (const id of [...customers, "two"]) await server.consent(`user_id:${id}`, "email", true);
    await server.settled();
    // An event over a day old is history, which fires nothing by itself. So each lapses a moment after it arrives.
    const timestamp = new Date(Date.now() - 90 * DAY_MS + 4000).toISOString();
    const everyone = [...customers, "silent", "two"];
    await server.send(...everyone.map((id) => order(id, 20, { timestamp })));
    for (const id of everyone) await expect.poll(() => server.outcomes(id), EVENTUALLY).toHaveLength(1);
    await server.delivered();

    const treated: string[] = [];
    for (const id of customers) if ((await server.outcomes(id))[0] === "fired") treated.push(id);
    expect(treated.length).toBeLessThan(customers.length);
    expect(mailgun.statuses()).toEqual(treated.map(() => 200));
    expect(mailgun.mails.map(({ to }) => to).sort()).toEqual(treated.map((id) => `${id}@example.com`).sort());
    expect(mailgun.mails[0]).toMatchObject({
      from: "offers@mail.shop.example",
      template: "win-back",
      variables: { percent: 15 },
    });
    for (const id of ["silent", "two"]) expect(await server.outcomes(id)).toEqual(["suppressed"]);

    await server.send(order(treated[0], 42.5));
    await expect
      .poll(() => server.json("/actions/win_back/results"), EVENTUALLY)
      .toMatchObject({
        treated: { people: treated.length, converted: 1, value: 42.5 },
        heldOut: { people: customers.length - treated.length, converted: 0 },
      });
  });

  test("the list follows the audience, its addresses and their consent", async () => {
    const mailgun = await startMailgun();
    const server = await serve("mailgun-list", mailgun);
    mailgun.members.add("bob@example.com");
    mailgun.failOnce([429, { message: "Too Many Requests" }]);
    const emails = {
      ada: " Ada+Shop@Example.com",
      bob: "bob@example.com",
      cy: "cy@example.com",
      named: "Dee <dee@example.com>",
      thrifty: "thrifty@example.com",
      silent: "silent@example.com",
    };
    for (const [id, email] of Object.entries(emails)) {
      await server.send(identify(id, email), order(id, id === "thrifty" ? 10 : 1000));
      if (id !== "silent") await server.consent(`user_id:${id}`, "email", true);
    }
    await holds(mailgun.members, ["ada+shop@example.com", "bob@example.com", "cy@example.com"]);
    await server.delivered();

    // Mailgun answers 404 to the removal of a member that someone has already deleted there.
    mailgun.members.delete("cy@example.com");
    await server.erase("user_id:cy");
    await server.consent("email:bob@example.com", "email", false);
    await server.send(identify("ada", "ada@new.example"));
    await holds(mailgun.members, ["ada@new.example"]);
    await expect.poll(mailgun.statuses, EVENTUALLY).toContain(404);
    await server.delivered();
    expect(mailgun.statuses().filter((status) => status !== 200)).toEqual([429, 404]);
    expect((await server.json("/syncs")).syncs).toMatchObject([{ name: "vips_to_mailgun", pending: 0 }]);
  });

  test("the stand-in refuses a wrong request", async () => {
    const mailgun = await startMailgun();
    const { MAILGUN_CREDENTIALS, MAILGUN_DOMAIN, MAILGUN_LIST } = mailgun.env;
    const status = async (path: string, fields: Record<string, string>, more = {}) => {
      const headers = { authorization: `Basic ${MAILGUN_CREDENTIALS}` };
      const options = { method: "POST", headers, body: new URLSearchParams(fields), ...more };
      return (await fetch(`${mailgun.origin}/v3/${path}`, options)).status;
    };
    const messages = `${MAILGUN_DOMAIN}/messages`;
    const mail = { from: "a@shop.example", to: "b@example.com", subject: "Hi", template: "win-back" };

    expect(await status(messages, mail, { headers: { authorization: "Bearer only-for-tests" } })).toBe(401);
    expect(await status(messages, mail, { method: "PUT" })).toBe(404);
    expect(await status(messages, {}, { body: JSON.stringify(mail) })).toBe(400);
    for (const fault of [
      { from: "" },
      { to: "null" },
      { to: Array(1001).fill(mail.to).join() },
      { template: "" },
      { html: "<p>Hi</p>" },
      { "t:variables": "[object Object]" },
      { "v:note": "x".repeat(17_000) },
    ])
      expect(await status(messages, { ...mail, ...fault })).toBe(400);
    expect(mailgun.mails).toEqual([]);
    expect(await status(messages, mail)).toBe(200);

    const members = `lists/${MAILGUN_LIST}/members`;
    expect(await status(`${members}/${mail.to}`, {}, { method: "DELETE" })).toBe(404);
    expect(await status(members, { address: "nobody" })).toBe(400);
    expect(await status(members, { address: mail.to })).toBe(200);
    expect(await status(members, { address: mail.to })).toBe(400);
  });
});

describe("Meta", () => {
  const hashOf = (id: string) => hash("sha256", `${id}@example.com`);

  test("the audience holds the hashes of the buyers who agreed, and no address is sent", async () => {
    const meta = await startMeta();
    const server = await serve("meta-audience", meta);
    meta.failOnce([500, { error: { message: "Unknown error.", code: 1 } }]);
    const buyers = Array.from({ length: 40 }, (_, n) => `b${n}`);
    const agreed = choosing({ Advertising: true });
    await server.send(
      ...buyers.map((id) => identify(id, `  ${id.toUpperCase()}@Example.com\t`, agreed)),
      identify("blank", " ", agreed),
      identify("browser", "browser@example.com", agreed),
      identify("silent", "silent@example.com"),
      ...[...buyers, "blank", "silent"].map((id) => order(id, 20)),
    );
    await holds(meta.hashes, buyers.map(hashOf));

    const consentManagement = { allowedConsentIds: [], deniedConsentIds: ["advertising"] };
    await server.send(track("b0", "Consent Changed", {}, { context: { consentManagement } }));
    await server.erase("user_id:b1");
    await holds(meta.hashes, buyers.slice(2).map(hashOf));
    await server.delivered();

    expect(meta.statuses().filter((status) => status !== 200)).toEqual([500]);
    expect(meta.requests.length).toBeLessThan(buyers.length);
    expect(meta.invalidEntries).toEqual([]);
    for (const { body } of meta.requests) expect(body).not.toMatch(/example\.com/i);
    expect(JSON.stringify([await server.json("/syncs"), server.output])).not.toContain(
      meta.env.META_ACCESS_TOKEN,
    );
  });

  test("the stand-in refuses a wrong request", async () => {
    const meta = await startMeta();
    const { META_ACCESS_TOKEN, META_AUDIENCE_ID } = meta.env;
    const send = async (
      payload: object,
      { token = META_ACCESS_TOKEN, id = META_AUDIENCE_ID, method = "POST" },
    ) => {
      const body = new URLSearchParams({ access_token: token, payload: JSON.stringify(payload) });
      const response = await fetch(`${meta.origin}/v25.0/${id}/users`, { method, body });
      return { status: response.status, ...(await response.json()) };
    };
    const right = { schema: "EMAIL_SHA256", data: [hashOf("ada")] };
    const invalid = { status: 400, error: { code: 100 } };

    expect(await send(right, { token: "wrong" })).toMatchObject({ status: 400, error: { code: 190 } });
    expect(await send(right, { id: "1" })).toMatchObject(invalid);
    expect(await send(right, { method: "PUT" })).toMatchObject(invalid);
    expect(await send({ data: right.data }, {})).toMatchObject(invalid);
    for (const data of [[], [{ email: hashOf("ada") }], Array(10_001).fill(hashOf("ada"))])
      expect(await send({ ...right, data }, {})).toMatchObject(invalid);
    expect(await send({ ...right, data: ["ada@example.com"] }, {})).toMatchObject({ num_invalid_entries: 1 });
    expect(meta.hashes.size).toBe(0);
    expect(await send(right, {})).toMatchObject({ status: 200, num_received: 1, num_invalid_entries: 0 });
  });
});
