import { reachable, unlessHung } from "./reach.ts";
import { currentKey, refuseKey } from "./session.ts";

export const WRONG_KEY = "The secret key is wrong.";

export class ApiError extends Error {
  /** 0 if the server did not answer. */
  readonly status: number;

  constructor(status: number, detail: string) {
    super(detail);
    this.status = status;
  }
}

export function hasStatus(error: unknown, status: number): boolean {
  return error instanceof ApiError && error.status === status;
}

export function isUnreachable(error: unknown): boolean {
  return hasStatus(error, 0);
}

/** The fault is not the request's, so it may pass. If the request was to change something, it may have done so. */
export function isServerFault(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 0 || error.status >= 500);
}

interface Call {
  method?: "GET" | "POST" | "DELETE";
  body?: object;
  signal?: AbortSignal;
  key?: string;
  accept?: string;
}

/** `path` is under `/api`. */
export function call<Answer>(path: string, options: Call = {}): Promise<Answer> {
  return request(path, options, (response) => response.json());
}

/** For an answer that is not JSON. The caller reads its body. */
export function open(path: string, options: Call = {}): Promise<Response> {
  return request(path, options, async (response) => response);
}

/** The server is watched for a hang until `read` is done. */
export async function request<Result>(
  path: string,
  { method, body, signal, accept = "*/*", key = currentKey() ?? "" }: Call,
  read: (response: Response) => Promise<Result | ApiError>,
): Promise<Result> {
  // A key is printable ASCII. `fetch` fails on some other characters as if the server were down.
  if (!/^[ -~]*$/.test(key)) throw refusalOf(key);
  const exchange = async (hung: AbortSignal): Promise<Result | ApiError> => {
    const response = await fetch(`api${path}`, {
      method,
      headers: { authorization: `Bearer ${key}`, accept },
      signal: AbortSignal.any(signal ? [signal, hung] : [hung]),
      body: JSON.stringify(body),
    });
    return response.ok ? read(response) : failureOf(response, key);
  };
  const result = await unlessHung(exchange).catch(noAnswer);
  if (!signal?.aborted) reachable.set(!isUnreachable(result));
  if (result instanceof ApiError) throw result;
  return result;
}

async function failureOf(response: Response, key: string): Promise<ApiError> {
  const { status } = response;
  if (status === 401) return refusalOf(key);
  const detail = (await response.json().catch(() => null))?.detail;
  // The server explains each of its failures, so this one is from a proxy that could not reach it.
  if (detail === undefined && status >= 502) return noAnswer();
  return new ApiError(status, detail ?? `The server answered ${status}.`);
}

function noAnswer(): ApiError {
  return new ApiError(0, "The server did not answer.");
}

function refusalOf(key: string): ApiError {
  refuseKey(key);
  return new ApiError(401, WRONG_KEY);
}

/** Adds query parameters to a path, and leaves out the empty ones. */
export function withQuery(
  path: string,
  parameters: Record<string, string | number | null | undefined>,
): string {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(given)}` : path;
}
