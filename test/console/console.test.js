import { createHash, createHmac, randomUUID } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { send } from "../support/http.js";
import { startModel, startService } from "../support/peers.js";
import { API_TOKEN, createProject, httpTool, PERMIT_ALL, TOKEN } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { button, describeInBrowser, focusedText, openConsole, shows, signIn } from "./browser.js";

const MARKUP = (place) => `<img src=/${place} onerror=alert(1)><script>alert("${place}")</script>`;
const HOOK_SECRET = "hook-secret-for-tests";
const refund = (amount, note = "plain") => ({
  calls: [
    {
      name: "refund",
      arguments: `{"order":9007199254740993,"amount":${amount},"note":${JSON.stringify(note)}}`,
    },
  ],
});

/** The model's first step, by the prompt. */
const OPENINGS = {
  large: refund(900, "p\u0430y\u200b\u202e\u001b to\nme"),
  contested: refund(700, `${"long ".repeat(5000)}and its end`),
  lost: refund(13),
  markup: { text: MARKUP("reply"), ...refund(5, "markup") },
  refuse: { stop: "refused", text: "No." },
};

let server;
let service;

beforeAll(async () => {
  service = await startService(({ body }) =>
    body.includes(": 13") ? "drop" : { body: { said: MARKUP("tool") } },
  );
  const model = await startModel(
    ({ user, turn }) => (turn === 0 && OPENINGS[user.split(/\s/, 1)[0]]) || { text: "All done." },
  );
  const hook = {
    name: "issues",
    path: "/hooks/github",
    provider: "github",
    secret: HOOK_SECRET,
    agent: "clerk",
  };
  const project = await createProject({
    settings: { hooks: [{ ...hook, filter: { json_path: "$.action", equals: "opened" } }] },
    files: {
      ...httpTool("refund", service.url, { order: "integer", amount: "integer", note: "literal_text" }),
      "policies/main.cedar": `${PERMIT_ALL}@id("ask-above-100") forbid (principal, action == Action::"tool_call::refund", resource)
        when { context.invocation.arguments.amount > 100 } unless { context.has_human_approval };`,
    },
  });
  server = await up(project, { env: model.env });
});

function deliver(payload) {
  const body = JSON.stringify(payload);
  const signature = createHmac("sha256", HOOK_SECRET).update(body).digest("hex");
  const headers = {
    "content-type": "application/json",
    "x-github-event": "issues",
    "x-github-delivery": randomUUID(),
    "x-hub-signature-256": `sha256=${signature}`,
  };
  return send(`${server.url}/hooks/github`, { method: "POST", headers, body });
}

const detail = async (key) => (await server.api(`/api/v1/invocations/${key}`)).body;
const timeline = (page) => page.getByRole("region", { name: "Timeline" });
const rows = (page) => page.locator("tbody tr");

describe("the console's files", () => {
  test("are all served without a token, under a strict policy, and revalidated", async () => {
    const built = readdirSync(new URL("../../dist/console", import.meta.url)).filter(
      (name) => name !== "LICENSES.md",
    );
    expect(built).toContain("index.html");
    for (const name of built) {
      const url = `${server.apiUrl}/${name.replace("index.html", "")}`;
      const { status, headers, text } = await send(url);
      expect([name, status]).toEqual([name, 200]);
      expect(headers).toMatchObject({ "x-content-type-options": "nosniff", "cache-control": "no-cache" });
      expect(headers["content-security-policy"]).toMatch(/^default-src 'none';.* frame-ancestors 'none'/);
      expect(headers["content-security-policy"]).not.toMatch(/unsafe|\*|:/);
      expect(text).not.toContain("ZodError");
      expect((await send(url, { headers: { "if-none-match": headers.etag } })).status).toBe(304);
    }
  });

  test.each(["/LICENSES.md", "/cli/main.js", "/..%2fcli%2fmain.js"])("do not include %s", async (path) => {
    expect((await send(server.apiUrl + path)).body.code).toBe("not_found");
  });
});

describeInBrowser("the console", () => {
  test("approves a parked call, shown exactly, and watches its run finish", async () => {
    const { key } = await server.call({ prompt: "large" }, { detached: true });
    const page = await openConsole(server, "inbox");
    const card = page.getByRole("article", { name: "Approval of refund" });
    await shows(card, '"order": 9007199254740993', "ask-above-100", service.url, "invisible or look-alike");
    expect(await card.locator("pre").first().textContent()).toContain('"pU+0430yU+200BU+202EU+001B to\\nme"');
    await until(async () => (await page.title()).startsWith("(1) Inbox"));

    await card.getByRole("link", { name: "See what led to this" }).click();
    await shows(page.locator("h1"), "parked");
    await button(card, "Approve…").focus();
    for (let press = 0; press < 3; press++) await page.keyboard.press("Enter");
    await page.getByLabel("Reason").fill("Checked the order.");
    await page.keyboard.press("Enter");
    expect((await detail(key)).approvals).toMatchObject([{ state: "pending" }]);

    await button(page, "Approve this call").press("Enter");
    await shows(page.getByRole("status"), "Approved refund.");
    await shows(page.locator("h1"), "completed");
    await shows(
      timeline(page),
      "needs approval",
      "Checked the order.",
      "refund returned",
      "10 tokens in, 5 out",
      "All done.",
    );
    await shows(page.locator("main"), "Journal verifies");
    expect(
      service.requests.filter(({ body }) => body.includes('9007199254740993, "amount": 900')),
    ).toHaveLength(1);
  });

  test("denies a call, and says so when someone else decides first", async () => {
    const park = async () => {
      const { key } = await server.call({ prompt: "contested" }, { detached: true });
      return until(async () => (await detail(key)).approvals[0]);
    };
    const [first, second] = [await park(), await park()];
    const page = await openConsole(server, "inbox");
    await button(page, "Deny…").first().click();
    await shows(page.getByRole("dialog"), "and its end");
    await button(page, "Deny this call").click();
    await shows(page.getByRole("status"), "Denied refund.");
    await until(async () => (await button(page, "Deny…").count()) === 1);
    expect((await detail(first.invocation_id)).approvals).toMatchObject([{ state: "denied" }]);
    expect(await page.getByRole("status").textContent()).not.toContain("no longer waits");

    await button(page, "Deny…").click();
    await server.api(`/api/v1/approvals/${second.id}/approve`, { body: {} });
    await shows(page.getByRole("status"), "no longer waits");
    expect(await page.evaluate(() => document.activeElement.tagName)).toBe("MAIN");
  });

  test("reconciles an unresolved run", async () => {
    const { key } = await server.call({ prompt: "lost" });
    const page = await openConsole(server, "inbox", { mayLog: /status of 422/ });
    await page.getByRole("link", { name: "Reconcile…" }).click();
    const sentKey = service.requests.find(({ body }) => body.includes(": 13")).headers["idempotency-key"];
    await shows(
      page.getByRole("article", { name: "Call in doubt" }),
      '"amount": 13',
      sentKey.replaceAll('"', ""),
    );

    await page.getByLabel("No effects").check();
    await page.getByLabel("How do you know?").fill("  ");
    await page.getByLabel("Its effects have stopped").check();
    await button(page, "Record the review").click();
    await shows(page.getByRole("alert"), "rationale", "req_");

    await page.getByLabel("How do you know?").fill("The ledger has no such refund.");
    for (let row = 0; row < 3; row++) await button(page, "Add evidence").click();
    const buffer = Buffer.from("no refunds today");
    await page
      .getByLabel("Or hash a file")
      .nth(1)
      .setInputFiles({ name: "ledger.csv", mimeType: "text/csv", buffer });
    await page.getByLabel("Reference").nth(2).fill("ticket 7");
    await page.getByLabel("SHA-256").nth(2).fill("AB".repeat(32));
    await button(page, "Remove this evidence").first().click();
    await until(() => page.getByLabel("SHA-256").first().inputValue());
    await page.getByLabel("Reference").first().press("Enter");
    expect((await detail(key)).state).toBe("unresolved");
    await button(page, "Record the review").click();

    await shows(
      page.getByRole("region", { name: "Receipt" }),
      "no effects",
      "The ledger has no such refund.",
    );
    expect((await server.poll(key)).body.resolution).toMatchObject({
      outcome: "no_effects",
      evidence: [
        { reference: "ledger.csv", sha256: createHash("sha256").update(buffer).digest("hex") },
        { reference: "ticket 7", sha256: "ab".repeat(32) },
      ],
    });
  });

  test("retries a failed detached run, and dismisses the next", async () => {
    const { key } = await server.call({ prompt: "refuse" }, { detached: true });
    await server.settled(key);
    const page = await openConsole(server, "inbox");
    await button(page, "Retry…").click();
    await button(page, "Retry the run").click();
    await page.getByRole("link", { name: "Open the run" }).click();
    await shows(page.locator("main"), "Failed: model_refused", `Retry of${key}`);
    await button(page, "Dismiss…").click();
    await button(page, "Dismiss the run").click();
    await page.getByRole("link", { name: "Inbox" }).click();
    await shows(page.locator("main"), "Nothing needs you");
    expect((await detail((await detail(key)).retried_as)).dismissed_at).not.toBeNull();
  });

  test("finds a run from an error's request_id, by keyboard alone", async () => {
    const { key } = await server.call({ prompt: "refuse" });
    const { body: problem } = await server.call({ prompt: "refuse" }, { key });
    const page = await openConsole(server, "agents");
    await shows(page.getByRole("article", { name: "clerk" }), "/hooks/github", "The refund tool.");
    await page.keyboard.press("/");
    await page.locator("input[type=search]:focus").waitFor();
    await page.keyboard.insertText(` "${problem.request_id}",`);
    await page.keyboard.press("Enter");
    await until(
      async () => page.url().endsWith(`?q=${problem.request_id}`) && (await rows(page).count()) === 1,
    );
    while ((await focusedText(page)) !== "clerk") await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    await shows(page.locator("main"), key, "Failed: model_refused");
    expect(page.url()).toBe(`${server.apiUrl}/#/runs/${key}`);
  });

  test("says that a request on a used key was refused, beside the other request's run", async () => {
    const { key, headers } = await server.call();
    const { body: conflict } = await server.call({ prompt: "another body" }, { key });
    const page = await openConsole(server, `runs?q=${conflict.request_id}`);
    await shows(page.getByRole("status"), "refused with conflict", "started by another request");
    await shows(rows(page), key.slice(0, 8), "completed");
    const replay = await server.call(undefined, { key });
    await page.goto(`${server.apiUrl}/#/runs?q=${replay.headers["x-request-id"]}`);
    await shows(page.getByRole("status"), "Another request's run");
    const explained = page.waitForResponse(/\/requests\//);
    await page.goto(`${server.apiUrl}/#/runs?q=${headers["x-request-id"]}`);
    await explained;
    await page.locator("main .note").waitFor({ state: "detached" });
  });

  test("shows markup in a payload, a tool's output and a model's reply as text", async () => {
    const { key } = await server.call({ prompt: "markup", [MARKUP("name")]: MARKUP("payload") });
    const page = await openConsole(server, `runs/${key}`);
    await timeline(page).getByText("User message").click();
    const escaped = (place) => JSON.stringify(MARKUP(place));
    await shows(timeline(page), escaped("name"), escaped("payload"), escaped("tool"), MARKUP("reply"));
    expect(await page.locator("main img, main script").count()).toBe(0);
  });

  test("says when a journal's copy has been changed", async () => {
    const { key, body } = await server.call();
    writeFileSync(body.audit.path, readFileSync(body.audit.path, "utf8").replace("All done.", "All gone."));
    const page = await openConsole(server, `runs/${key}`);
    await shows(page.locator("main"), "Journal does not verify", "differs");
  });

  test("pages and filters runs, keeping the focus and a half-typed search as rows arrive", async () => {
    for (let batch = 0; batch < 10; batch++)
      await Promise.all(Array.from({ length: 5 }, () => server.call()));
    const last = await server.call({ prompt: "refuse" });
    const page = await openConsole(server, "runs");
    await page.getByRole("searchbox").fill("half");
    await shows(rows(page).first(), last.key.slice(0, 8));
    await page.locator("main").press("j");
    const { key } = await server.call();
    await shows(rows(page).first(), key.slice(0, 8));
    expect(await page.locator("a:focus").getAttribute("href")).toBe(`#/runs/${last.key}`);
    expect(await page.getByRole("searchbox").inputValue()).toBe("half");

    const [oldest] = (await server.api("/api/v1/invocations?limit=200")).body.slice(-1);
    await page.getByRole("link", { name: "Older" }).click();
    await shows(rows(page).last(), oldest.invocation_id.slice(0, 8));
    await page.getByLabel("State").selectOption("failed");
    await shows(rows(page).first(), last.key.slice(0, 8), "model_refused");
    expect(await rows(page).filter({ hasText: "completed" }).count()).toBe(0);
  });

  test("gives the reason for an ignored delivery, and shows a large payload in pieces, on a phone", async () => {
    await deliver({ action: "closed" });
    const { body } = await deliver({
      action: "opened",
      items: Array.from({ length: 100_000 }, (_, at) => `\u200b${at}`),
    });
    const page = await openConsole(server, "deliveries", { viewport: { width: 360, height: 700 } });
    const fits = () => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
    await shows(rows(page), "ignored", "issues.closed", "$.action");
    expect(await fits()).toBe(true);
    await page.getByRole("link", { name: `Run ${body.invocation_id.slice(0, 8)}` }).click();
    await shows(timeline(page), "Only the start is shown.");
    expect(await page.locator("main *").count()).toBeLessThan(2000);
    expect(await timeline(page).textContent()).not.toContain('B1000"');
    await button(page, "Show more").click();
    await shows(timeline(page), 'B1000"');
    expect(await fits()).toBe(true);
    const [download] = await Promise.all([
      page.waitForEvent("download"),
      button(page, "Download all").click(),
    ]);
    expect(JSON.parse(readFileSync(await download.path(), "utf8")).items).toHaveLength(100_000);
  });

  test("draws the charts, and keeps a chosen theme", async () => {
    await server.call("{");
    await until(async () => (await server.api("/api/v1/series")).text.includes("malformed_json"));
    const page = await openConsole(server, "charts", { colorScheme: "light" });
    await shows(page.getByRole("figure"), "Refused requests", "malformed_json 1");
    await until(async () => (await page.locator("figure canvas").count()) === 10);
    for (const legend of await page.locator(".legend").all()) {
      const colours = await legend
        .locator("li")
        .evaluateAll((items) => items.map(({ style }) => style.cssText));
      expect(colours).toEqual([...new Set(colours)]);
    }
    await page.getByRole("figure").first().press("ArrowLeft");
    await shows(page.locator("figcaption").first(), /\d\d:\d\d:\d\d/);

    const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
    const light = await background();
    await button(page, "Use the dark theme").click();
    await page.reload();
    await button(page, "Use the light theme").waitFor();
    expect(await background()).not.toBe(light);
  });

  test("makes a refused token and a lost server plain to see", async () => {
    const project = await createProject();
    const own = await up(project);
    const page = await openConsole(own, "runs", { token: TOKEN, mayLog: /Failed to load resource/ });
    await shows(page.getByRole("alert"), "That token was not accepted", "req_");
    await signIn(page, API_TOKEN);
    await shows(page.locator("main"), "No runs yet");
    const stored = () =>
      page.evaluate(() => [Object.values(sessionStorage), localStorage.length, document.cookie]);
    expect(await stored()).toEqual([[API_TOKEN], 0, ""]);

    await own.kill();
    await shows(page.getByRole("alert"), "Cannot reach the server", "What follows is from");
    await shows(page.getByRole("banner"), "Not live");

    project.deploy({
      settings: { api: { port: Number(new URL(own.apiUrl).port), token: "a-rotated-operator-token" } },
    });
    await up(project);
    await page.getByLabel("Operator token").waitFor();
    await shows(page.getByRole("alert"), "Your token is no longer accepted");
    expect(await stored()).toEqual([[], 0, ""]);
  });
});
