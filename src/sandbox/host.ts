import { execFile } from "node:child_process";
import { accessSync, constants, readFileSync, realpathSync, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const HELPER_DEADLINE_MS = 20_000;
const CONFIRM_DEADLINE_MS = 5000;

export function findProgram(name: string, searchPath: string = process.env.PATH ?? ""): string | undefined {
  const candidates = name.includes("/")
    ? [name]
    : searchPath.split(delimiter).map((folder) => join(folder, name));
  return candidates.find(
    (path) => isAbsolute(path) && mayAccess(path, constants.X_OK) && statSync(path).isFile(),
  );
}

export function mayAccess(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return true;
  } catch {
    return false;
  }
}

export function realPath(path: string): string | undefined {
  try {
    return realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** Empty where the file is absent, as kernel files and a helper's reports often are. */
export function readOrEmpty(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** Runs a helper program to its end. `output` is its standard output, or its error output where it failed. */
export function runHelper(
  argv: readonly string[],
  env: NodeJS.ProcessEnv = {},
): Promise<{ ok: boolean; output: string }> {
  const [program = "", ...args] = argv;
  return new Promise((resolve) => {
    execFile(
      program,
      args,
      { env, timeout: HELPER_DEADLINE_MS, killSignal: "SIGKILL" },
      (error, stdout, stderr) => resolve({ ok: !error, output: error ? stderr : stdout }),
    );
  });
}

/** A negative `pid` names a process group. False where there was nothing to signal. */
export function signalProcess(pid: number, signal: "SIGKILL" | 0): boolean {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

/** A zombie counts as ended: it holds nothing, and reaping it is up to the host's init. */
export function hasEnded(pid: number): boolean {
  const stat = readOrEmpty(`/proc/${pid}/stat`);
  return stat === "" || stat.startsWith(") Z", stat.lastIndexOf(")"));
}

/** Whether `holds` becomes true within a few seconds. */
export async function eventually(holds: () => boolean | Promise<boolean>): Promise<boolean> {
  const deadline = performance.now() + CONFIRM_DEADLINE_MS;
  for (let pauseMs = 1; !(await holds()); pauseMs = Math.min(pauseMs * 2, 100)) {
    if (performance.now() > deadline) return false;
    await sleep(pauseMs);
  }
  return true;
}

/** The end of a helper's complaint, as one line for a message. The cause is often a line before the last. */
export function summaryOf(output: string): string {
  const lines = output.split("\n").filter((line) => line.trim() && !line.includes("--help"));
  return lines.slice(-2).join("; ").trim() || "no reason was given";
}
