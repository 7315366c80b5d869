import { createHash } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import {
  deliver,
  detach,
  FAILING,
  LOST_AMOUNT,
  openShop,
  reaching,
  refund,
  reviewOf,
} from "../support/operator.js";
import { latch } from "../support/peers.js";
import { API_TOKEN } from "../support/project.js";
import { until } from "../support/until.js";
import { button, describeInBrowser, openConsole, shows, signIn } from "./browser.js";

const PHONE = { viewport: { width: 360, height: 700 } };
const CONFLICT = /status of 409/;

describeInBrowser("the inbox", () => {
  let server;
  let payments;
  beforeAll(async () => {
    ({ server, payments } = await openShop());
  });
  const api = async (path, body) => (await server.api(`/api/v1/${path}`, { body })).body;
  const refunds = (...amounts) => ({
    calls: amounts.map((amount) => ({ name: "refund", input: { amount, note: "none" } })),
  });
  const fits = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
  const link = (page, name) => page.getByRole("link", { name });

  /** Keeps the page's next request to `url` from the server until the test opens the latch. */
  async function hold(page, url) {
    const gate = latch();
    await page.route(url, (route) => gate.opened.then(() => route.continue()), { times: 1 });
    return gate;
  }

  test("pages and searches approvals on a phone, and comes back to the same place", async () => {
    await Promise.all(Array.from({ length: 27 }, (_, at) => detach(server, refund(70_000 + at), "parked")));
    const page = await openConsole(server, "inbox", PHONE);
    const cards = page.getByRole("article");
    await link(page, "See all 27").click();
    await link(page, "Next page").click();
    await until(async () => (await cards.count()) === 7);
    expect([await page.evaluate(() => scrollY), await fits(page)]).toEqual([0, true]);

    const followed = link(cards.nth(5), "See what led to this");
    await followed.scrollIntoViewIfNeeded();
    const { y } = await followed.boundingBox();
    await followed.click();
    await page.getByRole("region", { name: "Timeline" }).waitFor();
    await page.goBack();
    await until(
      async () => (await cards.count()) === 7 && Math.abs((await followed.boundingBox()).y - y) < 2,
    );

    await page.getByRole("searchbox").fill("70026");
    await page.keyboard.press("Enter");
    await until(async () => (await cards.count()) === 1);
    await shows(cards, '"amount": 70026');
  });

  test("shows enough to decide, stays open while a decision is sent, and forgets the name on signing out", async () => {
    const key = (await deliver(server, { type: "dispute", step: refunds(41, 801) })).body.invocation_id;
    await reaching(server, key, "parked");
    const page = await openConsole(server, `inbox?list=approvals&q=${key}`, { mayLog: /status of 401/ });
    await shows(
      page.getByRole("article"),
      "kind=dispute",
      /Other calls:\s*refund succeeded/,
      key.slice(0, 8),
      "Changed something outside so far",
    );
    await button(page, "Approve…").click();
    const dialog = page.getByRole("dialog");
    await shows(dialog, key, '"kind": "dispute"', '"type": "dispute"', "took effect");
    await page.getByLabel("Your name").fill("on-call");
    const gate = await hold(page, "**/approve");
    await button(page, "Approve this call").click();
    await shows(dialog, "too late to call back");
    await button(dialog, "Cancel").dispatchEvent("click");
    for (let press = 0; press < 3; press++) await page.keyboard.press("Escape");
    await shows(dialog, "too late to call back");
    gate.open();
    await shows(page.getByRole("status"), "Approved refund.");
    await reaching(server, key, "completed");
    expect(payments.requests.filter(({ body }) => body.includes("801"))).toHaveLength(1);

    await button(page, "Sign out").click();
    await signIn(page, "mistyped");
    await shows(page.getByRole("alert"), "That token was not accepted", "Check that you copied all of it");
    await signIn(page, API_TOKEN);
    await link(page, "Overview").click();
    await button(page, "Deny…").first().click();
    expect(await page.getByLabel("Your name").inputValue()).toBe("");
  });

  test("says who won where a decision loses a race", async () => {
    const { invocation_id: key, approvals } = await detach(server, refund(802), "parked");
    const page = await openConsole(server, `inbox?list=approvals&q=${key}`, { mayLog: CONFLICT });
    const gate = await hold(page, "**/deny");
    await button(page, "Deny…").click();
    await button(page, "Deny this call").click();
    await api(`approvals/${approvals[0].id}/approve`, { approver: "day shift" });
    await shows(page.locator("main"), "Nothing here matches");
    gate.open();
    await shows(page.getByRole("status"), "(day shift) approved it", "Your decision was not recorded");
  });

  test("retries and dismisses runs together, and tells what became of each", async () => {
    const keys = [];
    for (let run = 0; run < 3; run++) keys.push((await detach(server, FAILING, "failed")).invocation_id);
    const page = await openConsole(server, "inbox?list=failed", PHONE);
    await page.getByLabel("Select these 3").check();
    await page.getByLabel(`Select run ${keys[2].slice(0, 8)}`).uncheck();
    await button(page, "Dismiss 2…").click();
    const { invocation_id: retry } = await api(`invocations/${keys[1]}/retry`, {});
    await button(page, "Dismiss the 2 runs").click();
    const dialog = page.getByRole("dialog");
    await shows(dialog, "Dismissed 1 of 2 runs");
    await shows(dialog.getByRole("listitem").first(), "already retried", keys[1].slice(0, 8));
    expect(await link(dialog, "Open its retry").getAttribute("href")).toBe(`#/runs/${retry}`);
    expect(await fits(page)).toBe(true);
    await button(dialog, "Close").click();

    await page.getByLabel(`Select run ${retry.slice(0, 8)}`).check();
    await page.getByLabel(`Select run ${keys[2].slice(0, 8)}`).check();
    await button(page, "Retry 2…").click();
    await button(page, "Retry the 2 runs").click();
    await shows(page.getByRole("status"), "Retried 2 runs.");
    expect((await api(`invocations/${keys[2]}`)).retried_as).not.toBeNull();
  });

  test("keeps a review's draft, and signs each name with its own hash", async () => {
    const key = (await deliver(server, { type: "dispute", step: refunds(42, LOST_AMOUNT) })).body
      .invocation_id;
    await reaching(server, key, "unresolved");
    const page = await openConsole(server, `inbox/${key}`);
    await shows(page.getByRole("region", { name: "The run" }), key, '"kind": "dispute"', "took effect");
    await page.getByRole("radio", { name: /^Failed/ }).check();
    await page.getByLabel("How do you know?").fill("Only the first refund is in the ledger.");
    const hashOf = (name) => createHash("sha256").update(name).digest("hex");
    await button(page, "Add evidence").click();
    for (const name of ["wrong.csv", "right.csv"]) {
      await page
        .getByLabel("Or hash a file")
        .setInputFiles({ name, mimeType: "text/csv", buffer: Buffer.from(name) });
      await shows(page.getByRole("form"), `This is the hash of ${name}`);
    }
    await button(page, "Add evidence").click();
    await page
      .getByLabel("SHA-256")
      .nth(1)
      .fill(`${hashOf("bank.pdf")}  bank.pdf`);
    await page.getByLabel("Its effects have stopped").check();

    await link(page, "See its timeline").click();
    await page.getByRole("region", { name: "Timeline" }).waitFor();
    await page.goBack();
    await button(page, "Record the review").click();
    await page.getByRole("region", { name: "Receipt" }).waitFor();
    expect((await api(`invocations/${key}`)).resolution).toMatchObject({
      outcome: "failed",
      rationale: "Only the first refund is in the ledger.",
      evidence: ["right.csv", "bank.pdf"].map((reference) => ({ reference, sha256: hashOf(reference) })),
    });
  });

  test("says so where someone else's review comes first", async () => {
    const run = await detach(server, refund(LOST_AMOUNT), "unresolved");
    const page = await openConsole(server, `inbox/${run.invocation_id}`, { mayLog: CONFLICT });
    await page.getByRole("radio", { name: /^Completed/ }).check();
    await page.getByLabel("How do you know?").fill("The customer has it.");
    await page.getByLabel("Its effects have stopped").check();
    const gate = await hold(page, "**/reconcile");
    await button(page, "Record the review").click();
    await api(`invocations/${run.invocation_id}/reconcile`, reviewOf(run));
    gate.open();
    await shows(
      page.locator("main"),
      "Your review was not recorded",
      "already reconciled this run, as no_effects",
    );
  });
});
