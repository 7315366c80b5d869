import { randomUUID } from "node:crypto";
import { runCall } from "../admission/calls.ts";
import { problem } from "../admission/reply.ts";
import { validateInput } from "../admission/validate-input.ts";
import type { ProblemCode } from "../problems/catalogue.ts";
import { renderProblem } from "../problems/render.ts";
import { newRequestId } from "../protocol/ids.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { SetupError } from "../system/setup-error.ts";
import { jsonArgument, operatorName, uuidArgument } from "./arguments.ts";
import { type CommonOptions, printJson } from "./output.ts";
import { nextStopSignal } from "./signals.ts";
import { withRuntime } from "./with-runtime.ts";

const EXIT_CODES: Partial<Record<ProblemCode, number>> = { in_progress: 2, unresolved: 2, reconciled: 3 };

export function run(
  options: CommonOptions & { input: string; invocationId?: string },
  name: string,
): Promise<number> {
  const payload = jsonArgument("--input", options.input);
  const key = uuidArgument("--invocation-id", options.invocationId ?? randomUUID());
  const requestId = newRequestId(key);
  return withRuntime(options.project, async ({ host }) => {
    const { project, storage } = host;
    const agent = project.findAgent(name);
    if (!agent) {
      throw new SetupError(
        `No agent is named "${name}".${didYouMean(name, project.agents.keys()) || " sekisho check --json lists them."}`,
      );
    }
    if (agent.settings.mode === "gateway")
      throw new SetupError(`${name} is a gateway agent, which takes only MCP calls. See sekisho mcp --help.`);
    const control = host.runner.newControl();
    void nextStopSignal().then(() => control.cancel({ cause: "caller", by: operatorName() }));
    const caller = { name: "cli", id: storage.digest("caller", "cli") };
    const call = { key, requestId, origin: "cli", caller, target: "", agent, input: { payload } } as const;
    const invalid = validateInput(payload);
    const reply = invalid ? problem(invalid) : await runCall(host, call, control);
    if (reply.kind === "completed") printJson(reply.body);
    if (reply.kind !== "problem") return 0;
    printJson(renderProblem(reply.failure, { requestId, strict: false }).body);
    return EXIT_CODES[reply.failure.code] ?? 1;
  });
}
