import { z } from "zod";
import { type Answer, formOf, jsonIn, startStandIn } from "./stand-in.ts";

// The users of one customer file audience in Meta's Marketing API, by hashed email. The rules are from Meta's guide
// to those audiences. The guide calls `session` required, but Meta's SDKs and the guide's own examples leave it out.

const env = { META_AUDIENCE_ID: "23850000000000001", META_ACCESS_TOKEN: "only-for-tests" };
const MAX_USERS = 10_000;

const payload = z.object({
  schema: z.literal("EMAIL_SHA256"),
  data: z.array(z.string()).min(1).max(MAX_USERS),
});

/** Meta answers 400 even to a bad token, and tells its errors apart by a code in the body. */
const graphError = (code: number, message: string): Answer => [
  400,
  { error: { message, type: "OAuthException", code } },
];

export async function startMeta() {
  const hashes = new Set<string>();
  const invalidEntries: string[] = [];

  const standIn = await startStandIn((request) => {
    const form = formOf(request);
    const parameter = (name: string) => form.get(name) ?? request.url.searchParams.get(name);
    if (parameter("access_token") !== env.META_ACCESS_TOKEN) return graphError(190, "Bad access token.");
    const method = request.method === "POST" ? (parameter("method") ?? "POST") : request.method;
    if (request.url.pathname !== `/v25.0/${env.META_AUDIENCE_ID}/users` || !/^(POST|DELETE)$/.test(method))
      return graphError(100, "Unsupported request.");
    const entries = payload.safeParse(jsonIn(parameter("payload"))).data?.data;
    if (!entries) return graphError(100, "Bad payload.");

    // An entry that is not a hash does not fail the request. It is counted, and matches nobody.
    const before = invalidEntries.length;
    for (const entry of entries) {
      if (!/^[0-9a-f]{64}$/.test(entry)) invalidEntries.push(entry);
      else if (method === "POST") hashes.add(entry);
      else hashes.delete(entry);
    }
    const counts = { num_received: entries.length, num_invalid_entries: invalidEntries.length - before };
    return [200, { audience_id: env.META_AUDIENCE_ID, ...counts }];
  });
  return { ...standIn, vendorOrigin: "https://graph.facebook.com", env, hashes, invalidEntries };
}
