import type { ChildProcess } from "node:child_process";
import { accessSync, constants } from "node:fs";
import { release } from "node:os";
import type { Duplex } from "node:stream";
import { SetupError } from "../system/setup-error.ts";
import type { Controller } from "./cgroups.ts";
import { type Driver, FIRST_PIPE, type Job, type Launch, missingProgram } from "./driver.ts";
import { findProgram, hasEnded, runHelper, summaryOf } from "./host.ts";
import { HostLimiter } from "./rlimits.ts";
import { HOST_PATH } from "./view.ts";

interface Setup {
  bwrap: string;
  limiter: HostLimiter;
  boundsTmp: boolean;
  blocksNesting: boolean;
  /** Set where prlimit has to limit the number of processes. */
  processLimiter: string | undefined;
}

const [ARGS_FD, STATUS_FD, GATE_FD] = [FIRST_PIPE, FIRST_PIPE + 1, FIRST_PIPE + 2];
/** bubblewrap's monitor and its init. */
const OWN_PROCESSES = 2;

export async function openBubblewrap(controlled: ReadonlySet<Controller>): Promise<Driver> {
  const bwrap = findProgram("bwrap");
  if (!bwrap) {
    throw new SetupError(
      "tier1 needs bubblewrap, and bwrap is not on PATH. On Linux install it (apt-get install bubblewrap); elsewhere set [sandbox] image to use Podman or Docker.",
    );
  }
  const { output: help } = await runHelper([bwrap, "--help"]);
  const limiter = new HostLimiter(controlled);
  const setup: Setup = {
    bwrap,
    limiter,
    boundsTmp: help.includes("--size"),
    blocksNesting: help.includes("--disable-userns") && !kernelSettingsAreReadOnly(),
    processLimiter: !controlled.has("pids") && countsProcessesPerSandbox() ? limiter.prlimit : undefined,
  };
  const unenforced = limiter.unenforced(setup.processLimiter !== undefined);
  if (!setup.boundsTmp) unenforced.push("tmp_mb is not enforced. Install bubblewrap 0.8 or later.");
  if (!setup.blocksNesting) {
    unenforced.push(
      "A command can create user namespaces. Stopping that takes bubblewrap 0.8 and a writable /proc/sys.",
    );
  }
  return {
    root: "host",
    unenforced,
    advice:
      "bubblewrap needs unprivileged user namespaces: check the sysctl user.max_user_namespaces, AppArmor's restriction on Ubuntu, or the enclosing container's seccomp profile.",
    prepare: (job) => prepare(job, setup),
  };
}

function kernelSettingsAreReadOnly(): boolean {
  try {
    accessSync("/proc/sys/user/max_user_namespaces", constants.W_OK);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "EACCES";
  }
}

/** Since Linux 5.14 the process limit counts within a user namespace. Root is exempt from it. */
function countsProcessesPerSandbox(): boolean {
  return process.getuid?.() !== 0 && release().localeCompare("5.14", "en", { numeric: true }) >= 0;
}

function prepare(job: Job, setup: Setup): Launch {
  let status = "";
  let statusClosed: Promise<unknown> | undefined;
  const initPid = (): number => Number(/"child-pid": *(\d+)\D/.exec(status)?.[1] ?? 0);

  /** The limit is set from outside, once the namespace exists, so that it counts this worker alone. */
  async function limitProcesses(prlimit: string, child: ChildProcess, gate: Duplex): Promise<void> {
    const { ok } = await runHelper([prlimit, `--pid=${initPid()}`, `--nproc=${job.limits.processes + 1}`]);
    if (ok) gate.end("go");
    else child.kill("SIGKILL");
  }

  return {
    argv: [...setup.limiter.prefix(job.limits), setup.bwrap, "--args", String(ARGS_FD), "--", ...job.argv],
    env: {},
    extraPipes: setup.processLimiter ? 3 : 2,
    groupLimits: { ...job.limits, processes: job.limits.processes + OWN_PROCESSES },
    attach(child) {
      const [args, reports, gate] = child.stdio.slice(FIRST_PIPE) as [Duplex, Duplex, Duplex];
      // The options travel by pipe because they hold the environment, which `ps` would show.
      args.resume().end(`${options(job, setup).join("\0")}\0`);
      statusClosed = new Promise((resolve) => reports.on("close", resolve));
      reports.on("data", (chunk: Buffer) => {
        const known = initPid();
        status += chunk;
        if (setup.processLimiter && !known && initPid())
          void limitProcesses(setup.processLimiter, child, gate);
      });
    },
    async judge(code, errorOutput) {
      if (code !== 1) return {};
      await statusClosed;
      // bubblewrap reports an exit code only after a successful exec, on a pipe that the program never holds.
      if (status.includes('"exit-code"')) return {};
      const cause = summaryOf(await errorOutput());
      return {
        notStarted: cause.includes("execvp")
          ? missingProgram(job.argv[0])
          : `The sandbox did not start: ${cause}.`,
      };
    },
    isGone: () => !initPid() || hasEnded(initPid()),
  };
}

function options(job: Job, setup: Setup): string[] {
  const scratch = (target: string): string[] => [
    ...(setup.boundsTmp ? ["--size", String(job.limits.tmpMb * 2 ** 20)] : []),
    ...["--tmpfs", target],
  ];
  const hidden = job.view.filter(({ kind }) => kind === "hide").map(({ target }) => target);
  return [
    ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "sandbox"],
    job.network ? ["--share-net"] : [],
    setup.blocksNesting ? ["--unshare-user", "--disable-userns"] : [],
    setup.processLimiter ? ["--block-fd", String(GATE_FD)] : [],
    ["--json-status-fd", String(STATUS_FD), "--proc", "/proc", "--dev", "/dev"],
    scratch("/tmp"),
    scratch("/dev/shm"),
    ...job.view.map((entry) =>
      entry.kind === "hide"
        ? ["--tmpfs", entry.target]
        : [entry.writable ? "--bind" : "--ro-bind", entry.source, entry.target],
    ),
    ...[...hidden, "/dev", "/"].map((target) => ["--remount-ro", target]),
    ["--chdir", "/tmp"],
    ...Object.entries({ PATH: HOST_PATH, ...job.env }).map(([name, value]) => ["--setenv", name, value]),
  ].flat();
}
