import { expect, test } from "vitest";
import { SIGNING_SECRET, startReceiver } from "../support/receiver.ts";
import { startServer } from "../support/server.ts";
import { codeBlocks, readPage } from "./markdown.ts";

test("the README's configuration does what the README says", async () => {
  const receiver = await startReceiver();
  const server = await startServer({
    config: codeBlocks(readPage("README.md")).find(({ language }) => language === "yaml").code,
    env: { CRM_URL: receiver.webhook("crm").url, CRM_SECRET: SIGNING_SECRET },
  });
  const order = { type: "track", event: "Order Completed" };
  await server.send({ ...order, anonymousId: "laptop", properties: { total: 600 } });
  await server.send({ type: "identify", anonymousId: "laptop", userId: "42" });
  await server.send({ ...order, anonymousId: "phone", userId: "42", properties: { total: 400 } });

  await expect
    .poll(() => receiver.at("crm").map(({ message }) => message.data.profile))
    .toMatchObject([{ attributes: { spend: 1000 }, audiences: ["vip"] }]);
});
