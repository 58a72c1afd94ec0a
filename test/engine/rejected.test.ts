import { expect, test } from "vitest";
import { Harness } from "../support/harness.ts";

const EMAIL = "ann@example.com";
const asJson = JSON.stringify({ email: EMAIL, note: "???>>>" });

test("an erasure finds a value in rejected events however it is wrapped, and only as a whole word", async () => {
  const { engine, now } = await Harness.start();
  const mentions = [
    `e=ue&ue_pr=${encodeURIComponent(asJson)}`,
    `e=ue&ue_px=${encodeURIComponent(btoa(asJson))}`,
    { url: `https://shop.example/?next=${encodeURIComponent(`/join?email=${encodeURIComponent(EMAIL)}`)}` },
    { text: `100% sure:\n${EMAIL.toUpperCase()}` },
    '{"email":"ann\\u0040example.com"',
    "uid=Ann+Lee&e=none",
  ];
  const others = [`jo${EMAIL}`, `email%3Djo${encodeURIComponent(EMAIL)}`];
  await engine.rejected.add(
    [...mentions, ...others].map((raw) => ({ reason: "Bad.", receivedAt: now, raw })),
  );
  await engine.rejected.forget([EMAIL, "Ann Lee"], now + 1);
  const { items } = await engine.rejected.list({ limit: 100 });
  expect(items.map(({ raw }) => raw).sort()).toEqual(others.sort());
});
