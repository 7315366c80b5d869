import { chownSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { findGroupParents } from "../../src/sandbox/cgroups.ts";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { until } from "../support/until.js";
import { commandLinesWith, makeProject, openSandbox } from "./harness.js";
import {
  BUSYBOX,
  isolationTests,
  lifecycleTests,
  MEMORY_HOG,
  startListener,
  startStandInServer,
} from "./tier-suite.js";

const controlled = findGroupParents().flatMap(({ controllers }) => controllers);
const FORK_TWENTY = ["sh", "-c", "for n in $(seq 20); do sleep 60 & echo $n; done"];
const NODE = ["node", "-e", "fetch('data:,ran').then((reply) => reply.text()).then(console.log)"];

describeWith({ ...BUBBLEWRAP, ...BUSYBOX }, "tier1 on bubblewrap", () => {
  const table = () => ({ tier: "tier1" });
  lifecycleTests(table);
  isolationTests(table);

  it("runs Node under the defaults", async () => {
    expect(await openSandbox({}).run(NODE)).toMatchObject({ stdout: "ran\n", code: 0 });
  });

  it("gives the network and name resolution only when asked", async () => {
    const { sh } = openSandbox({});
    const script = `${(await startListener()).dial}; ls /etc/hosts`;
    expect((await sh(script, { network: true })).stdout).toBe("reached\n/etc/hosts\n");
    expect((await sh(script)).stdout).toBe("");
  });

  it("is not lowered by a request for none", async () => {
    const { sh, stateDir } = openSandbox({});
    expect(await sh(`cat ${stateDir}/signing.key`, { tier: "none" })).toMatchObject({ stdout: "", code: 1 });
  });

  it("hides a project and a home that lie under a system folder", async () => {
    vi.stubEnv("HOME", "/usr/sbin");
    onTestFinished(() => vi.unstubAllEnvs());
    const { sh } = openSandbox({}, { projectDir: "/usr/share", stateDir: makeProject().stateDir });
    expect((await sh("find /usr/share /usr/sbin; ls /usr/bin/env")).stdout).toBe(
      "/usr/share\n/usr/sbin\n/usr/bin/env\n",
    );
  });

  it("hides the file that a linked .env leads to", async () => {
    const project = makeProject();
    unlinkSync(join(project.projectDir, ".env"));
    writeFileSync(join(project.projectDir, "data/real.env"), "hidden-env");
    symlinkSync("data/real.env", join(project.projectDir, ".env"));
    const { sh } = openSandbox({ mounts: ["data"] }, project);
    expect((await sh(`cat ${project.projectDir}/data/*`)).stdout).toBe("project-data\n");
  });

  it("ends a background process with its command, and a worker stopped at once", async () => {
    const { sh, start } = openSandbox({});
    expect(await sh(`sleep 61.${process.pid} & echo done`)).toMatchObject({
      stdout: "done\n",
      code: 0,
      cleanedUp: true,
    });
    const worker = await start(["sleep", `61.${process.pid}`]);
    worker.stop();
    expect(await worker.exited).toEqual({ code: null, killedBy: "stop", cleanedUp: true });
    await until(() => commandLinesWith(`61.${process.pid}`).length === 0);
  });

  it("applies per-process limits, and names a signal or spent CPU time", async () => {
    const { sh } = openSandbox({});
    const limits = { openFiles: 32, fileBytes: 1024, cpuSeconds: 1 };
    const spin = "ulimit -n; head -c 2000 /dev/zero >file; wc -c <file; while :; do :; done";
    expect(await sh(spin, { limits })).toMatchObject({ stdout: "32\n1024\n", code: null, killedBy: "cpu" });
    expect(await sh("kill -SEGV $$")).toMatchObject({ code: null, killedBy: "signal" });
  });

  it.runIf(controlled.length === 3)("limits memory and processes through control groups", async () => {
    const { run } = openSandbox({ memory_mb: 64, processes: 5 });
    expect((await run(MEMORY_HOG, { limits: { memoryMb: 4096 } })).killedBy).toBe("memory");
    expect((await run(FORK_TWENTY)).stdout).toBe("1\n2\n3\n4\n");
  });

  describe.runIf(process.getuid?.() === 0)("for a user with no control groups", () => {
    async function runAsNobody(argv, limits) {
      const project = makeProject();
      chownSync(project.root, 65534, 65534);
      const seen = startStandInServer({ table: {}, project, argv, limits, uid: 65534 });
      await until(() => seen.exit && seen.server.stdout.closed);
      return seen;
    }

    it("runs Node, and says what is not enforced", async () => {
      const { stdout, exit, probe } = await runAsNobody(NODE);
      expect([stdout, exit]).toEqual(["ran\n", { code: 0, cleanedUp: true }]);
      expect(probe.unenforced).toEqual([
        expect.stringMatching(/^memory_mb limits each/),
        expect.stringMatching(/^cpus/),
      ]);
    });

    it("limits memory and processes through prlimit", async () => {
      expect((await runAsNobody(MEMORY_HOG, { memoryMb: 64 })).exit).toEqual({ code: 1, cleanedUp: true });
      expect((await runAsNobody(FORK_TWENTY, { processes: 5 })).stdout).toBe("1\n2\n3\n4\n");
    });
  });
});

describeWith(BUSYBOX, "tier none", () => {
  // Without control groups this tier cannot follow a process into another session, and its probe says so.
  describe.runIf(controlled.length > 0)("with control groups", () =>
    lifecycleTests(() => ({ tier: "none" })),
  );

  it("refuses a missing program before anything runs", async () => {
    const { tryStart, ledger } = openSandbox({ tier: "none" });
    expect(await tryStart(["no-such-program"])).toMatchObject({
      ok: false,
      detail: expect.stringContaining("is missing"),
    });
    expect(ledger.workers.size).toBe(0);
  });
});
