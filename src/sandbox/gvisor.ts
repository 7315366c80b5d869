import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../system/setup-error.ts";
import type { Controller } from "./cgroups.ts";
import { type Driver, type Job, type Launch, type Limits, missingProgram } from "./driver.ts";
import { findProgram, hasEnded, readOrEmpty, summaryOf } from "./host.ts";
import { rlimitsOf, UNENFORCED } from "./rlimits.ts";
import { HOST_PATH } from "./view.ts";

const RUNSC_FAILED = 128;

/** The host sees gVisor's own threads, and about two for each of the program's. */
export function hostTasksUnderGvisor({ processes }: Limits): number {
  return 2 * processes + 128;
}

export function findRunsc(): string {
  const runsc = findProgram("runsc");
  if (runsc) return runsc;
  throw new SetupError(
    "tier2 needs gVisor, and runsc is not on PATH. On Linux install it (apt-get install runsc).",
  );
}

/** Tier 2 without an image: gVisor over the same view of the host that bubblewrap gives. */
export function openGvisor(controlled: ReadonlySet<Controller>): Driver {
  const runsc = findRunsc();
  return {
    root: "host",
    unenforced: (["memory", "cpu", "pids"] as const)
      .filter((name) => !controlled.has(name))
      .map((name) => UNENFORCED[name]),
    advice: "gVisor needs ptrace, and either root or unprivileged user namespaces.",
    prepare: (job) => prepare(job, runsc),
  };
}

function prepare(job: Job, runsc: string): Launch {
  const { folder } = job;
  const [log, pidFile] = [join(folder, "log"), join(folder, "pid")];
  mkdirSync(join(folder, "root"), { recursive: true, mode: 0o700 });
  writeFileSync(join(folder, "config.json"), JSON.stringify(runtimeSpec(job)), { mode: 0o600 });
  return {
    argv: [
      ...[runsc, `--root=${join(folder, "state")}`, "--ignore-cgroups"],
      ...(process.getuid?.() === 0 ? [] : ["--rootless"]),
      ...[`--network=${job.network ? "host" : "none"}`, `--log=${log}`],
      ...["run", `--bundle=${folder}`, `--pid-file=${pidFile}`, job.id],
    ],
    env: {},
    folder,
    groupLimits: { ...job.limits, processes: hostTasksUnderGvisor(job.limits) },
    async judge(code, errorOutput) {
      // The log is outside the sandbox, so the program cannot write it.
      const report = code === RUNSC_FAILED ? readOrEmpty(log) : "";
      if (!/"msg":"running container: (creating|starting) container/.test(report)) return {};
      if (/error finding executable|failed to load/.test(report))
        return { notStarted: missingProgram(job.argv[0]) };
      return { notStarted: `The sandbox did not start: ${summaryOf(await errorOutput())}.` };
    },
    isGone() {
      const pid = Number(readOrEmpty(pidFile));
      return !pid || hasEnded(pid);
    },
  };
}

function runtimeSpec(job: Job): object {
  const memoryFolder = (destination: string, options: string[]): object => ({
    destination,
    type: "tmpfs",
    source: "tmpfs",
    options,
  });
  const scratch = ["nosuid", "mode=1777", `size=${job.limits.tmpMb * 2 ** 20}`];
  const namespaces = ["pid", "ipc", "uts", "mount", ...(job.network ? [] : ["network"])];
  return {
    ociVersion: "1.0.0",
    hostname: "sandbox",
    root: { path: "root", readonly: true },
    process: {
      args: job.argv,
      env: Object.entries({ PATH: HOST_PATH, ...job.env }).map(([name, value]) => `${name}=${value}`),
      cwd: "/tmp",
      // Without root, runsc maps this user to the server's own.
      user: { uid: 0, gid: 0 },
      capabilities: {},
      noNewPrivileges: true,
      rlimits: rlimitsOf(job.limits).map(({ name, soft, hard }) => ({
        type: `RLIMIT_${name.toUpperCase()}`,
        soft,
        hard,
      })),
    },
    mounts: [
      { destination: "/proc", type: "proc", source: "proc" },
      memoryFolder("/tmp", scratch),
      memoryFolder("/dev/shm", scratch),
      ...job.view.map((entry) =>
        entry.kind === "hide"
          ? memoryFolder(entry.target, ["size=4096"])
          : {
              destination: entry.target,
              type: "bind",
              source: entry.source,
              options: ["rbind", entry.writable ? "rw" : "ro"],
            },
      ),
    ],
    linux: { namespaces: namespaces.map((type) => ({ type })) },
  };
}
