import { isAbsolute, resolve } from "node:path";
import type { Readable } from "node:stream";
import { finished } from "node:stream/promises";
import type { Mount, Worker, WorkerExit, WorkerLimits, WorkerRequest } from "../sandbox/sandbox.ts";
import { type Call, interrupted, neverBegan } from "./call.ts";
import {
  quoted,
  type RawOutput,
  rawOutput,
  readLimit,
  readOutput,
  SECRET_MARGIN_BYTES,
  shorten,
} from "./raw-output.ts";
import { type Failure, failed, type Particulars } from "./report.ts";

export type Program = Pick<WorkerRequest, "argv" | "env" | "network" | "mounts" | "unconfinedFolder">;

interface Ending {
  exit: WorkerExit;
  stderr: RawOutput;
  /** It was stopped for writing without end. */
  flooded: boolean;
}

interface RunningWorker {
  worker: Worker;
  ended: Promise<Ending>;
  /** Keeps up to `maxBytes` of a stream, and drains the rest so that a talkative program can still finish. */
  collect(stream: Readable, maxBytes: number): Promise<{ bytes: Buffer; isPrefix: boolean }>;
}

export const MAX_STDERR_BYTES = 16 * 1024;
export const MAX_DRAINED_BYTES = 64 * 1024 * 1024;
const LIMIT_NAMES = new Map<WorkerExit["killedBy"], string>([
  ["memory", "memory"],
  ["cpu", "CPU time"],
]);

/** Starts a program in the sandbox, under the call's tier and limits. */
export async function startProgram(call: Call, program: Program): Promise<Worker | Failure> {
  const request = { ...program, tier: call.order.sandbox.tier, limits: limitsOf(call) };
  const start = await call.host.sandbox.start(request, call.signal);
  if (!start.ok) {
    if (start.cause === "unavailable") return failed("not_sent", "tool_misconfigured", start.detail);
    return call.signal.aborted && !call.timedOut
      ? neverBegan(call)
      : failed("not_sent", "tool_unavailable", start.detail);
  }
  return start.worker;
}

/** Starts a program, and stops it when the call's signal aborts. */
async function startWorker(call: Call, program: Program): Promise<RunningWorker | Failure> {
  const worker = await startProgram(call, program);
  if ("problem" in worker) return worker;
  const stop = (): void => worker.stop();
  if (call.signal.aborted) stop();
  call.signal.addEventListener("abort", stop);
  let flooded = false;
  const collect: RunningWorker["collect"] = async (stream, maxBytes) => {
    const chunks: Buffer[] = [];
    let size = 0;
    stream.on("data", (chunk: Buffer) => {
      if (size < maxBytes) chunks.push(chunk);
      size += chunk.length;
      if (flooded || size <= maxBytes + MAX_DRAINED_BYTES) return;
      flooded = true;
      stop();
    });
    // A process that outlived its worker could hold the stream open for ever.
    void worker.exited.then(({ cleanedUp }) => cleanedUp || stream.destroy());
    await finished(stream).catch(() => undefined);
    return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), isPrefix: size > maxBytes };
  };
  const errors = collect(worker.stderr, MAX_STDERR_BYTES + SECRET_MARGIN_BYTES);
  const ended = Promise.all([worker.exited, errors]).then(([exit, { bytes, isPrefix }]): Ending => {
    call.signal.removeEventListener("abort", stop);
    return { exit, stderr: rawOutput(call, bytes, isPrefix, MAX_STDERR_BYTES), flooded };
  });
  return { worker, ended, collect };
}

/** Runs a program to its end. */
export async function runProgram(
  call: Call,
  program: Program,
  input = "",
): Promise<(Ending & { stdout: RawOutput }) | Failure> {
  const running = await startWorker(call, program);
  if ("problem" in running) return running;
  running.worker.stdin.end(input);
  const { bytes, isPrefix } = await running.collect(running.worker.stdout, readLimit(call));
  return { ...(await running.ended), stdout: await readOutput(call, bytes, isPrefix) };
}

/** The tighter of the agent's limits and the manifest's. */
export function limitsOf({ order }: Call): WorkerLimits {
  const limits = { ...order.sandbox.limits };
  for (const [name, limit] of Object.entries(order.tool.limits) as [keyof WorkerLimits, number][]) {
    limits[name] = Math.min(limit, limits[name] ?? limit);
  }
  return limits;
}

/** The report where the sandbox, not the program, has the last word: it never ran, or may still run. */
export function sandboxFailure(call: Call, { exit }: Pick<Ending, "exit">): Failure | undefined {
  if (!exit.cleanedUp) {
    const detail = "The tool's processes could not be confirmed as stopped.";
    return failed("left_running", "tool_misconfigured", detail);
  }
  return exit.notStarted
    ? failed("not_sent", "tool_misconfigured", shorten(call.host.redact(exit.notStarted)))
    : undefined;
}

/** The report on a program that did not end by itself. */
export function killed(call: Call, ending: Ending): Failure | undefined {
  const { killedBy, code } = ending.exit;
  if (!killedBy && code !== null) return undefined;
  const facts = errorOutputOf(ending);
  const limit = ending.flooded ? "output" : LIMIT_NAMES.get(killedBy);
  if (limit)
    return failed("cut_off", "tool_limit_exceeded", `The program was stopped at its ${limit} limit.`, facts);
  if (call.signal.aborted) return interrupted(call, facts);
  return failed("cut_off", "tool_failed", "The program was ended by a signal.", facts);
}

export function errorOutputOf({ stderr }: Ending): Particulars {
  return { toolOutput: stderr.text ? { stderr: quoted(stderr.text) ?? "" } : undefined };
}

/** A program named by a relative path is a file of the project, and that one file is mounted. */
export function withProjectProgram(
  projectDir: string,
  [program = "", ...rest]: readonly string[],
): { argv: string[]; mounts: Mount[] } {
  if (isAbsolute(program) || !program.includes("/")) return { argv: [program, ...rest], mounts: [] };
  const path = resolve(projectDir, program);
  return { argv: [path, ...rest], mounts: [{ source: path, target: path, writable: false }] };
}
