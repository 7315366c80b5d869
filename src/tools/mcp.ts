import { randomUUID } from "node:crypto";
import * as sdk from "@modelcontextprotocol/client";
import type { McpServer } from "../toolclad/mcp-config.ts";
import { keyArgument, type McpPlan, upstreamArguments } from "../toolclad/mcp-plan.ts";
import { type Call, neverBegan } from "./call.ts";
import type { Keeping, KeptSessions } from "./kept-sessions.ts";
import { brokenOff, protocolFailure, type Stage, workerFailure } from "./mcp-failure.ts";
import { HttpLink } from "./mcp-http.ts";
import type { ListedTool } from "./mcp-list.ts";
import { reportOn } from "./mcp-result.ts";
import { McpSession } from "./mcp-session.ts";
import { programOf, StdioLink } from "./mcp-stdio.ts";
import { type Failure, failed, type Report } from "./report.ts";
import { limitsOf, startProgram } from "./worker.ts";

/** How one try on one session went. Only after `answered` is the session fit for another call. */
type Attempt =
  { answered: true; report: () => Report | Promise<Report> } | { answered: false; failure: Failure };

/** How a server turns away a session that it has forgotten. The protocol says 404, and many say 400. */
const SESSION_UNKNOWN = new Set([400, 404]);

export async function callMcp(call: Call, plan: McpPlan, sessions: KeptSessions): Promise<Report> {
  const server = call.host.mcpServers.get(plan.server);
  if (!server)
    return failed("not_sent", "tool_misconfigured", `mcp-config.toml has no server named ${plan.server}.`);
  const keeping = keepingOf(call, plan, server);
  const use = async (session: McpSession | Failure): Promise<Attempt> => {
    if ("problem" in session) return { answered: false, failure: session };
    const attempt = await tryOn(session, call, plan);
    if (!attempt.answered) return attempt;
    if (keeping.idleMs > 0) sessions.keep(session, keeping);
    const failure = keeping.idleMs > 0 ? undefined : workerFailure(call, await session.close());
    return failure ? { answered: false, failure } : attempt;
  };
  const attempt = await sessions.inTurn(keeping, call.signal, async () => {
    const kept = sessions.take(keeping.key);
    const first = kept && (await use(kept));
    if (first && (first.answered || call.signal.aborted || !wasStale(first.failure))) return first;
    return use(await newSession(call, server));
  });
  if (!attempt) return neverBegan(call);
  return attempt.answered ? attempt.report() : attempt.failure;
}

function keepingOf(call: Call, plan: McpPlan, server: McpServer): Keeping {
  const { scope = "caller", idleSeconds = 60, maxSessions } = server.session ?? {};
  const { owner, sandbox } = call.order;
  const limits = limitsOf(call);
  const holdsWorker = server.transport === "stdio";
  const sharers = {
    call: undefined,
    run: owner && [owner.run_id],
    caller: owner && [owner.agent, owner.caller_id],
    shared: [],
  }[scope];
  // CPU time adds up over a process's life, so on a kept one the limit would strike an innocent call.
  const isKept = sharers !== undefined && !(holdsWorker && limits.cpuSeconds);
  // A call must never get a weaker sandbox, or another credential, than a new session would have.
  const conditions = holdsWorker ? [sandbox.tier, limits, server.env] : [server.headers];
  return {
    key: isKept ? JSON.stringify([plan.server, sharers, conditions]) : randomUUID(),
    idleMs: isKept ? idleSeconds * 1000 : 0,
    // Calls beyond what the pool can hold wait for a session, and do not push one out to start their own.
    maxSessions:
      maxSessions ?? (holdsWorker ? call.host.sandbox.placesFor(limits) : Number.POSITIVE_INFINITY),
    holdsWorker,
  };
}

async function newSession(call: Call, server: McpServer): Promise<McpSession | Failure> {
  if (server.transport === "http") return new McpSession(new HttpLink(server, call.host.egress, sdk), sdk);
  const worker = await startProgram(call, programOf(server, call.host.projectDir));
  return "problem" in worker ? worker : new McpSession(new StdioLink(worker, sdk), sdk);
}

async function tryOn(session: McpSession, call: Call, plan: McpPlan): Promise<Attempt> {
  const { signal, order } = call;
  let stage: Stage = "handshake";
  try {
    await session.open(signal);
    stage = "list";
    const refusal = plan.pin && pinRefusal(plan, await session.tool(plan.tool, signal));
    if (refusal) return { answered: true, report: () => refusal };
    await session.prepareHeaders(plan.tool, signal);
    signal.throwIfAborted();
    if (!session.isOpen) throw new Error("The session has ended.");
    const args = {
      ...upstreamArguments(plan, order.call.arguments, true),
      ...keyArgument(plan, order.idempotencyKey),
    };
    // Room for the protocol's own wrapping of a result, which may hold the output twice, and escaped.
    const maxBytes = 4 * order.tool.output.maxBytes + 1024 * 1024;
    stage = "call";
    const result = await session.call(
      { name: plan.tool, arguments: args, ...(call.trace && { _meta: call.trace }) },
      { maxBytes, idempotencyKey: order.idempotencyKey },
      signal,
    );
    return { answered: true, report: () => reportOn(call, plan, result) };
  } catch (error) {
    if (stage === "call" && error instanceof sdk.ProtocolError)
      return { answered: true, report: () => protocolFailure(call, error) };
    return { answered: false, failure: brokenOff(call, stage, await session.close(signal.aborted)) };
  }
}

function pinRefusal({ pin, server }: McpPlan, listed: ListedTool | undefined): Failure | undefined {
  if (listed?.pin === pin) return undefined;
  const change = listed
    ? "now gives this tool another description or schema than its manifest pins"
    : "no longer lists this tool";
  const detail = `The MCP server ${change}. An operator can run "sekisho tools import mcp ${server}" and review what changed.`;
  return failed("not_sent", "tool_misconfigured", detail);
}

/** Whether a kept session may only have grown old, with the tool surely not reached. */
function wasStale({ saw, claim, problem }: Failure): boolean {
  if (saw === "not_sent") return problem.code === "tool_misconfigured" || problem.code === "tool_unavailable";
  return typeof saw === "object" && SESSION_UNKNOWN.has(saw.status) && (claim ?? "none") === "none";
}
