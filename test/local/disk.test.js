import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { latch, startModel, startService } from "../support/peers.js";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

// bubblewrap gives the server a small or read-only file system of its own, with no need for root.
const within = (...mount) => ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", ...mount];

describeWith(BUBBLEWRAP, "a disk that fails", () => {
  test("when read-only, stops startup with the cause", async () => {
    const project = await createProject();
    const refusedWith = async () => {
      const { code, stderr } = await sekisho(["up", "--project", project.dir], {
        launcher: within("--ro-bind", project.dir, project.dir),
      });
      expect(code).toBe(1);
      return stderr;
    };
    expect(await refusedWith()).toMatch(
      /^sekisho: The state folder .* cannot be used \(EROFS\)\. Check that it is writable/,
    );
    await (await up(project)).stop();
    expect(await refusedWith()).toMatch(
      /^sekisho: The store .* cannot be opened: .* Check that its folder is writable/,
    );
  });

  test("when full, stops effects, says what is unknown, and loses nothing", async () => {
    const held = latch();
    const service = await startService(() => held.opened);
    const model = await startModel(({ user, turn }) =>
      user === "pay" && turn === 0 ? { calls: [{ name: "pay" }] } : { text: "Done." },
    );
    const project = await createProject({
      files: { ...httpTool("pay", service.url), "policies/all.cedar": PERMIT_ALL },
    });
    const stateDir = join(project.dir, ".sekisho");
    const server = await up(project, {
      env: model.env,
      launcher: within("--size", String(8 * 2 ** 20), "--tmpfs", stateDir),
    });
    const earlier = await server.call();
    const paying = server.call({ prompt: "pay" });
    await until(() => service.requests.length === 1);

    const pid = readFileSync(`/proc/${server.child.pid}/task/${server.child.pid}/children`, "utf8").trim();
    const filler = `/proc/${pid}/root${stateDir}/filler`;
    expect(() => writeFileSync(filler, Buffer.alloc(8 * 2 ** 20))).toThrow(/ENOSPC/);
    held.open();
    const interrupted = await paying;
    expect(interrupted).toMatchObject({ status: 503, body: { status: "unavailable", effects: "unknown" } });
    const refused = await server.call();
    expect(refused).toMatchObject({
      status: 503,
      body: { status: "unavailable", effects: "none", retryable: true },
    });
    expect((await server.call(undefined, { key: earlier.key })).body.replayed).toBe(true);
    // The third was asked while the payment's outcome was being stored, and its answer was never given.
    expect(model.requests).toHaveLength(3);

    rmSync(filler);
    expect((await server.call(undefined, { key: refused.key })).body).toMatchObject({
      status: "completed",
      replayed: false,
    });
    expect((await server.settled(interrupted.key)).body).toMatchObject({
      status: "unresolved",
      effects: "unknown",
    });
    expect(service.requests).toHaveLength(1);
  });
});
