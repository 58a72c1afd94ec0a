import { messageOf, UserError } from "../../core/errors.ts";

// Each fault has its own class, because the log limits repeats by class.

export class ConsumingFailed extends UserError {}

export class PublishingFailed extends UserError {}

export class OffsetLost extends UserError {}

export const NO_ZSTD = `Node ${process.versions.node} has no zstd. Use Node 22.15 or later, or gzip, snappy or lz4.`;

const CERTIFICATE_CODE = /CERT|UNABLE_TO_VERIFY|UNABLE_TO_GET_ISSUER/;

type Fault = Error & { code?: unknown; apiId?: unknown };

/** Whether the broker answered with one of these errors, such as `OFFSET_OUT_OF_RANGE`. */
export function brokerSaid(error: unknown, ...names: string[]): boolean {
  return causesOf(error).some(({ apiId }) => names.includes(String(apiId)));
}

/** Why the client failed, and what to do. It is made of messages alone, so it holds no credentials. */
export function explain(error: unknown): string {
  const causes = causesOf(error);
  const withCode = (code: RegExp): Fault | undefined => causes.find((cause) => code.test(String(cause.code)));
  const root = causes.findLast(({ message }) => message !== "") ?? error;
  const detail = messageOf(root).trim().replace(/\.$/, "");
  const certificate = withCode(CERTIFICATE_CODE);

  if (withCode(/^PLT_KFK_UNSUPPORTED_COMPRESSION$/) && detail.includes("zstd"))
    return `a batch is compressed with zstd. ${NO_ZSTD}`;
  if (certificate)
    return `the broker's certificate is not trusted (${certificate.message}). Check kafka.tls.ca and server_name.`;
  if (brokerSaid(error, "UNSUPPORTED_SASL_MECHANISM", "ILLEGAL_SASL_STATE"))
    return "the broker does not offer this SASL mechanism. Check kafka.sasl.mechanism.";
  if (withCode(/^PLT_KFK_AUTHENTICATION$/) && detail !== "Connection closed")
    return "the broker refused the user name or password. Check kafka.sasl.";
  const missing = /^Unknown topic (.+)/.exec(detail)?.[1];
  if (missing) return `the topic ${missing} does not exist. Create it.`;
  if (withCode(/^PLT_KFK_NETWORK$/))
    return `no answer from a broker (${detail}). Check kafka.brokers, and whether they need tls or sasl.`;
  return `${detail}.`;
}

/** The client nests its errors, both as causes and as lists. Outermost first. */
function causesOf(error: unknown): Fault[] {
  if (!(error instanceof Error)) return [];
  const inner = error instanceof AggregateError ? error.errors : [error.cause];
  return [error, ...inner.flatMap(causesOf)];
}
