import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const undoSteps = [];

export function onEnd(step) {
  undoSteps.push(step);
}

/** Stops and removes all that was started, latest first. */
export async function endAll() {
  while (undoSteps.length > 0) await undoSteps.pop()();
}

export function scratchFolder() {
  const dir = mkdtempSync(join(tmpdir(), "sekisho-bench-"));
  onEnd(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Starts a program with its output in a file, and resolves once it listens on `port`. */
export async function startProcess([program, ...args], env, port) {
  const logPath = join(scratchFolder(), "output.log");
  const log = openSync(logPath, "w");
  const child = spawn(program, args, {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", log, log],
  });
  closeSync(log);
  const exited = once(child, "exit");
  const stop = (signal = "SIGTERM") => child.kill(signal) && exited;
  onEnd(() => stop("SIGKILL"));
  for (const deadline = Date.now() + 60_000; !(await accepts(port)); await sleep(5)) {
    if (child.exitCode !== null || Date.now() > deadline)
      throw new Error(`${args[0]} did not start:\n${readFileSync(logPath)}`);
  }
  const residentMb = () =>
    Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))[1]) / 1024;
  const cpuSeconds = () => {
    const [user, system] = readFileSync(`/proc/${child.pid}/stat`, "utf8")
      .split(") ")[1]
      .split(" ")
      .slice(11);
    return (Number(user) + Number(system)) / 100;
  };
  return { url: `http://127.0.0.1:${port}`, pid: child.pid, stop, residentMb, cpuSeconds };
}

async function accepts(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
