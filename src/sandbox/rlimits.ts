import type { Controller } from "./cgroups.ts";
import type { Limits } from "./driver.ts";
import { findProgram, readOrEmpty } from "./host.ts";

/** A per-process limit, under the name that prlimit, Docker and the OCI specification share. */
interface Rlimit {
  name: "cpu" | "nofile" | "nproc" | "fsize" | "as" | "data";
  soft: number;
  hard: number;
}

const DELEGATE = "Give the server a writable control group (Delegate=yes under systemd).";

export const UNENFORCED = {
  memory: `memory_mb is not enforced. ${DELEGATE}`,
  sharedMemory: `memory_mb limits each process's private memory, not a worker's total. ${DELEGATE}`,
  cpu: `cpus is not enforced. ${DELEGATE}`,
  pids: `processes is not enforced. ${DELEGATE}`,
};

export function rlimitsOf(limits: Limits): Rlimit[] {
  const fixed = (name: Rlimit["name"], value: number | undefined): Rlimit[] =>
    value === undefined ? [] : [{ name, soft: value, hard: value }];
  const seconds = limits.cpuSeconds === undefined ? undefined : Math.ceil(limits.cpuSeconds);
  return [
    // The soft limit's SIGXCPU names the cause; the hard limit kills a program that ignores it.
    ...fixed("cpu", seconds).map((limit) => ({ ...limit, hard: limit.soft + 1 })),
    ...fixed("nofile", limits.openFiles && Math.min(limits.openFiles, ownHardLimit("open files"))),
    ...fixed("fsize", limits.fileBytes),
    ...fixed("as", limits.addressSpaceBytes),
  ];
}

/** The server's own limits on open files and processes, for whichever of the two `rlimits` leaves out. */
export function inheritedRlimits(rlimits: readonly Rlimit[]): Rlimit[] {
  // Podman lowers its own process limit to pid_max, and a container cannot go above that.
  const pidMax = Number(readOrEmpty("/proc/sys/kernel/pid_max") || Infinity);
  const own = { nofile: ownHardLimit("open files"), nproc: Math.min(ownHardLimit("processes"), pidMax) };
  return (["nofile", "nproc"] as const)
    .filter((name) => Number.isFinite(own[name]) && !rlimits.some((limit) => limit.name === name))
    .map((name) => ({ name, soft: own[name], hard: own[name] }));
}

function ownHardLimit(label: string): number {
  const line = new RegExp(`^Max ${label} +\\w+ +(\\d+)`, "m").exec(readOrEmpty("/proc/self/limits"));
  return Number(line?.[1] ?? Infinity);
}

/** Limits for programs that run on the host's kernel: prlimit covers what it can of what control groups do not. */
export class HostLimiter {
  readonly prlimit = findProgram("prlimit");
  readonly #controlled: ReadonlySet<Controller>;

  constructor(controlled: ReadonlySet<Controller>) {
    this.#controlled = controlled;
  }

  /** The words to put before a command. */
  prefix(limits: Limits): string[] {
    if (!this.prlimit) return [];
    const rlimits = rlimitsOf(limits);
    // The data limit, unlike the address-space limit, ignores the vast ranges that Node and Go only reserve.
    const bytes = limits.memoryMb * 2 ** 20;
    if (!this.#controlled.has("memory")) rlimits.push({ name: "data", soft: bytes, hard: bytes });
    return [
      this.prlimit,
      "--core=0",
      ...rlimits.map(({ name, soft, hard }) => `--${name}=${soft}:${hard}`),
      "--",
    ];
  }

  unenforced(limitsProcessesItself: boolean): string[] {
    const gaps: string[] = [];
    if (!this.#controlled.has("memory"))
      gaps.push(this.prlimit ? UNENFORCED.sharedMemory : UNENFORCED.memory);
    if (!this.#controlled.has("cpu")) gaps.push(UNENFORCED.cpu);
    if (!this.#controlled.has("pids") && !limitsProcessesItself) gaps.push(UNENFORCED.pids);
    if (!this.prlimit) {
      gaps.push(
        "Limits on CPU seconds, open files, file size and address space are not enforced. Install prlimit (util-linux).",
      );
    }
    return gaps;
  }
}
