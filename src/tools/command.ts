import { join, resolve } from "node:path";
import type { Mount } from "../sandbox/sandbox.ts";
import { type CommandPlan, renderArgv, renderEnv } from "../toolclad/command-line.ts";
import type { Fill } from "../toolclad/template.ts";
import type { Call } from "./call.ts";
import {
  captureLeftFiles,
  captureOutput,
  outputFileName,
  readOutputFile,
  withScratchFolder,
} from "./evidence.ts";
import { grantFiles } from "./file-grants.ts";
import { shorten } from "./raw-output.ts";
import { failed, type Report } from "./report.ts";
import { checkResolvedHosts } from "./resolved-hosts.ts";
import { succeed } from "./results.ts";
import { killed, type Program, runProgram, sandboxFailure, withProjectProgram } from "./worker.ts";

const MAX_SHOWN_COMMAND_LENGTH = 500;
const MAX_SHOWN_STREAM_LENGTH = 1000;

export async function callCommand(call: Call, plan: CommandPlan): Promise<Report> {
  const refusal = call.order.tool.network ? await checkResolvedHosts(call) : undefined;
  if (refusal) return refusal;
  const grants = await grantFiles(call, plan);
  if ("problem" in grants) return grants;
  const run = (scratch?: string): Promise<Report> => runCommand(call, plan, grants.mounts, scratch);
  const report = await (plan.writesOutput ? withScratchFolder(run) : run());
  if (report.saw !== "succeeded") await grants.withdraw();
  return report;
}

async function runCommand(
  call: Call,
  plan: CommandPlan,
  granted: readonly Mount[],
  scratch: string | undefined,
): Promise<Report> {
  const run = await runProgram(call, programOf(call, plan, granted, scratch));
  if ("problem" in run) return run;
  const failure = sandboxFailure(call, run) ?? killed(call, run);
  if (failure) return failure;
  const raw = (scratch && (await readOutputFile(call, scratch))) || run.stdout;
  const keptAll = !scratch || (await captureLeftFiles(call, scratch));
  const stderr = shorten(run.stderr.text, MAX_SHOWN_STREAM_LENGTH);
  if (run.exit.code !== 0) {
    if (call.order.tool.output.capture) await captureOutput(call, raw);
    return failed("failure_reported", "tool_failed", `The program exited with code ${run.exit.code}.`, {
      toolOutput: { stderr, stdout: shorten(raw.text, MAX_SHOWN_STREAM_LENGTH) },
    });
  }
  const line = call.host.redact(renderArgv(plan, call.order.call.arguments).join(" "));
  const command = shorten(line, MAX_SHOWN_COMMAND_LENGTH);
  const facts = { command, exit_code: 0, stderr, ...(!keptAll && { evidence_incomplete: true }) };
  return succeed(call, { raw, facts });
}

function programOf(call: Call, plan: CommandPlan, granted: readonly Mount[], scratch = ""): Program {
  const { tool, call: prepared } = call.order;
  const { projectDir, secrets } = call.host;
  const late = {
    _scan_id: call.scanId,
    _idempotency_key: call.order.idempotencyKey,
    _evidence_dir: scratch,
    _output_file: join(scratch, outputFileName(call)),
  };
  const fill: Fill = (value) => (value.kind === "secret" ? (secrets(value.name) ?? "") : late[value.name]);
  const { argv, mounts } = withProjectProgram(projectDir, renderArgv(plan, prepared.arguments, fill));
  const trace = Object.entries(call.trace ?? {}).map(([name, value]) => [name.toUpperCase(), value]);
  return {
    argv,
    env: { ...Object.fromEntries(trace), ...renderEnv(plan, tool.specs, prepared.arguments, fill) },
    unconfinedFolder: granted.length > 0 ? resolve(projectDir) : undefined,
    network: tool.network,
    mounts: [
      ...mounts,
      ...granted,
      ...(scratch ? [{ source: scratch, target: scratch, writable: true, isForOneCall: true }] : []),
    ],
  };
}
