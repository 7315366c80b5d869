import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { beforeAll, expect, test } from "vitest";
import { latch, never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL, PLAIN_AGENT } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { button, describeInBrowser, openConsole, shows } from "./browser.js";

const held = latch();
const slowAnswer = latch();
let model;
let project;
let server;
let service;

const sent = (note) => service.requests.filter(({ body }) => body.includes(note)).length;
const start = async (prompt) => (await server.call({ prompt }, { detached: true })).key;
const main = (page) => page.locator("main");

async function confirm(page, opener, verb) {
  await button(page, opener).click();
  await button(page, verb).click();
}

describeInBrowser("the console's controls", () => {
  beforeAll(async () => {
    service = await startService(({ body }) => {
      if (body.includes("held")) return held.opened;
      if (body.includes("redirected")) return { status: 303, headers: { location: "/done" } };
      return body.includes("lost") && sent("lost") === 1 ? "drop" : {};
    });
    model = await startModel(({ user, turn }) => {
      if (user === "hang" || user.endsWith("wait here")) return never();
      if (user === "slow") return slowAnswer.opened;
      return turn === 0 ? { calls: [{ name: "pay", input: { note: user } }] } : { text: "All done." };
    });
    project = await createProject({
      files: { ...httpTool("pay", service.url, { note: "literal_text" }), "policies/main.cedar": PERMIT_ALL },
    });
    server = await up(project, { env: model.env });
  });

  test("read a thread as a conversation, from one of its runs", async () => {
    const headers = { "thread-key": "<b>ticket</b>" };
    await server.call({ prompt: "first question" }, { headers });
    const hanging = await server.call({ prompt: "wait here" }, { headers, detached: true });
    const { key } = await server.call({ prompt: "<i>third</i>" }, { headers, detached: true });
    const page = await openConsole(server, `runs/${key}`);
    await page.getByRole("link", { name: "Read the conversation" }).click();
    const exchanges = page.getByRole("list", { name: "Conversation" }).getByRole("listitem");
    await shows(page.locator("h1"), "Thread <b>ticket</b>");
    await shows(exchanges.nth(0), "first question", "All done.");
    await shows(exchanges.nth(2), "<i>third</i>", "Awaits its turn");
    await server.api(`/api/v1/invocations/${hanging.key}/cancel`, { body: {} });
    await shows(exchanges.nth(1), "Cancelled");
    await shows(exchanges.nth(2), "All done.");
  });

  test("cancel a run in a write, and then say what it changed", async () => {
    const key = await start("held");
    await until(() => sent("held"));
    const page = await openConsole(server, `runs/${key}`);
    await button(page, "Cancel…").click();
    await shows(page.getByRole("dialog"), "A write under way finishes first");
    await button(page, "Cancel the run").click();
    await shows(page.getByRole("alert"), "Cancelling");
    // Signals are read together, so a later cancel that has ended its run proves that this one has arrived.
    const later = await start("hang");
    await until(() => model.requests.some(({ user }) => user === "hang"));
    await server.api(`/api/v1/invocations/${later}/cancel`, { body: {} });
    await server.settled(later);
    held.open();
    await shows(page.locator(".note"), "Cancelled by api-token", "Changed something outside");
    expect([sent("held"), await button(page, /^(Cancel|Retry)…/).count()]).toEqual([1, 0]);
  });

  test("do not let a run that ended meanwhile pass for cancelled", async () => {
    const page = await openConsole(server, `runs/${await start("slow")}`, { mayLog: /status of 409/ });
    await button(page, "Cancel…").click();
    slowAnswer.open({ text: "All done." });
    await shows(page.locator("h1"), "completed");
    await button(page, "Cancel the run").click();
    await shows(page.getByRole("alert"), "already ended as completed");
  });

  test("pause an agent, say so wherever its runs stand still, and resume it", async () => {
    const page = await openConsole(server, "agents");
    await confirm(page, "Pause…", "Pause the agent");
    await shows(page.getByRole("article"), "clerk is paused");
    const key = await start("patient");
    const [{ paused }] = (await server.api("/api/v1/agents")).body;
    const views = {
      inbox: "Inbox",
      deliveries: "Deliveries",
      charts: "Charts",
      runs: "Runs",
      [`runs/${key}`]: "queued",
    };
    for (const [view, title] of Object.entries(views)) {
      await page.goto(`${server.apiUrl}/#/${view}`);
      await shows(page.locator("h1"), title);
      await shows(page.locator(".note"), "clerk is paused", "Paused by api-token");
      expect(await page.locator(".note time").getAttribute("datetime")).toBe(paused.at);
    }
    await page.setViewportSize({ width: 360, height: 700 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
    expect(sent("patient")).toBe(0);
    await confirm(page, "Resume…", "Resume the agent");
    await shows(page.locator("h1"), "completed");
    await page.goto(`${server.apiUrl}/#/runs?q=${key}`);
    await shows(page.locator("tbody tr"), "completed", "pay succeeded");
    expect(sent("patient")).toBe(1);
  });

  test("show what a run and its agent cost", async () => {
    const table = { api: "chat", base_url: model.url, api_key: model.apiKey, model: "priced" };
    const priced = await createProject({
      settings: {
        providers: { main: { ...table, price: { input: 1000, output: 2000 } } },
        agents: { clerk: { daily_usd: 50, max_output_tokens: 100 } },
      },
      files: { ...httpTool("pay", service.url, { note: "literal_text" }), "policies/main.cedar": PERMIT_ALL },
    });
    const own = await up(priced);
    const { key } = await own.call({ prompt: "priced" });
    const page = await openConsole(own, `runs/${key}`);
    await shows(main(page), "$0.020 · main", "$0.040");
    await page.getByRole("link", { name: "Costs" }).click();
    await shows(page.getByRole("region", { name: "The last 30 days" }), "clerk", "$50.00", "$0.040");
    await page.setViewportSize({ width: 360, height: 700 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
    await page.getByRole("region", { name: "Each day" }).getByRole("link", { name: "clerk" }).click();
    await shows(page.locator("h1"), "Runs");
    await shows(page.locator("tbody tr"), "$0.040");
  });

  test("retry a run that was reconciled as having no effects", async () => {
    const key = await start("lost");
    await server.settled(key);
    const page = await openConsole(server, `inbox/${key}`);
    await page.getByLabel("No effects").check();
    await page.getByLabel("How do you know?").fill("The ledger has no such payment.");
    await page.getByLabel("Its effects have stopped").check();
    await button(page, "Record the review").click();
    await button(page.getByRole("region", { name: "Receipt" }), "Retry…").click();
    await button(page, "Retry the run").click();
    await page.getByRole("link", { name: "Open the run" }).click();
    await shows(main(page), `Retry of${key}`, "All done.");
    expect(sent("lost")).toBe(2);
  });

  test("explain a crash loop, and a completed run whose effects are unknown", async () => {
    await server.api("/api/v1/agents/clerk/pause", { body: {} });
    const key = await start("fatal");
    // Five real crashes would each have to wait out a lease.
    const database = new DatabaseSync(join(project.dir, ".sekisho/store.db"), { timeout: 30_000 });
    database.prepare("UPDATE invocations SET losses = 5 WHERE key = ?").run(key);
    database.close();
    await server.api("/api/v1/agents/clerk/resume", { body: {} });
    const page = await openConsole(server, "inbox");
    await shows(page.getByRole("listitem"), "crash_loop", "Its server kept dying");
    await page.goto(`${server.apiUrl}/#/runs/${key}`);
    await shows(page.locator(".note"), "Unresolved: crash_loop", "five times with no progress");
    await page.goto(`${server.apiUrl}/#/runs/${await start("redirected")}`);
    await shows(page.locator(".note"), "Completed, but a call that failed may have taken effect");
  });

  test("list each problem of a refused reload, and reload once they are corrected", async () => {
    project.deploy({ files: { "agents/extra.symbi": "agent {", "policies/main.cedar": "permit (" } });
    const page = await openConsole(server, "agents", { mayLog: /status of 422/ });
    await confirm(page, "Reload…", "Reload the project");
    await shows(
      page.getByRole("alert"),
      "refused to reload",
      "agents/extra.symbi:1",
      "policies/main.cedar:1",
    );
    project.deploy({
      files: {
        "agents/extra.symbi": PLAIN_AGENT.replace("clerk", "extra"),
        "policies/main.cedar": PERMIT_ALL,
      },
    });
    await button(page, "Reload the project").click();
    await shows(page.getByRole("status"), "Reloaded 2 agents on 1 server");
    await page.getByRole("article", { name: "extra" }).waitFor();
  });
});
