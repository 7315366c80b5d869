import type { JournalEvent } from "../journal/events.ts";
import { isSettled, TRANSITIONS } from "../protocol/states.ts";
import type { Logger } from "../system/logger.ts";
import type { Machinery } from "./machinery.ts";

type Entry = [level: keyof Logger, message: string, fields: object];

/** Logs each run by `request_id`. Arguments, results and prompts stay in the journal. */
export function logRuns({ lines, storage, logger }: Machinery): void {
  lines.on("stored", ({ request_id, agent }, events) => {
    for (const event of events) {
      const entry = entryOf(event);
      if (entry) logger[entry[0]]({ request_id, agent, ...entry[2] }, entry[1]);
    }
  });
  storage.store.events.on("transition", ({ transition, request_id, agent, reason, effects }) => {
    const { to } = TRANSITIONS[transition];
    const fields = { request_id, agent, reason: reason ?? undefined, effects: effects ?? undefined };
    if (isSettled(to)) logger[to === "failed" || to === "unresolved" ? "warn" : "info"](fields, `run ${to}`);
    else if (transition === "requeue") logger.info({ request_id, agent }, "run is back in the queue");
  });
  storage.store.events.on("fault", (error) => logger.warn({ error }, "the store met a fault, and went on"));
}

function entryOf(event: JournalEvent): Entry | undefined {
  switch (event.type) {
    case "started":
      return ["info", "run started", { invocation_id: event.invocation_id, route: event.route }];
    case "resumed":
      return ["info", "run resumed", {}];
    case "model_replied":
      return [
        "info",
        "model replied",
        {
          turn: event.turn,
          provider: event.provider,
          stop_reason: event.reply.stop_reason,
          ...event.reply.usage,
          cost_usd: event.cost_usd,
        },
      ];
    case "model_failed":
      return [
        "warn",
        "model call failed",
        {
          turn: event.turn,
          provider: event.provider,
          detail: event.detail,
          provider_message: event.provider_message,
        },
      ];
    case "shortened":
      return [
        "info",
        "tool results were shortened",
        { turn: event.turn, calls: Object.keys(event.kept_bytes) },
      ];
    case "prompt_undercounted": {
      const { type: _, ...counts } = event;
      const advice =
        "Give the model server a larger context window, and set the agent's context_tokens to it.";
      return ["warn", "the model server may have dropped part of the prompt", { ...counts, advice }];
    }
    case "answer_rejected":
      return ["warn", "answer missed its schema", { turn: event.turn }];
    case "decided": {
      const { call, tool, decision, policies, problem } = event;
      return [
        "info",
        "call decided",
        { call, tool: tool.slice(0, 64), decision, policies, code: problem?.code },
      ];
    }
    case "approval_requested":
      return ["warn", "call waits for approval", { call: event.call, approval_id: event.approval_id }];
    case "outcome": {
      const code = event.result === "ok" ? undefined : event.problem.code;
      return ["info", "call finished", { call: event.call, result: event.result, code }];
    }
    case "suspended":
      return ["info", "run suspended", { cause: event.cause }];
    default:
      return undefined;
  }
}
