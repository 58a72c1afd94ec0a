import { writeFileSync } from "node:fs";
import { join } from "node:path";
import axe from "axe-core";
import type { Browser, Locator } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { ask, type Server } from "../support/operator.ts";
import { SECRET_KEY, startServer } from "../support/server.ts";
import { guardedPage, launchChromium } from "./browser.ts";

const DESKTOP = { width: 1360, height: 860 };
export const PHONE = { width: 375, height: 740 };
const PATIENCE = { timeout: 30_000 };

/** Resolves once the text is there. */
export const shows = (place: Locator, text: string | RegExp) =>
  expect.poll(() => place.innerText(), PATIENCE).toMatch(text);

export const lacks = (place: Locator, text: string) =>
  expect.poll(() => place.innerText(), PATIENCE).not.toContain(text);

export async function reload(server: Server, config: object) {
  writeFileSync(join(server.cwd, "backstitch.yaml"), JSON.stringify(config));
  expect((await ask(server, "POST", "/reload")).status).toBe(200);
}

/** Gives what starts a server, and opens its console signed in. */
export function serverOpener(openConsole = consoleOpener()) {
  return async (config: object = {}, key = SECRET_KEY) => {
    const server = await startServer({ config });
    return { server, ...(await openConsole(`${server.url}/#key=${key}`)) };
  };
}

/** Keeps one Chromium for a file's tests. Gives what opens a server's console in it. */
export function consoleOpener() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser?.close());

  /** The test also fails on an error in the browser's log, and on a key in any request's address. */
  return async (address: string) => {
    const options = {
      viewport: DESKTOP,
      timezoneId: "UTC",
      locale: "en-US",
      permissions: ["clipboard-read", "clipboard-write"],
    };
    const { context, page, faults } = await guardedPage(browser, options);
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("dialog", (dialog) => faults.push(`A script opened ${dialog.message()}`));
    context.on(
      "request",
      (request) => request.url().split("#")[0].includes(SECRET_KEY) && faults.push(request.url()),
    );
    await page.goto(address);

    const seriousFindings = async () => {
      if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
      const { violations } = (await page.evaluate(
        "axe.run({ preload: false, iframes: false, resultTypes: ['violations'] })",
      )) as axe.AxeResults;
      return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    };

    return {
      page,
      faults,
      /** Forgets the browser's own reports of requests that failed in these ways, which the test has brought about. */
      allowFailed(causes: RegExp) {
        const isAllowed = (fault: string) =>
          fault.startsWith("Failed to load resource") && causes.test(fault);
        onTestFinished(
          () => void faults.splice(0, faults.length, ...faults.filter((fault) => !isAllowed(fault))),
        );
      },
      dialog: page.getByRole("dialog"),
      main: page.getByRole("main"),
      card: (name: string) => page.getByRole("region", { name, exact: true }),
      press: (name: string) => page.getByRole("button", { name, exact: true }).first().click(),
      /** The last view stays on the page for a moment after the click, so this waits until the new one is drawn. */
      async go(name: string) {
        const link = page.getByRole("navigation").getByRole("link", { name, exact: true });
        await link.click();
        await link.and(page.locator("[aria-current=page]")).waitFor();
      },
      async find(value: string) {
        await page.getByLabel("Find a person").fill(value);
        await page.keyboard.press("Enter");
      },
      /** Checks the view in both themes, and at a phone's width. With SCREENSHOTS set to a folder, it keeps pictures there. */
      async inspect(name: string) {
        const folder = process.env.SCREENSHOTS;
        await expect.poll(() => page.getByRole("status", { name: "Loading" }).count(), PATIENCE).toBe(0);
        for (const [colorScheme, size, label] of [
          ["dark", DESKTOP, "dark"],
          ["light", PHONE, "phone"],
          ["light", DESKTOP, "light"],
        ] as const) {
          await page.emulateMedia({ colorScheme });
          await page.setViewportSize(size);
          await expect
            .poll(() => page.evaluate(() => document.documentElement.scrollWidth), PATIENCE)
            .toBe(size.width);
          const cutTables = await page
            .locator(".table")
            .evaluateAll((all) =>
              all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.textContent),
            );
          expect(cutTables, `${name}, ${label}`).toEqual([]);
          expect(await seriousFindings(), `${name}, ${label}`).toEqual([]);
          if (folder)
            await page.screenshot({
              path: join(folder, `${name}-${label}.png`),
              caret: "initial",
              fullPage: label === "phone",
            });
        }
      },
    };
  };
}
