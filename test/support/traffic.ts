import { track } from "./messages.ts";
import type { Server } from "./operator.ts";

/** Each user sends events and reads them back without a pause. `stop` rejects if any request has failed. */
export function startTraffic(server: Server, users: string[]) {
  const acknowledged: string[] = [];
  let isOn = true;
  const ended = Promise.all(
    users.map(async (userId) => {
      for (let count = 1; isOn; count++) {
        const messageId = `${userId}-${count}`;
        await server.send(track({ userId, anonymousId: `${userId}-device-${count % 7}`, messageId }, "Ping"));
        acknowledged.push(messageId);
        const { eventCount } = await server.profile(`user_id:${userId}`);
        if (eventCount !== count)
          throw new Error(`${userId} has sent ${count} events, and has ${eventCount}.`);
      }
    }),
  );
  ended.catch(() => {});
  return {
    acknowledged,
    async stop() {
      isOn = false;
      await ended;
    },
  };
}
