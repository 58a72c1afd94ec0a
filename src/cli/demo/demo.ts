import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseConfig } from "../../core/config/yaml.ts";
import type { JsonObject } from "../../core/json.ts";
import { findSecretKey } from "../data-folder.ts";
import { type Placement, runServer } from "../run-server.ts";
import { profileCommand } from "../serve.ts";
import { commandLine } from "../terminal.ts";
import { startPretendServices } from "./pretend-services.ts";
import { shopConfig } from "./shop-config.ts";
import { orderAfterMail, REGULAR, randomCartView, randomVisit, shopHistory } from "./shop-events.ts";

const VISIT_INTERVAL_MS = 500;
const CART_SHARE = 0.3;
/** The share of those who get the win-back mail that order because of it. */
const WON_BACK_SHARE = 0.4;
const WON_BACK_PER_VISIT = 5;

export async function demo(options: Omit<Placement, "data"> & { data?: string }): Promise<void> {
  const data = options.data ?? mkdtempSync(join(tmpdir(), "backstitch-demo-"));
  const demoHistory = shopHistory(Date.now());
  const wonBack: string[] = [];
  const services = await startPretendServices(({ template, to }) => {
    if (template === "win-back" && Math.random() < WON_BACK_SHARE) wonBack.push(to);
  });
  try {
    await runServer(
      () => parseConfig(shopConfig(services.url), "the demo", {}),
      { ...options, data, demoHistory },
      async (url, stopping) => {
        console.log(`listening on ${url}\n${tour(url, data, demoHistory.length)}`);
        while (!stopping.aborted) {
          const orders = wonBack
            .splice(0, WON_BACK_PER_VISIT)
            .flatMap((to) => orderAfterMail(to, Date.now()) ?? []);
          await send(`${url}/v1/batch`, { batch: [...randomVisit(Date.now()), ...orders] });
          if (Math.random() < CART_SHARE) await send(`${url}/public/decide`, randomCartView());
          await setTimeout(VISIT_INTERVAL_MS);
        }
      },
    );
  } finally {
    services.stop();
    if (options.data === undefined) rmSync(data, { recursive: true, force: true });
  }
}

/** A simulated visit is skipped if the server is closing or the disk is full. */
async function send(url: string, body: JsonObject): Promise<void> {
  await fetch(url, { method: "POST", body: JSON.stringify(body) })
    .then((response) => response.text())
    .catch(() => {});
}

function tour(url: string, data: string, events: number): string {
  const login = JSON.stringify({ userId: REGULAR.userId, anonymousId: REGULAR.phone });
  return `
A made-up tea shop is running, with ${events} events of history and live visitors.
Open its console, signed in, and try the demo shop there:

   ${url}/#key=${encodeURIComponent(findSecretKey(data) ?? "")}

Under Actions, see whether the win_back mail works. Mail and ads go to pretend services on this machine.

Or, in another terminal:

1. Look at a member who shops on a laptop, and at a stranger on a phone. Each had 6 sessions last week.
   ${profileCommand(`user_id:${REGULAR.userId}`, url, data)}
   ${profileCommand(`anonymous_id:${REGULAR.phone}`, url, data)}

2. Log the member in on that phone.
   curl ${url}/v1/identify -d '${login}'

3. Look again. They are one person, with 12 sessions, and in the audience hesitant_regular.
   ${profileCommand(`anonymous_id:${REGULAR.phone}`, url, data)}

Ctrl-C ends the demo. For your own events, run: ${commandLine("serve")}
`;
}
