/** Where and how one request is sent. Any of it may be a secret, so none of it goes in a message. */
export interface Target {
  url: URL;
  method: string;
  /** The names are in lower case. */
  headers: Record<string, string>;
  /** The request carries a signature by each. */
  secrets: Buffer[];
  timeoutMs: number;
}

export interface OutgoingRequest {
  target: Target;
  /** It is empty if the request has none. */
  body: string;
}

/** A kind of request that the configuration describes. */
export interface Webhook<Scope> {
  /** The most requests a second. */
  rate: number | undefined;
  secrets: Buffer[];
  timeoutMs: number;
  /** Whether its URL has an expression. */
  hasVariableUrl: boolean;
  /** Whether it has a body of its own. */
  hasOwnBody: boolean;
  /** `scope` is called only if an expression needs it. Throws `UnusableRequest`. */
  requestFor(scope: () => Scope, standardBody: string): OutgoingRequest;
}

/** The values that the request would be made of cannot be sent, however often that is tried. */
export class UnusableRequest extends Error {}
