import { isObject } from "../../../src/core/json.ts";
import { type Answer, formOf, jsonIn, startStandIn } from "./stand-in.ts";

// Mailgun's sending, and the members of one mailing list. The rules are from its OpenAPI file. That file names only
// multipart bodies, but Mailgun's own Ruby SDK sends these requests form-encoded.

const env = {
  MAILGUN_CREDENTIALS: btoa("api:only-for-tests"),
  MAILGUN_DOMAIN: "mail.shop.example",
  MAILGUN_LIST: "vips@mail.shop.example",
};
const TEMPLATES = ["win-back"];
const MAX_RECIPIENTS = 1000;
const MAX_OPTION_BYTES = 16 * 1024;

const refuse = (message: string, status = 400): Answer => [status, { message }];

/** The address in `ada@example.com` or `Ada <ada@example.com>`. */
function addressIn(text: string | null) {
  const address = /<(.*)>$/.exec(text ?? "")?.[1] ?? text?.trim() ?? "";
  return /^[^\s@,<>]+@[\w-]+(\.[\w-]+)+$/.test(address) ? address : undefined;
}

export async function startMailgun() {
  /** One for each recipient. */
  const mails: { to: string; from: string; template: string | null; variables: unknown }[] = [];
  const members = new Set<string>();

  function send(form: URLSearchParams): Answer {
    const missing = ["from", "to", "subject"].find((name) => !form.get(name));
    if (missing) return refuse(`No ${missing}.`);
    const from = addressIn(form.get("from"));
    const recipients = form.getAll("to").join().split(",").map(addressIn);
    if (!from || !recipients.every((to) => to !== undefined)) return refuse("An address is not valid.");
    if (recipients.length > MAX_RECIPIENTS) return refuse("Too many recipients.");
    if (!["text", "html", "amp-html", "template"].some((name) => form.get(name)))
      return refuse("No content.");
    const template = form.get("template");
    if (template && (form.has("html") || !TEMPLATES.includes(template))) return refuse("Bad template.");
    const variables = jsonIn(form.get("t:variables") ?? "{}");
    if (!isObject(variables)) return refuse("The variables are not a JSON object.");
    const options = [...form].filter(([name]) => /^[ohvt]:/.test(name));
    if (Buffer.byteLength(options.flat().join("")) > MAX_OPTION_BYTES)
      return refuse("Options are too large.");
    for (const to of new Set(recipients)) mails.push({ to, from, template, variables });
    return [200, { id: `<${mails.length}@${env.MAILGUN_DOMAIN}>`, message: "Queued." }];
  }

  function add(form: URLSearchParams): Answer {
    const address = addressIn(form.get("address"));
    if (!address) return refuse("The address is not valid.");
    const isUpsert = /^(true|yes)$/i.test(form.get("upsert") ?? "");
    if (members.has(address) && !isUpsert) return refuse("The list has this address.");
    members.add(address);
    return [200, { member: { address, subscribed: true }, message: "Created." }];
  }

  function remove(address: string): Answer {
    return members.delete(address) ? [200, { member: { address } }] : refuse("No such member.", 404);
  }

  const standIn = await startStandIn((request) => {
    if (request.headers.authorization !== `Basic ${env.MAILGUN_CREDENTIALS}`) return [401, "Forbidden"];
    const route = `${request.method} ${decodeURIComponent(request.url.pathname)}`;
    const list = `/v3/lists/${env.MAILGUN_LIST}/members`;
    if (route === `POST /v3/${env.MAILGUN_DOMAIN}/messages`) return send(formOf(request));
    if (route === `POST ${list}`) return add(formOf(request));
    if (route.startsWith(`DELETE ${list}/`)) return remove(route.slice(`DELETE ${list}/`.length));
    return refuse("Not found.", 404);
  });
  return { ...standIn, vendorOrigin: "https://api.mailgun.net", env, mails, members };
}
