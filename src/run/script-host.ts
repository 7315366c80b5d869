import { PUBLISH } from "../gate/prepare.ts";
import { toolProblem } from "../problems/tool-problems.ts";
import { bindingsOf } from "../project/bindings.ts";
import type { JsonObject } from "../protocol/json.ts";
import { openedIfSmall } from "../system/large-json.ts";
import { performCall } from "./call.ts";
import type { Run } from "./context.ts";
import { converse, openConversation } from "./converse.ts";
import type { ScriptHost } from "./script/host.ts";

// A script needs a result whole, where a model can do with its start.
const MAX_RESULT_BYTES = 1024 * 1024;
const MAX_LOG_LINES = 1000;

/** Leads a script's calls through the same gate and journal as a model's. */
export function scriptHostOf(run: Run): ScriptHost {
  const { agent, log, services, started } = run;
  let clockReadings = 0;
  let logLines = 0;
  const tools = new Map(
    Array.from(agent.toolbox.tools, ([name, tool]) => {
      const bound = bindingsOf(agent.settings, tool);
      return [name, [...tool.specs.keys()].filter((argument) => !bound.has(argument))];
    }),
  );
  return {
    tools: tools.set(PUBLISH, ["topic", "message"]),
    signal: run.control.signal,
    async callTool(name: string, args: JsonObject) {
      const proposal = { name, input: services.redactor.json(args) };
      const feedback = await performCall(run, `${run.nextTurn++}.0`, proposal, MAX_RESULT_BYTES);
      if (!feedback.ok) return feedback;
      if (!feedback.isCut) return { ok: true, value: openedIfSmall(feedback.content) };
      const effects = agent.toolbox.tools.get(name)?.effect === "read" ? "none" : "applied";
      const detail = `The call succeeded, but its result is over the ${MAX_RESULT_BYTES} bytes that a script can take.`;
      return { ok: false, problem: toolProblem("tool_limit_exceeded", detail, { effects }) };
    },
    reason(prompt: string) {
      const firstTurn = run.nextTurn;
      const message = (): string => services.redactor.text(prompt.trim() ? prompt : '""');
      return converse(run, () => openConversation(run, firstTurn, message));
    },
    now(): string {
      const { clockReadings: recorded } = log.state;
      if (clockReadings === recorded.length)
        log.record({ type: "clock_read", time: new Date(run.clock.now()).toISOString() });
      return recorded[clockReadings++] as string;
    },
    log(level: string, message: string): void {
      if (logLines++ < MAX_LOG_LINES) services.logScript(started, level, message);
    },
  };
}
