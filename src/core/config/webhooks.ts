import { quote, UserError } from "../errors.ts";
import { compileExpression } from "../expression/compile.ts";
import { asOutput, type Names } from "../expression/compiled.ts";
import { isObject, type Json } from "../json.ts";
import { UnusableRequest, type Webhook } from "../webhook.ts";
import { at, ConfigProblem, type Path } from "./problem.ts";
import { compileTemplate } from "./template.ts";
import type { WebhookSettings } from "./webhook-settings.ts";

/** The least that the Standard Webhooks specification allows. */
const MIN_SECRET_BYTES = 24;
const FORM = "application/x-www-form-urlencoded";
/** A doubled brace stands for one brace, and a single pair holds an expression. */
const URL_PIECE = /\{\{|\}\}|\{([^{}]*)\}|[{}]|[^{}]+/g;

export function compileWebhook<Scope>(
  path: Path,
  settings: WebhookSettings,
  names: Names<Scope>,
): Webhook<Scope> {
  const method = settings.method.toUpperCase();
  const headers = Object.fromEntries(
    Object.entries(settings.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]),
  );
  const secrets = (settings.secret ?? []).map((each) => Buffer.from(each.replace(/^whsec_/, ""), "base64"));
  const url = at([...path, "url"], () => compileUrl(settings.url, names));
  const body =
    settings.body === undefined ? undefined : compileTemplate([...path, "body"], settings.body, names);
  const isForm = headers["content-type"]?.toLowerCase().startsWith(FORM) ?? false;
  if (body && method === "GET") throw new ConfigProblem([...path, "body"], "a GET has no body.");
  if (isForm && !isObject(settings.body))
    throw new ConfigProblem([...path, "body"], "a form needs a body that is a map of its fields.");
  const encode = isForm ? formOf : JSON.stringify;
  return {
    rate: settings.rate,
    secrets,
    timeoutMs: settings.timeout,
    hasVariableUrl: typeof url === "function",
    hasOwnBody: body !== undefined,
    requestFor: (scope, standardBody) => ({
      target: {
        url: typeof url === "function" ? url(scope()) : url,
        method,
        headers,
        secrets,
        timeoutMs: settings.timeout,
      },
      body: body ? encode(body(scope())) : method === "GET" ? "" : standardBody,
    }),
  };
}

export function warningsAbout(
  path: string,
  webhook: Pick<Webhook<unknown>, "secrets"> | undefined,
): string[] {
  if (!webhook?.secrets.some(({ length }) => length < MIN_SECRET_BYTES)) return [];
  return [
    `${path}.secret is short, so it may be guessed. Standard Webhooks asks for at least ${MIN_SECRET_BYTES} bytes once decoded. Make one with: openssl rand -base64 32`,
  ];
}

function compileUrl<Scope>(template: string, names: Names<Scope>): URL | ((scope: Scope) => URL) {
  const pieces: (string | ((scope: Scope) => string))[] = [];
  let literal = "";
  for (const [piece, source] of template.matchAll(URL_PIECE)) {
    if (piece === "{" || piece === "}")
      throw new UserError(
        "a brace has no partner. Write {expression}, or {{ and }} for the braces themselves.",
      );
    if (source === undefined) {
      const text = /^[{}]/.test(piece) ? piece.slice(1) : piece;
      pieces.push(text);
      literal += text;
      continue;
    }
    if (!/^\s*https?:\/\/[^/\\?#]+[/?]/i.test(literal))
      throw new UserError("an expression may be in the path or the query, but not in the host.");
    const { run } = asOutput(compileExpression(source, names));
    const isInPath = !literal.includes("?");
    pieces.push((scope) => encoded(run(scope), source, isInPath));
  }
  const fixed = URL.parse(literal);
  if (!fixed || !/^https?:$/.test(fixed.protocol))
    throw new UserError("expected an address that begins with https:// or http://.");
  if (pieces.every((piece) => typeof piece === "string")) return fixed;
  return (scope) =>
    new URL(pieces.map((piece) => (typeof piece === "string" ? piece : piece(scope))).join(""));
}

/** A path that lacked a part, or that climbed out of one, would name another resource. */
function encoded(value: Json, source: string, isInPath: boolean): string {
  const text = textOf(value);
  if (isInPath && ["", ".", ".."].includes(text))
    throw new UnusableRequest(`The path needs ${quote(source)}, which is ${text ? quote(text) : "empty"}.`);
  return encodeURIComponent(text.toWellFormed());
}

function formOf(fields: Json): string {
  const entries = isObject(fields) ? Object.entries(fields) : [];
  return String(new URLSearchParams(entries.map(([name, value]): [string, string] => [name, textOf(value)])));
}

function textOf(value: Json): string {
  return typeof value === "string" ? value : value === null ? "" : JSON.stringify(value);
}
