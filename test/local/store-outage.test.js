import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { latch, startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

test("a poll after an outage of the store does not take a live server's runs from it", async () => {
  const held = latch();
  const service = await startService(() => held.opened);
  const model = await startModel([{ calls: [{ name: "pay" }] }, { text: "Paid." }]);
  const files = { ...httpTool("pay", service.url), "policies/all.cedar": PERMIT_ALL };
  const project = await createProject({ settings: { store: { lease_seconds: 1 } }, files });
  const server = await up(project, { env: model.env });
  const key = randomUUID();
  const paying = server.call(undefined, { key });
  await until(() => service.requests.length === 1);

  // What an outage leaves behind is a lease that has run out by the store's clock.
  const database = new DatabaseSync(join(project.dir, ".sekisho/store.db"), { timeout: 10_000 });
  for (let round = 0; round < 5; round++) {
    database.exec("UPDATE owners SET expires_at = 0");
    expect((await server.poll(key)).body.code).toBe("in_progress");
  }
  database.close();
  held.open();
  expect((await paying).body.response).toBe("Paid.");
});
