import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { rm } from "node:fs/promises";
import { constants } from "node:os";
import { PassThrough, type Readable, type Writable } from "node:stream";
import type { WorkerGroups } from "./cgroups.ts";
import type { ExitCause, Launch } from "./driver.ts";
import { eventually, runHelper, signalProcess, summaryOf } from "./host.ts";
import { LIFELINE, launcherScript } from "./launcher.ts";
import type { Worker, WorkerExit } from "./sandbox.ts";

const ERROR_OUTPUT_CHARACTERS = 4096;
const DRAIN_MS = 1000;
const CLEANUP_RETRY_MS = 10_000;
/** Sandboxes report a signal as 128 plus its number. 129 is left out: git uses it, and nothing hangs up on a worker. */
const SIGNAL_CODES = { first: 130, last: 159 };

export async function removeFolder({ folder }: Launch): Promise<void> {
  // A folder that stays behind holds no process, so it does not keep the worker in the pool.
  if (folder) await rm(folder, { recursive: true, force: true }).catch(() => {});
}

/** Starts a launch. `release` is called once every process of it is known to be gone. */
export function startWorker(
  launch: Launch,
  groups: WorkerGroups,
  release: () => Promise<void>,
): Promise<Worker> {
  const child = spawn("/bin/sh", ["-c", launcherScript(launch, groups), "sekisho-worker", ...launch.argv], {
    env: launch.env,
    cwd: launch.cwd ?? "/",
    stdio: Array(LIFELINE + 1 + (launch.extraPipes ?? 0)).fill("pipe"),
    detached: true,
  });
  return new Promise((resolve, reject) => {
    child.on("error", reject);
    if (child.pid !== undefined) resolve(new RunningWorker(child, child.pid, launch, groups, release));
  });
}

class RunningWorker implements Worker {
  readonly stdin: Writable;
  readonly stdout = new PassThrough();
  readonly stderr = new PassThrough();
  readonly exited: Promise<WorkerExit>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #pid: number;
  readonly #launch: Launch;
  readonly #groups: WorkerGroups;
  readonly #outputClosed: Promise<unknown>;
  #errorOutput = "";
  #joinFailed = false;
  #running = true;
  #stopping: Promise<void> | undefined;

  constructor(
    child: ChildProcessWithoutNullStreams,
    pid: number,
    launch: Launch,
    groups: WorkerGroups,
    release: () => Promise<void>,
  ) {
    this.#child = child;
    this.#pid = pid;
    this.#launch = launch;
    this.#groups = groups;
    this.stdin = child.stdin;
    // A pipe breaks whenever a program exits without reading it. The exit tells the story.
    for (const pipe of child.stdio) pipe?.on("error", () => {});
    this.#outputClosed = Promise.all([
      forward(child.stdout, this.stdout),
      forward(child.stderr, this.stderr),
    ]);
    child.stderr.on("data", (chunk: Buffer) => {
      if (this.#errorOutput.length < ERROR_OUTPUT_CHARACTERS) this.#errorOutput += chunk;
    });
    child.stdio[LIFELINE]?.on("data", () => {
      this.#joinFailed = true;
    });
    launch.attach?.(child);
    this.exited = new Promise((resolve) => {
      child.on("exit", (code, signal) => {
        this.#running = false;
        resolve(this.#finish(code ?? 128 + constants.signals[signal ?? "SIGKILL"], code === null, release));
      });
    });
  }

  stop(): void {
    if (this.#running) this.#stopping ??= this.#kill();
  }

  async #kill(): Promise<void> {
    // Killing an engine's client would leave its container running, or half made.
    if (this.#launch.removeCommand) {
      await eventually(async () => {
        await this.#remove();
        return !this.#running;
      });
    }
    this.#child.kill("SIGKILL");
  }

  async #finish(code: number, signalled: boolean, release: () => Promise<void>): Promise<WorkerExit> {
    const ending = this.#stopping
      ? { code: null, killedBy: "stop" as const }
      : await this.#explain(code, signalled);
    await this.#stopping;
    const cleanedUp = await this.#cleanUp(release);
    await this.#drained();
    if (!cleanedUp) for (const pipe of [this.#child.stdout, this.#child.stderr]) pipe.destroy();
    return { ...ending, cleanedUp };
  }

  async #explain(code: number, signalled: boolean): Promise<Omit<WorkerExit, "cleanedUp">> {
    if (code === 0) return { code };
    const errorOutput = (): Promise<string> => this.#drained().then(() => this.#errorOutput);
    if (this.#joinFailed) {
      return {
        code: null,
        notStarted: `The worker could not join its control group: ${summaryOf(await errorOutput())}.`,
      };
    }
    if (this.#groups.ranOutOfMemory()) return { code: null, killedBy: "memory" };
    const cause: ExitCause = (!signalled && (await this.#launch.judge?.(code, errorOutput))) || {};
    if (cause.notStarted) return { code: null, notStarted: cause.notStarted };
    if (cause.outOfMemory) return { code: null, killedBy: "memory" };
    if (code === 128 + constants.signals.SIGXCPU) return { code: null, killedBy: "cpu" };
    const bySignal = signalled || (code >= SIGNAL_CODES.first && code <= SIGNAL_CODES.last);
    return bySignal ? { code: null, killedBy: "signal" } : { code };
  }

  /** Where it cannot confirm the end, the worker keeps its place in the pool and its watcher, and it tries again. */
  async #cleanUp(release: () => Promise<void>): Promise<boolean> {
    const gone = await eventually(async () => {
      this.#groups.kill();
      return (await this.#remove()) && (this.#launch.isGone?.() ?? true) && this.#groups.remove();
    });
    if (!gone) {
      setTimeout(() => void this.#cleanUp(release), CLEANUP_RETRY_MS).unref();
      return false;
    }
    // The watcher goes last. While it lives the process group exists, so this id cannot have been reused.
    if (!this.#child.stdio[LIFELINE]?.destroyed) signalProcess(-this.#pid, "SIGKILL");
    for (const pipe of this.#child.stdio.slice(LIFELINE)) pipe?.destroy();
    await removeFolder(this.#launch);
    await release();
    return true;
  }

  async #remove(): Promise<boolean> {
    const { removeCommand, env } = this.#launch;
    return !removeCommand || (await runHelper(removeCommand, env)).ok;
  }

  /** Bounded, because a caller need not read the output. */
  #drained(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, DRAIN_MS);
      void this.#outputClosed.then(() => {
        clearTimeout(timer);
        resolve();
      });
    });
  }
}

/** Node discards a child's unread output when it exits. The copy keeps it for a reader that comes late. */
function forward(source: Readable, copy: PassThrough): Promise<void> {
  source.pipe(copy, { end: false });
  copy.on("close", () => source.resume());
  return new Promise((resolve) => source.on("close", () => resolve(void copy.end())));
}
