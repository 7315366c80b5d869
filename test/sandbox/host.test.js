import { mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { findGroupParents, WorkerGroups } from "../../src/sandbox/cgroups.ts";
import { sandboxOver } from "../../src/sandbox/create-sandbox.ts";
import { mountProblems, probeTier } from "../../src/sandbox/probe.ts";
import { sandboxSettingsSchema } from "../../src/sandbox/settings.ts";
import { ViewPlanner } from "../../src/sandbox/view.ts";
import { makeProject, memoryLedger, openSandbox } from "./harness.js";

const settingsOf = (table) => sandboxSettingsSchema.parse(table);

function useOnlyPrograms(scripts) {
  const { root } = makeProject();
  for (const [name, script] of Object.entries(scripts)) {
    writeFileSync(join(root, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  vi.stubEnv("PATH", root);
  onTestFinished(() => vi.unstubAllEnvs());
}

describe("settings", () => {
  it("has the documented defaults", () => {
    expect(settingsOf({ mounts: ["data"] })).toEqual({
      tier: "tier1",
      mounts: [{ source: "data", writable: false }],
      ...{ memory_mb: 512, cpus: 1, processes: 128, tmp_mb: 64 },
      ...{ pool_workers: 16, pool_memory_mb: 8192, pool_cpus: 8 },
    });
  });

  it.each([
    [{ memory: 1 }, "memory"],
    [{ memory_mb: 9000 }, "does not fit in pool_memory_mb"],
    [{ pool_cpus: 0.5 }, "does not fit in pool_cpus"],
    [{ image: "--privileged" }, "An image is a name"],
    [{ image: "tools", tier: "none" }, "not in an image"],
    [{ engine: "podman" }, "needs an image"],
    [{ mounts: ["/a:/b:ro"] }, "cannot hold a colon"],
    [{ mounts: [{ source: "a", target: "b" }] }, "absolute path"],
  ])("refuses %j", (table, cause) => {
    expect(sandboxSettingsSchema.safeParse(table).error.issues[0].message).toContain(cause);
  });
});

describe("mounts", () => {
  it.each([
    ["absent", "does not exist"],
    [".sekisho", "state or secrets"],
    ["mcp-config.toml", "state or secrets"],
    ["secrets/secrets.json", "state or secrets"],
    [{ source: ".", writable: true }, "its own policies"],
    [{ source: "/", target: "/host" }, "ordinary folder"],
    [{ source: "data", target: "/x/../proc" }, "ordinary folder"],
    [{ source: "data", target: "/tmp/" }, "own /tmp"],
  ])("refuses %j", (mount, cause) => {
    const { projectDir, stateDir } = makeProject();
    const problems = mountProblems(settingsOf({ mounts: ["data", mount] }), projectDir, stateDir);
    expect(problems).toEqual([expect.stringContaining(cause)]);
  });

  it("refuses a source that has become a link to somewhere else", () => {
    const { root, projectDir, stateDir } = makeProject();
    const planner = new ViewPlanner(projectDir, stateDir);
    const source = join(projectDir, "data");
    const plan = () => planner.plan([{ source, target: "/data", writable: false }], {});
    expect(plan()).toEqual([{ kind: "bind", source, target: "/data", writable: false }]);
    rmSync(source, { recursive: true });
    symlinkSync(root, source);
    expect(plan).toThrow("now leads somewhere else");
  });

  it("refuses a link as one call's source, and does not remember such a source", () => {
    const { root, projectDir, stateDir } = makeProject();
    const planner = new ViewPlanner(projectDir, stateDir);
    const source = join(projectDir, "data");
    const plan = (isForOneCall) =>
      planner.plan([{ source, target: "/data", writable: false, isForOneCall }], {});
    expect(plan(true)).toMatchObject([{ source }]);
    rmSync(source, { recursive: true });
    symlinkSync(join(root, "apps/neighbour.txt"), source);
    expect(() => plan(true)).toThrow("now leads somewhere else");
    expect(plan(false)).toMatchObject([{ source: join(root, "apps/neighbour.txt") }]);
  });
});

describe("a tier that the host cannot give", () => {
  it.each([
    [{ tier: "tier1" }, "apt-get install bubblewrap"],
    [{ tier: "tier2" }, "apt-get install runsc"],
    [{ image: "tools" }, "apt-get install podman"],
  ])("is refused, never lowered, for %j", async (table, advice) => {
    useOnlyPrograms({});
    const problem = expect.stringContaining(advice);
    expect(await probeTier("none", settingsOf(table))).toEqual({ available: false, problem, unenforced: [] });
    const started = await openSandbox(table).tryStart(["/bin/true"], { tier: "none" });
    expect(started).toEqual({ ok: false, cause: "unavailable", detail: problem });
  });

  it("is found by trying it", async () => {
    useOnlyPrograms({ bwrap: "echo 'bwrap: No permissions to create new namespace' >&2; exit 1" });
    expect((await probeTier("tier1", settingsOf({}))).problem).toMatch(
      /No permissions.*user\.max_user_namespaces/,
    );
  });
});

describe("the pool", () => {
  it("admits workers in order as places come free, and refuses one that cannot wait", async () => {
    const { start, tryStart, ledger } = openSandbox({ tier: "none", pool_workers: 1 });
    const first = await start(["cat"], { limits: { memoryMb: 9999, cpus: 0.5 } });
    expect([...ledger.workers.values()]).toMatchObject([{ memoryMb: 512, cpus: 0.5 }]);
    expect(await tryStart(["true"], {}, AbortSignal.timeout(20))).toMatchObject({ cause: "pool_busy" });
    const order = [];
    const waiting = ["a", "b", "c"].map((name) =>
      start(["true"]).then((worker) => order.push(name) && worker.exited),
    );
    first.stdin.end();
    await Promise.all(waiting);
    expect([order, ledger.workers.size]).toEqual([["a", "b", "c"], 0]);
  });

  it("notices a place that another process freed", async () => {
    const acquire = vi.fn().mockResolvedValueOnce(false).mockResolvedValue(true);
    const { run } = openSandbox({ tier: "none" }, makeProject(), { acquire, release: async () => {} });
    expect([(await run(["true"])).code, acquire.mock.calls.length]).toEqual([0, 2]);
  });

  it("starts nothing where the ledger is down or a word holds a NUL", async () => {
    const ledger = { acquire: () => Promise.reject(new Error("SQL text")) };
    const { tryStart } = openSandbox({ tier: "none" }, makeProject(), ledger);
    expect((await tryStart(["true"])).detail).toContain("Check the store");
    expect((await tryStart(["true"], { env: { A: "b\0c" } })).detail).toContain("NUL");
  });

  it("keeps the place of a worker whose end cannot be confirmed", async () => {
    const ledger = memoryLedger();
    // Each look at the clock is a second later, so the wait for confirmation runs out at once.
    let now = 0;
    const clock = vi.spyOn(performance, "now").mockImplementation(() => ++now * 1000);
    onTestFinished(() => clock.mockRestore());
    const driver = {
      root: "unconfined",
      prepare: () => ({ argv: ["/bin/true"], env: {}, isGone: () => false }),
    };
    const options = { ...makeProject(), settings: settingsOf({}), ledger };
    const sandbox = sandboxOver(options, async () => ({ driver, groupParents: [] }));
    const request = { tier: "tier1", argv: ["true"], env: {}, network: false, limits: {} };
    const { worker } = await sandbox.start(request, new AbortController().signal);
    expect([await worker.exited, ledger.workers.size]).toEqual([{ code: 0, cleanedUp: false }, 1]);
  });
});

describe("cgroup v2, on a folder laid out like it", () => {
  function layOut(processes) {
    const { root } = makeProject();
    const folder = join(root, "app.service");
    mkdirSync(folder);
    writeFileSync(join(folder, "cgroup.controllers"), "cpuset cpu io memory pids\n");
    writeFileSync(join(folder, "cgroup.procs"), processes);
    const parents = findGroupParents(
      "0::/app.service\n",
      `35 24 0:30 / ${root} rw shared:9 - cgroup2 cgroup2 rw\n`,
    );
    return { parents, read: (name) => readFileSync(join(folder, name), "utf8") };
  }

  it("moves a lone server into a leaf, and writes each limit", () => {
    const { parents, read } = layOut(`${process.pid}\n`);
    new WorkerGroups(parents, "w").create({ memoryMb: 16, cpus: 0.5, processes: 7 });
    expect(read("sekisho-server/cgroup.procs")).toBe(String(process.pid));
    const limits = ["memory.max", "cpu.max", "pids.max"].map((name) => read(`sekisho-w/${name}`));
    expect(limits).toEqual(["16777216", "50000 100000", "7"]);
  });

  it("leaves alone a group that holds other processes", () => {
    expect(layOut(`${process.pid}\n${process.ppid}\n`).parents).toEqual([]);
  });
});
