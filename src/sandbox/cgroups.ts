import { constants, existsSync, mkdirSync, rmdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import type { Limits } from "./driver.ts";
import { mayAccess, readOrEmpty, signalProcess } from "./host.ts";

export type Controller = "memory" | "cpu" | "pids";

/** A folder in which this process may create control groups, and what they control. */
export interface GroupParent {
  folder: string;
  version: 1 | 2;
  controllers: Controller[];
}

const CONTROLLERS: readonly Controller[] = ["memory", "cpu", "pids"];
const SERVER_GROUP = "sekisho-server";
const CPU_PERIOD_MICROSECONDS = 100_000;

/** Only ever this process's own group, so that workers stay within whatever limits the server has. */
export function findGroupParents(
  membership: string = readOrEmpty("/proc/self/cgroup"),
  mountInfo: string = readOrEmpty("/proc/self/mountinfo"),
): GroupParent[] {
  return membership.split("\n").flatMap((line): GroupParent[] => {
    const [, names = "", path] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    const folder = path && groupFolder(names, path, mountInfo);
    if (!folder || !mayAccess(folder, constants.W_OK)) return [];
    const parent: GroupParent = names
      ? { folder, version: 1, controllers: controllersIn(names) }
      : unifiedParent(basename(folder) === SERVER_GROUP ? dirname(folder) : folder);
    return parent.controllers.length > 0 ? [parent] : [];
  });
}

function groupFolder(names: string, path: string, mountInfo: string): string | undefined {
  for (const line of mountInfo.split("\n")) {
    const fields = line.split(" ");
    const [root = "", mountPoint = ""] = fields.slice(3);
    const [type, , options = ""] = fields.slice(fields.indexOf("-") + 1);
    const matches = names ? type === "cgroup" && `,${options},`.includes(`,${names},`) : type === "cgroup2";
    if (matches && !relative(root, path).startsWith("..")) return join(mountPoint, relative(root, path));
  }
  return undefined;
}

/** Version 2 lets a group have limited children only while it has no process, so a lone server steps into a leaf. */
function unifiedParent(folder: string): GroupParent {
  const read = (name: string): string => readOrEmpty(join(folder, name)).trim();
  const offered = controllersIn(read("cgroup.controllers"));
  if (offered.length > 0 && read("cgroup.procs") === String(process.pid)) {
    try {
      mkdirSync(join(folder, SERVER_GROUP), { recursive: true });
      writeFileSync(join(folder, SERVER_GROUP, "cgroup.procs"), String(process.pid));
      writeFileSync(join(folder, "cgroup.subtree_control"), offered.map((name) => `+${name}`).join(" "));
    } catch {
      // The controllers then stay off, and the probe lists their limits as unenforced.
    }
  }
  return { folder, version: 2, controllers: controllersIn(read("cgroup.subtree_control")) };
}

function controllersIn(list: string): Controller[] {
  const names: string[] = list.match(/\w+/g) ?? [];
  return CONTROLLERS.filter((name) => names.includes(name));
}

/** The control groups of one worker: one for each hierarchy. */
export class WorkerGroups {
  readonly #groups: GroupParent[];

  constructor(parents: readonly GroupParent[], id: string) {
    this.#groups = parents.map((parent) => ({ ...parent, folder: join(parent.folder, `sekisho-${id}`) }));
  }

  get folders(): string[] {
    return this.#groups.map(({ folder }) => folder);
  }

  /** A single-threaded process joins by writing 0 to each. Version 1's `tasks` avoids a slow global lock. */
  get joinFiles(): string[] {
    return this.#groups.map(({ folder, version }) => join(folder, version === 1 ? "tasks" : "cgroup.procs"));
  }

  create(limits: Limits): void {
    for (const { folder, version, controllers } of this.#groups) {
      mkdirSync(folder);
      for (const controller of controllers) writeLimit(folder, version, controller, limits);
    }
  }

  ranOutOfMemory(): boolean {
    return this.#groups.some(({ folder, version }) =>
      /^oom_kill [1-9]/m.test(
        readOrEmpty(join(folder, version === 1 ? "memory.oom_control" : "memory.events")),
      ),
    );
  }

  kill(): void {
    const members = this.folders.flatMap((folder) => readOrEmpty(join(folder, "cgroup.procs")).split("\n"));
    for (const pid of new Set(members.map(Number))) if (pid > 0) signalProcess(pid, "SIGKILL");
  }

  /** The kernel removes only an empty group, so true confirms that every process is gone. */
  remove(): boolean {
    return this.folders.every((folder) => {
      try {
        rmdirSync(folder);
        return true;
      } catch (error) {
        return (error as NodeJS.ErrnoException).code === "ENOENT";
      }
    });
  }
}

function writeLimit(folder: string, version: 1 | 2, controller: Controller, limits: Limits): void {
  const write = (name: string, value: string | number): void =>
    writeFileSync(join(folder, name), String(value));
  const writeIfOffered = (name: string, value: number): void => {
    if (existsSync(join(folder, name))) write(name, value);
  };
  const bytes = limits.memoryMb * 2 ** 20;
  const quota = Math.max(1000, Math.round(limits.cpus * CPU_PERIOD_MICROSECONDS));
  if (controller === "pids") {
    write("pids.max", limits.processes);
  } else if (controller === "memory") {
    write(version === 1 ? "memory.limit_in_bytes" : "memory.max", bytes);
    if (version === 1) writeIfOffered("memory.memsw.limit_in_bytes", bytes);
    else writeIfOffered("memory.swap.max", 0);
  } else if (version === 2) {
    write("cpu.max", `${quota} ${CPU_PERIOD_MICROSECONDS}`);
  } else {
    try {
      write("cpu.cfs_quota_us", quota);
    } catch (error) {
      // Version 1 refuses a quota above an ancestor's, which is then the tighter limit anyway.
      if ((error as NodeJS.ErrnoException).code !== "EINVAL") throw error;
    }
  }
}
