import { execFileSync } from "node:child_process";
import { readdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { deliver, detach, openShop, reaching, refund } from "../support/operator.js";
import { describeWithPostgres, startPostgres } from "../support/postgres.js";
import { createDatabase, POSTGRES_FOLDERS } from "../support/postgres-server.js";
import { findProgram } from "../support/programs.js";
import { postgresSettings, temporaryFolder } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";

// Each test starts five or six processes, one after another.
vi.setConfig({ testTimeout: 180_000 });

test("a backup of a busy server restores, and what was unfinished does not act again", async () => {
  const settings = { store: { url: undefined }, audit: { signing_key: undefined } };
  const { server, project, payments, env } = await openShop({ settings });
  const command = (...args) => sekisho([...args, "--project", project.dir]);
  const folder = join(temporaryFolder(), "backup");
  const refunded = await server.call(refund(40));
  await reaching(server, (await deliver(server, { type: "order" }, "evt_1")).body.invocation_id, "completed");
  const parked = await detach(server, refund(500), "parked");

  let backedUp;
  void command("backup", folder).then((result) => {
    backedUp = result;
  });
  while (!backedUp) expect((await server.call()).status).toBe(200);
  expect(backedUp.code).toBe(0);
  expect(readdirSync(folder).sort()).toEqual(["evidence", "signing.key", "store.db"]);
  const modes = ["", "store.db", "signing.key"].map((name) => statSync(join(folder, name)).mode & 0o777);
  expect(modes).toEqual([0o700, 0o600, 0o600]);

  await server.api(`/api/v1/approvals/${parked.approvals[0].id}/approve`, { method: "POST" });
  await reaching(server, parked.invocation_id, "completed");
  const later = await server.call();
  await server.stop();
  expect(await command("restore", folder)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is not empty"),
  });
  renameSync(join(project.dir, ".sekisho"), join(project.dir, "lost"));
  expect(await command("restore", folder)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("will not resume"),
  });

  const restored = await up(project, { env });
  expect((await restored.call(refund(40), { key: refunded.key })).body).toEqual({
    ...refunded.body,
    replayed: true,
  });
  expect((await deliver(restored, { type: "order" }, "evt_1")).body.status).toBe("duplicate");
  expect((await restored.poll(parked.invocation_id)).body).toMatchObject({
    code: "unresolved",
    effects: "unknown",
  });
  expect(await reaching(restored, parked.invocation_id, "unresolved")).toMatchObject({
    reason: "restored",
    effects: "unknown",
    approvals: [{ state: "cancelled" }],
  });
  expect(payments.requests).toHaveLength(2);
  // The limit of any backup, as docs/operations.md states it.
  expect((await restored.call(undefined, { key: later.key })).body.replayed).toBe(false);
});

describeWithPostgres("a dump of PostgreSQL", () => {
  test("restores the same way", async () => {
    const postgres = await startPostgres();
    const settings = await postgresSettings(postgres.url);
    const { server, project, env } = await openShop({ settings });
    const command = (...args) => sekisho([...args, "--project", project.dir]);
    const program = (name, args, input) => execFileSync(findProgram(name, POSTGRES_FOLDERS), args, { input });
    const refunded = await server.call(refund(40));
    const parked = await detach(server, refund(500), "parked");
    expect(await command("restore")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Stop every node"),
    });
    await server.stop();

    const url = await createDatabase(postgres.url);
    program("pg_restore", ["--dbname", url], program("pg_dump", ["--format=custom", settings.store.url]));
    project.deploy({ settings: { store: { url } } });
    expect((await command("restore")).code).toBe(0);
    const restored = await up(project, { env });
    expect((await restored.call(refund(40), { key: refunded.key })).body.replayed).toBe(true);
    expect((await restored.poll(parked.invocation_id)).body.code).toBe("unresolved");
  });
});
