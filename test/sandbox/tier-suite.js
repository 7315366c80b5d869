import { fork } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { findGroupParents } from "../../src/sandbox/cgroups.ts";
import { probeTier } from "../../src/sandbox/probe.ts";
import { sandboxSettingsSchema } from "../../src/sandbox/settings.ts";
import { until } from "../support/until.js";
import { commandLinesWith, makeProject, openSandbox } from "./harness.js";

export const BUSYBOX = { busybox: "apt-get install busybox-static" };
/** Takes about 200 MB and then ends by itself, so it is harmless where no limit holds. */
export const MEMORY_HOG = ["busybox", "dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"];

export function startStandInServer(job) {
  const server = fork(new URL("stand-in-server.js", import.meta.url), {
    env: { ...process.env, JOB: JSON.stringify(job) },
    execArgv: [],
    stdio: ["ignore", "pipe", "inherit", "ipc"],
  });
  onTestFinished(() => server.kill("SIGKILL"));
  const seen = { server, stdout: "" };
  server.on("message", (message) => Object.assign(seen, message));
  server.stdout.on("data", (chunk) => {
    seen.stdout += chunk;
  });
  return seen;
}

export async function startListener() {
  const listener = { connections: 0 };
  const server = createServer((socket) => {
    listener.connections++;
    socket.end("reached\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  return Object.assign(listener, { dial: `busybox nc 127.0.0.1 ${server.address().port}` });
}

/** A tree with a child in a session of its own. Each process has `marker` in its command line. */
function sleepingTree() {
  const marker = `60.${randomInt(1e9)}`;
  const script = `busybox setsid sh -c 'echo up; exec sleep ${marker}' & sleep ${marker}; true`;
  return { marker, argv: ["sh", "-c", script] };
}

function leftovers(id, { stateDir }) {
  const folders = findGroupParents().map(({ folder }) => join(folder, `sekisho-${id}`));
  return [...[...folders, join(stateDir, "workers", id)].filter(existsSync), ...commandLinesWith(id)];
}

/** Without control groups, as for an ordinary user, nothing bears a bubblewrap worker's id. */
function expectAlive(id, project, marker) {
  const byMarker = findGroupParents().length > 0 ? [] : commandLinesWith(marker);
  expect([...leftovers(id, project), ...byMarker]).not.toEqual([]);
}

/** What every tier must do. `table` gives its `[sandbox]` settings. */
export function lifecycleTests(table, isTidy = () => true) {
  it("passes words, variables and input exactly, and nothing of the server's environment", async () => {
    vi.stubEnv("SERVER_TOKEN", "hidden-token");
    const { run, ledger } = openSandbox(table());
    const script = 'printf "%s|" "$1" "$2" "$ONE" "$LINES2"; cat; env >&2; cat /proc/$$/environ >&2; exit 3';
    const env = { ONE: ' "a" $b #c', LINES2: "x\ny" };
    const result = await run(["sh", "-c", script, "sh", "$(id); *", "--help"], { env, input: "typed" });
    expect(result).toMatchObject({
      stdout: '$(id); *|--help| "a" $b #c|x\ny|typed',
      code: 3,
      cleanedUp: true,
    });
    expect(result.stderr).toContain("LANG=C.UTF-8");
    expect(result.stderr).not.toContain("hidden-token");
    expect(ledger.workers.size).toBe(0);
  });

  it("leaves nothing after stop(), and shows no variable in a command line", async () => {
    const { marker, argv } = sleepingTree();
    const sandbox = openSandbox(table());
    const worker = await sandbox.start(argv, { env: { TOKEN: `token-${marker}` } });
    await once(worker.stdout, "data");
    const [id] = sandbox.ledger.workers.keys();
    expectAlive(id, sandbox, marker);
    expect(commandLinesWith(`token-${marker}`)).toEqual([]);
    worker.stop();
    expect(await worker.exited).toEqual({ code: null, killedBy: "stop", cleanedUp: true });
    expect([sandbox.ledger.workers.size, isTidy()]).toEqual([0, true]);
    await until(() => leftovers(id, sandbox).length + commandLinesWith(marker).length === 0);
  });

  it("leaves nothing after the server's SIGKILL", async () => {
    const { marker, argv } = sleepingTree();
    const project = makeProject();
    const seen = startStandInServer({ table: table(), project, argv });
    await until(() => seen.id && seen.stdout.includes("up"));
    expectAlive(seen.id, project, marker);
    seen.server.kill("SIGKILL");
    await until(() => leftovers(seen.id, project).length + commandLinesWith(marker).length === 0);
    expect(isTidy()).toBe(true);
  });

  it("stops a memory hog", async ({ skip }) => {
    const probe = await probeTier(table().tier, sandboxSettingsSchema.parse(table()));
    expect(probe).toMatchObject({ available: true });
    skip(
      probe.unenforced.some((gap) => gap.startsWith("memory_mb")),
      "this host has no memory controller to give",
    );
    const result = await openSandbox(table()).run(MEMORY_HOG, { limits: { memoryMb: 128 } });
    expect(result).toMatchObject({
      code: null,
      killedBy: expect.stringMatching(/memory|signal/),
      cleanedUp: true,
    });
  });
}

/** What every tier but `none` must do as well. */
export function isolationTests(table) {
  it("shows no project, key, other file, host process or listener, and gives no capability", async () => {
    const { sh, projectDir, root } = openSandbox({ ...table(), tmp_mb: 2 });
    const listener = await startListener();
    vi.stubEnv("SERVER_TOKEN", "hidden-token");
    const { stdout } = await sh(`
      cat ${projectDir}/.sekisho/signing.key ${projectDir}/agents/a.symbi
      cat ${root}/apps/neighbour.txt
      cat /proc/[0-9]*/environ | grep -a -o hidden-token
      ${listener.dial}
      grep CapEff /proc/self/status
      for folder in / /bin/; do touch $folder/new && echo wrote $folder; done
      head -c 1000000 /dev/zero >/tmp/small && echo small
      head -c 3000000 /dev/zero >/tmp/large && echo large`);
    expect(stdout).toMatch(/^CapEff:\s0{16}\nsmall\n$/);
    expect(listener.connections).toBe(0);
  });

  it("gives the configured mounts, and hides the project and its secrets inside them", async () => {
    const project = makeProject();
    const mounts = [
      { source: project.root, target: "/all", writable: true },
      { source: ".", target: "/project" },
      { source: "data", target: "/all/apps/project/data" },
    ];
    const { stdout } = await openSandbox({ ...table(), mounts }, project).sh(`
      find /all /project -type f | sort | xargs grep -H .
      echo out >/all/out.txt; touch /project/data/new; mv /all/apps /all/moved`);
    expect(stdout.trim().split("\n")).toEqual([
      "/all/apps/neighbour.txt:neighbour",
      "/all/apps/project/data/in.txt:project-data",
      "/project/agents/a.symbi:project-agent",
      "/project/data/in.txt:project-data",
    ]);
    expect(readFileSync(join(project.root, "out.txt"), "utf8")).toBe("out\n");
    expect(readdirSync(join(project.projectDir, "data"))).toEqual(["in.txt"]);
  });

  it("tells a missing program from one that ran and copied the complaint", async () => {
    const { run } = openSandbox(table());
    const missing = await run(["no-such-program"]);
    expect(missing).toMatchObject({
      notStarted: expect.stringContaining('"no-such-program" is missing'),
      cleanedUp: true,
    });
    const code = table().image ? 127 : { tier1: 1, tier2: 128 }[table().tier];
    const copied = await run(["sh", "-c", `printf %s "$1" >&2; exit ${code}`, "sh", missing.stderr]);
    expect(copied).toEqual({ stdout: "", stderr: missing.stderr, code, cleanedUp: true });
  });
}
