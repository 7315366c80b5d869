import type { JournalEvent } from "../journal/events.ts";
import type { Logger } from "../system/logger.ts";
import type { LineObserver } from "./host.ts";

type Entry = [level: keyof Logger, message: string, fields: object];

/** Logs the loop by `request_id`. Arguments, results and prompts stay in the journal. */
export function traceTo(logger: Logger): LineObserver {
  return ({ request_id, agent }, events) => {
    for (const event of events) {
      const entry = entryOf(event);
      if (entry) logger[entry[0]]({ request_id, agent, ...entry[2] }, entry[1]);
    }
  };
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
        { turn: event.turn, stop_reason: event.reply.stop_reason, ...event.reply.usage },
      ];
    case "model_failed":
      return [
        "warn",
        "model call failed",
        { turn: event.turn, detail: event.detail, provider_message: event.provider_message },
      ];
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
    case "terminated":
      return [
        event.status === "completed" ? "info" : "warn",
        `run ${event.status}`,
        { reason: event.reason, effects: event.effects },
      ];
    default:
      return undefined;
  }
}
