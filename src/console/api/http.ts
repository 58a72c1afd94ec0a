import { setReachable } from "./reach.ts";
import { currentKey, refuseKey } from "./session.ts";

export const UNREACHABLE = "The server cannot be reached.";
export const WRONG_KEY = "The secret key is wrong.";

export class ApiError extends Error {
  /** 0 if the server was not reached. */
  readonly status: number;

  constructor(status: number, detail: string) {
    super(detail);
    this.status = status;
  }
}

export function isUnreachable(error: unknown): boolean {
  return error instanceof ApiError && error.status === 0;
}

interface Call {
  method?: "GET" | "POST" | "DELETE";
  body?: object;
  signal?: AbortSignal;
  key?: string;
}

/** `path` is under `/api`. */
export async function open(
  path: string,
  { method, body, signal, key = currentKey() ?? "" }: Call = {},
): Promise<Response> {
  // A key is printable ASCII. `fetch` fails on some other characters as if the server were down.
  if (!/^[ -~]*$/.test(key)) throw refusalOf(key);
  const headers = { authorization: `Bearer ${key}` };
  const response = await fetch(`api${path}`, { method, headers, signal, body: JSON.stringify(body) }).catch(
    () => {
      if (!signal?.aborted) setReachable(false);
      throw new ApiError(0, UNREACHABLE);
    },
  );
  setReachable(true);
  if (response.ok) return response;
  if (response.status === 401) throw refusalOf(key);
  const problem = await response.json().catch(() => null);
  throw new ApiError(response.status, problem?.detail ?? `The server answered ${response.status}.`);
}

function refusalOf(key: string): ApiError {
  if (key === currentKey()) refuseKey();
  return new ApiError(401, WRONG_KEY);
}

export async function call<Answer>(path: string, options?: Call): Promise<Answer> {
  return (await open(path, options)).json();
}

/** Adds query parameters to a path, and leaves out the empty ones. */
export function withQuery(
  path: string,
  parameters: Record<string, string | number | null | undefined>,
): string {
  const given = Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(given)}` : path;
}
