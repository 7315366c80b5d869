// What a run's page says where the run stands still, is long, or is damaged.
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { beforeAll, expect, test } from "vitest";
import { latch, never, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { button, describeInBrowser, openConsole, shows } from "./browser.js";

const lastWord = latch();
let model;
let project;
let server;

const timeline = (page) => page.getByRole("region", { name: "Timeline" });
const lookups = (turn) =>
  Array.from({ length: 16 }, (_, at) => ({ name: "lookup", input: { n: turn * 16 + at } }));

describeInBrowser("a run's page", () => {
  beforeAll(async () => {
    const service = await startService(() => ({}));
    model = await startModel(({ user, turn }) => {
      if (user === "hang") return never();
      if (user === "outage") return { error: { status: 503 } };
      if (user === "long") return turn < 6 ? { calls: lookups(turn) } : lastWord.opened;
      return turn === 0 ? { calls: lookups(0).slice(0, 1) } : { text: "All done." };
    });
    project = await createProject({
      settings: { store: { lease_seconds: 3 } },
      files: {
        ...httpTool("lookup", service.url, { n: "integer" }, { effect: "read" }),
        "policies/main.cedar": PERMIT_ALL,
      },
    });
    server = await up(project, { env: model.env });
  });

  test("shows the end of a long run as it grows, and the middle when asked", async () => {
    const { key } = await server.call({ prompt: "long" }, { detached: true });
    const page = await openConsole(server, `runs/${key}`);
    await button(page, "hidden here").waitFor();
    lastWord.open({ text: "The last word." });
    await shows(timeline(page), "hidden here", "The last word.");
    await button(page, "hidden here").click();
    await button(page, "hidden here").waitFor({ state: "detached" });
    for (const n of [0, 80, 95]) await shows(timeline(page), `"n": ${n}`);
  });

  test("keeps the lines that are still signed where one is not", async () => {
    const { key } = await server.call();
    const database = new DatabaseSync(join(project.dir, ".sekisho/store.db"), { timeout: 30_000 });
    const { changes } = database
      .prepare(
        `UPDATE lines SET line = 'x' || line
         WHERE sequence = 0 AND invocation = (SELECT id FROM invocations WHERE key = ?)`,
      )
      .run(key);
    database.close();
    expect(changes).toBe(1);
    const page = await openConsole(server, `runs/${key}`);
    await shows(page.locator(".note"), "cannot be trusted", "only the lines that are still signed");
    await shows(timeline(page), "All done.");
  });

  test("says that a run waits out an outage, and why", async () => {
    const { key } = await server.call({ prompt: "outage" }, { detached: true });
    const page = await openConsole(server, `runs/${key}`);
    await shows(page.locator(".note"), "Waiting out an outage", "503", "It tries again by itself");
  });

  test("says that a run lost its process", async () => {
    const doomed = await up(project, { env: model.env });
    const key = crypto.randomUUID();
    const waiting = doomed.call({ prompt: "hang" }, { key }).catch(() => {});
    await until(() => model.requests.some(({ user }) => user === "hang"));
    await doomed.kill();
    await waiting;
    const page = await openConsole(server, `runs/${key}`);
    await shows(page.locator(".note"), "owner_lost", "Its process died or lost the store");
  });
});
