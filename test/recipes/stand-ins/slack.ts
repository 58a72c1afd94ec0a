import { z } from "zod";
import { hasType, jsonIn, startStandIn } from "./stand-in.ts";

// Slack's incoming webhooks, for messages made of section blocks. The rules are from Slack's pages on the text
// object, on rate limits, and on the errors of incoming webhooks.

const env = { SLACK_WEBHOOK_PATH: "T0001/B0001/only-for-tests" };

/** Slack allows one message a second, and short bursts of a size that it does not publish. */
const BURST = 2;

const words = z.string().min(1).max(3000);
const textObject = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("plain_text"), text: words, emoji: z.boolean().optional() }),
  z.strictObject({ type: z.literal("mrkdwn"), text: words, verbatim: z.boolean().optional() }),
]);
const message = z
  .object({
    text: z.string().optional(),
    blocks: z.array(z.strictObject({ type: z.literal("section"), text: textObject })).default([]),
  })
  .refine(({ text, blocks }) => text || blocks.length > 0);

export async function startSlack() {
  /** Each message's texts, divided by whether Slack looks for mentions and links in them. */
  const messages: { markup: string[]; plain: string[] }[] = [];
  let allowance = BURST;
  let countedAt = performance.now();

  const standIn = await startStandIn((request) => {
    if (request.url.pathname !== `/services/${env.SLACK_WEBHOOK_PATH}`) return [404, "no_service"];
    const { data } = message.safeParse(jsonIn(request.body));
    if (request.method !== "POST" || !hasType(request, "application/json") || !data)
      return [400, "invalid_payload"];

    const now = performance.now();
    allowance = Math.min(BURST, allowance + (now - countedAt) / 1000);
    countedAt = now;
    if (allowance < 1) return [429, "rate_limited", { "retry-after": "1" }];
    allowance--;

    const textsOf = (type: string) =>
      data.blocks.flatMap(({ text }) => (text.type === type ? [text.text] : []));
    messages.push({ markup: [data.text ?? "", ...textsOf("mrkdwn")], plain: textsOf("plain_text") });
    return [200, "ok"];
  });
  return { ...standIn, vendorOrigin: "https://hooks.slack.com", env, messages };
}
