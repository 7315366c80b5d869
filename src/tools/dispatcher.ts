import { randomUUID } from "node:crypto";
import type { AuthorizedCall } from "../gate/gate.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import { type Call, type DispatcherOptions, neverBegan, readable } from "./call.ts";
import { callCallback } from "./callback.ts";
import { callCommand } from "./command.ts";
import { outcomeOf, type ToolOutcome } from "./effects.ts";
import { callHttp } from "./http.ts";
import { KeptSessions } from "./kept-sessions.ts";
import { failed, type Report } from "./report.ts";
import { withTokens } from "./with-tokens.ts";

export interface Dispatcher {
  /** Throws only `AuthorizationError`. */
  dispatch(authorized: AuthorizedCall, signal: AbortSignal, trace?: TraceContext): Promise<ToolOutcome>;
  /** Ends the kept MCP sessions, each once its call is over. */
  retire(): void;
  /** Cancels the calls under way, and waits for their cleanup. */
  close(): Promise<void>;
}

export function createDispatcher(host: DispatcherOptions): Dispatcher {
  const underWay = new Map<() => void, Promise<Report>>();
  const sessions = new KeptSessions(host.sandbox);
  let closed = false;
  return {
    async dispatch(authorized, signal, trace) {
      const order = authorized.redeem();
      const stopper = new AbortController();
      const startedAtMs = host.clock.now();
      const scanId = `${Math.floor(startedAtMs / 1000)}-${randomUUID().replaceAll("-", "")}`;
      const call: Call = { host, order, trace, scanId, startedAtMs, signal: stopper.signal, timedOut: false };
      if (signal.aborted || closed) return outcomeOf(neverBegan(call), order.tool.effect);
      const cancel = (): void => stopper.abort();
      const callOff = host.clock.after(order.timeoutMs, () => {
        call.timedOut = !call.signal.aborted;
        cancel();
      });
      signal.addEventListener("abort", cancel);
      const report = withTokens(readable(call), () => act(call, sessions)).catch(unexpected);
      underWay.set(cancel, report);
      try {
        return outcomeOf(await report, order.tool.effect);
      } finally {
        callOff();
        signal.removeEventListener("abort", cancel);
        underWay.delete(cancel);
      }
    },
    retire: () => void sessions.close(),
    async close() {
      closed = true;
      for (const cancel of underWay.keys()) cancel();
      await Promise.all(underWay.values());
      await sessions.close();
    },
  };
}

async function act(call: Call, sessions: KeptSessions): Promise<Report> {
  const { plan } = call.order.tool;
  switch (plan.backend) {
    case "command":
      return callCommand(call, plan);
    case "http":
      return callHttp(call, plan);
    case "mcp":
      return (await import("./mcp.ts")).callMcp(call, plan, sessions);
    case "callback":
      return callCallback(call);
  }
}

/** A fault of the host, such as a full disk, may have struck before or after the tool acted. */
function unexpected(error: unknown): Report {
  const cause = error instanceof Error ? ((error as NodeJS.ErrnoException).code ?? error.name) : "unknown";
  return failed("threw", "tool_misconfigured", `The server failed while it ran this tool (${cause}).`);
}
