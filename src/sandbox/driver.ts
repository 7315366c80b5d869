import type { ChildProcess } from "node:child_process";
import type { WorkerLimits } from "./sandbox.ts";
import type { ViewEntry } from "./view.ts";

export type Limits = WorkerLimits & { memoryMb: number; cpus: number; processes: number; tmpMb: number };

/** One worker, with the project's settings applied. */
export interface Job {
  id: string;
  argv: readonly string[];
  env: Readonly<Record<string, string>>;
  network: boolean;
  limits: Limits;
  view: readonly ViewEntry[];
  /** A place for private files that no worker can see. A driver that needs it creates it. */
  folder: string;
  unconfinedFolder?: string;
}

/** The descriptor of a launch's first extra pipe. */
export const FIRST_PIPE = 4;

export interface ExitCause {
  /** The cause, only from evidence that the program cannot write. */
  notStarted?: string;
  outOfMemory?: boolean;
}

/** How to run one job on the host, and how to end it. */
export interface Launch {
  argv: readonly string[];
  env: NodeJS.ProcessEnv;
  cwd?: string;
  extraPipes?: number;
  /** What to put in the worker's control groups. Left out where a container engine makes its own. */
  groupLimits?: Limits;
  /** Ends a container, which killing the launched client does not. It must be harmless to repeat. */
  removeCommand?: readonly string[];
  /** Deleted with the worker. */
  folder?: string;
  attach?(child: ChildProcess): void;
  /** Asked after an exit that was not ours. `errorOutput` is the start of the worker's standard error. */
  judge?(code: number, errorOutput: () => Promise<string>): Promise<ExitCause>;
  /** Whether the sandbox's own first process is gone, and so everything under it. */
  isGone?(): boolean;
}

export interface Driver {
  /** Whether the host's system folders make up the worker's root. */
  root: "host" | "image" | "unconfined";
  /** One sentence for each limit that this host cannot enforce. */
  unenforced: string[];
  /** What to try when even a trivial program does not start. */
  advice: string;
  /** Throws a SetupError for a job that this driver cannot run. */
  prepare(job: Job): Launch;
}

export function missingProgram(name: string | undefined): string {
  return `The program ${JSON.stringify(name)} is missing or not executable in the sandbox. Install it under /usr or in the image, or add its folder to [sandbox] mounts.`;
}
