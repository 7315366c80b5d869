import { chromium } from "playwright-core";
import { beforeAll, expect } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { describeWith, findProgram } from "../support/programs.js";
import { API_TOKEN } from "../support/project.js";

let browser;

export function describeInBrowser(title, suite) {
  describeWith({ chromium: "apt-get install chromium" }, title, () => {
    beforeAll(async () => {
      // Playwright itself turns off background networking, sync and component updates.
      browser = await chromium.launch({
        executablePath: findProgram("chromium"),
        args: ["--disable-gpu", "--disable-quic"],
      });
      onCleanup(() => browser.close());
    });
    suite();
  });
}

/**
 * A new tab on one view of the console, signed in unless `token` is null. The test fails on an uncaught error, on
 * a request to anywhere else, and on any logged error, which a CSP violation is too, that `mayLog` does not match.
 * `provider` is the address of a sign-in provider, which it may also visit.
 */
export async function openConsole(server, view, { token = API_TOKEN, mayLog, provider, ...options } = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  // What the provider's pages log, such as that they were slow, is not the console's fault.
  const note = (fault) => (provider && page.url().startsWith(`${provider}/`)) || faults.push(fault);
  page.on("pageerror", (error) => note(error.message));
  page.on("console", (message) => {
    if (message.type() === "error" && !mayLog?.test(message.text())) note(message.text());
  });
  page.on("request", (request) => {
    const url = request.url();
    if (provider && url.startsWith(`${provider}/`)) return;
    if (!url.startsWith(`${server.apiUrl}/`) || url.includes(API_TOKEN)) faults.push(`requested ${url}`);
  });
  onCleanup(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${server.apiUrl}/#/${view}`);
  if (token !== null) await signIn(page, token);
  return page;
}

export async function signIn(page, token) {
  await page.getByLabel("Operator token").fill(token);
  await page.keyboard.press("Enter");
}

/** Waits for an element to hold each of `texts`. */
export function shows(locator, ...texts) {
  return texts.reduce((found, hasText) => found.filter({ hasText }), locator).waitFor();
}

export const button = (within, name) => within.getByRole("button", { name });
export const focusedText = (page) => page.evaluate(() => document.activeElement.textContent);
