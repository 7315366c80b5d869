// Each folder test/fixtures/state-<version> was written by that release. None may change.
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { send } from "../support/http.js";
import { startModel, startService } from "../support/peers.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { createProject } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

const FIXTURES = fileURLToPath(new URL("../fixtures", import.meta.url));
const RELEASES = readdirSync(FIXTURES).filter((name) => name.startsWith("state-"));

/** Moves the deadlines as if the server had been killed a minute ago. None of them is signed. */
function bringUpToDate(path, writtenAt) {
  const shift = Date.now() - Date.parse(writtenAt) - 60_000;
  const database = new DatabaseSync(path);
  database.exec(`UPDATE owners SET expires_at = expires_at + ${shift};
    UPDATE invocations SET created_at = created_at + ${shift}, not_before = not_before + ${shift};
    UPDATE approvals SET created_at = created_at + ${shift}, expires_at = expires_at + ${shift};
    UPDATE messages SET not_before = not_before + ${shift}`);
  database.close();
}

async function unpack(release) {
  const fixture = JSON.parse(readFileSync(join(FIXTURES, release, "project.json"), "utf8"));
  const inbox = await startService();
  const topics = { done: { deliver_to: { url: inbox.url, secret: SENDER_SECRET } } };
  const project = await createProject({ settings: { ...fixture.settings, topics }, files: fixture.files });
  cpSync(join(FIXTURES, release, "state"), join(project.dir, ".sekisho"), { recursive: true });
  bringUpToDate(join(project.dir, ".sekisho/store.db"), fixture.written_at);
  return { ...fixture, project, inbox };
}

async function expectAllToCarryOn({ project, inbox, keys, replies }) {
  const model = await startModel(() => ({ text: "Done today." }));
  const server = await up(project, { env: model.env });
  for (const [state, { audit, response, reason, effects, resolution, tool_runs }] of Object.entries(
    replies,
  )) {
    const { body } = await server.call({ prompt: state }, { key: keys[state] });
    expect(body).toMatchObject({ status: state, audit });
    expect([body.response, body.reason, body.effects, body.resolution, body.tool_runs]).toEqual([
      response,
      reason,
      // A completed result was stored without it. That run published a message.
      effects ?? "applied",
      resolution,
      tool_runs,
    ]);
  }
  const again = await send(
    `${server.url}/hooks/orders`,
    signedDelivery("standard", { order: 7 }, { id: "delivery-1" }),
  );
  expect(again.body).toEqual({ status: "duplicate", invocation_id: keys.hook });

  const [approval] = (await server.api("/api/v1/approvals")).body;
  await server.api(`/api/v1/approvals/${approval.id}/approve`, { method: "POST" });
  for (const state of ["queued", "running", "parked"]) {
    expect((await server.settled(keys[state])).body.response, state).toBe("Done today.");
  }
  expect(model.requests.map(({ calls }) => calls[0]?.result ?? "").sort()).toEqual([
    "",
    "",
    expect.stringContaining("refunded"),
  ]);

  const { body: message } = await until(() => inbox.requests[0]);
  expect(JSON.parse(message).data).toMatchObject({ invocation_id: keys.completed, message: "関所" });
  for (const key of Object.values(keys)) {
    expect((await server.api(`/api/v1/invocations/${key}`)).body).toMatchObject({
      verified: true,
      journal_fault: null,
    });
  }
}

test.each(RELEASES)("%s replays, resumes and verifies", async (release) =>
  expectAllToCarryOn(await unpack(release)),
);

describeWithPostgres("after sekisho store move", () => {
  test.each(RELEASES)("%s replays, resumes and verifies", async (release) => {
    const fixture = await unpack(release);
    fixture.project.deploy({ settings: { store: { url: (await startPostgres()).url } } });
    const { code, stdout, stderr } = await sekisho(["store", "move", "--project", fixture.project.dir]);
    expect(code, stderr).toBe(0);
    expect(stdout).toContain("invocations: 8 rows copied and verified");
    await expectAllToCarryOn(fixture);
  });
});
