import { expect, test } from "vitest";
import { describeInBrowser, openConsole, shows } from "../console/browser.js";
import { connect, finished, gatewayProject, INVOCATION, refund, startPayments } from "../support/gateway.js";
import { up } from "../support/sekisho.js";

describeInBrowser("the console", () => {
  test("leads from a gateway's run to its session, whose calls are in order", async () => {
    const server = await up(await gatewayProject(await startPayments()));
    const client = await connect(server.url, { threadKey: "<b>desk</b>" });
    const { _meta } = await finished(() => refund(client, "o-17", 40));
    await finished(() => refund(client, "o-18", "many"));

    const page = await openConsole(server, `runs/${_meta[INVOCATION]}`);
    await page.getByRole("link", { name: "See all its calls" }).click();
    await shows(page.locator("h1"), "Session <b>desk</b>");
    const calls = page.getByRole("list", { name: "Conversation" }).locator("> li");
    await shows(calls.nth(0), "refund", "o-17", "completed");
    await shows(calls.nth(1), "o-18", "invalid_arguments");
    expect(await calls.count()).toBe(2);
  });
});
