// What becomes of a call through MCP: a new detached run, or the answer of an earlier one. It knows nothing of HTTP.
import { prepare } from "../gate/prepare.ts";
import type { Host } from "../lifecycle/host.ts";
import { PATIENCE_MS, patiently } from "../lifecycle/patience.ts";
import type { Agent } from "../project/agent.ts";
import { newOrderedId } from "../protocol/ids.ts";
import { canonicalJson, type Json } from "../protocol/json.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import type { RelayedCall } from "../run/relay.ts";
import { callerSystemPrompt } from "../run/user-message.ts";
import type { McpAdmission, McpArrival } from "../store/operations/mcp-calls.ts";
import { logSystemPrompt, refusalToRun, storeFailed, UNCONFIRMED } from "./calls.ts";
import { type Held, HeldCalls } from "./held-calls.ts";
import { type Caller, newRun, QUEUE_FULL, queueLimitsOf, threadIdOf } from "./new-run.ts";
import { problem, type RunReply, replyToSettled, replyToSpentKey } from "./reply.ts";
import { SentEndings } from "./sent-endings.ts";
import { checkInputSchema, validateInput } from "./validate-input.ts";

export interface McpCall {
  /** The client's, or else a fresh UUID. */
  key: string;
  hasOwnKey: boolean;
  requestId: string;
  caller: Caller;
  agent: Agent;
  /** One of a gateway agent's tools. Absent where the agent itself is called. */
  tool?: string;
  arguments: Json;
  threadKey?: string;
  trace?: TraceContext;
}

export interface McpAnswer {
  reply: RunReply;
  /** That of the run which answers, where there is one. */
  key?: string;
  /** An earlier call started that run. */
  isRepeat: boolean;
  /** Call this once the reply has reached its client. It starts `repeat_seconds`. */
  sent(): void;
}

type Admitted = Exclude<McpAdmission, "full">;

const ENDINGS = new Set(["failed", "reconciled", "expired"]);
const refused = (reply: RunReply): McpAnswer => ({ reply, isRepeat: false, sent() {} });
const isInProgress = (reply: RunReply): boolean =>
  reply.kind === "problem" && reply.failure.code === "in_progress";

export class McpCalls {
  readonly #host: Host;
  readonly #held: HeldCalls;
  readonly #sent: SentEndings;

  constructor(host: Host) {
    this.#host = host;
    this.#held = new HeldCalls(host);
    this.#sent = new SentEndings(host);
  }

  /** Waits for the run's end for up to `wait_seconds`. `signal` ends only the wait, never the run. */
  async call(call: McpCall, signal?: AbortSignal): Promise<McpAnswer> {
    const host = this.#host;
    const misfit = validateInput(call.tool === undefined ? call.arguments : {});
    const invalid = misfit ?? checkInputSchema(call.agent, call.arguments);
    const refusal = invalid ?? refusalToRun(host.project, call.agent);
    const arrival = arrivalOf(host, call);
    // What cannot run today may still have run before, so the store is asked with no room for a new run.
    const limits = refusal ? { runs: 0, bytes: 0 } : queueLimitsOf(host);
    const waitMs = Math.ceil(host.project.settings.mcp.wait_seconds * 1000);
    const giveUpAt = host.clock.monotonic() + waitMs;
    const hold = (key: string): Held => this.#held.hold(key, giveUpAt - host.clock.monotonic(), signal);
    // Held before it is stored, since the run may end before the store's answer is read.
    let held = hold(call.key);
    try {
      const admit = (): Promise<McpAdmission> =>
        host.queue.arrive(arrival, (owner) => host.storage.store.admitMcpCall(arrival, limits, owner));
      const admission = await patiently(host.clock, PATIENCE_MS.waiting, admit);
      if (admission === "full") return refused(problem(refusal ?? QUEUE_FULL));
      const { key, isNew } = admission;
      if (isNew) host.storage.storedSources.add(arrival.sources);
      const read = async (): Promise<RunReply> => {
        const run = await host.storage.store.readRun(key);
        const asker = { callerId: call.caller.id, fingerprint: arrival.invocation.fingerprint };
        return run ? replyToSpentKey(host.storage, run, asker) : UNCONFIRMED;
      };
      if (isNew && call.tool === undefined)
        logSystemPrompt(host, call.requestId, await callerSystemPrompt("mcp", { payload: call.arguments }));
      if (!isNew) {
        held.release();
        held = hold(key);
      }
      let reply = isNew ? undefined : await read();
      if (!reply || isInProgress(reply)) {
        const outcome = await held.ended;
        reply = outcome ? replyToSettled(outcome, !isNew) : await read();
      }
      if (arrival.readsAs) await this.#trackRead(reply, admission, arrival.readsAs, signal?.aborted === true);
      return this.#answer(reply, admission, arrival);
    } catch (error) {
      return refused(storeFailed(host, error, call.requestId, "unknown"));
    } finally {
      held.release();
    }
  }

  /** The server is shutting down. */
  drain(): void {
    this.#held.drain();
  }

  async close(): Promise<void> {
    await this.#held.close();
    await this.#sent.flush();
  }

  /**
   * Reads always run, except that a client which must call again has to find the same run: a read that needs approval
   * would otherwise ask anew for ever. Its ending is given once, so the next read is fresh.
   */
  async #trackRead(
    reply: RunReply,
    { key, isNew }: Admitted,
    readsAs: string,
    gaveUp: boolean,
  ): Promise<void> {
    const { store } = this.#host.storage;
    if (isNew && isInProgress(reply)) await store.keepRead(key, readsAs, gaveUp ? "if_parked" : "always");
    if (!isNew && !isInProgress(reply) && !gaveUp) await store.releaseRead(key);
  }

  #answer(reply: RunReply, { key, isNew }: Admitted, arrival: McpArrival): McpAnswer {
    const code = reply.kind === "problem" ? reply.failure.code : undefined;
    if (code === "conflict") return refused(reply);
    const isEnding = code === undefined || ENDINGS.has(code);
    const sent = (): void => {
      if (isEnding && arrival.invocation.joins_as) this.#sent.add(key);
    };
    return { reply, key, isRepeat: !isNew && isEnding, sent };
  }
}

function arrivalOf(host: Host, call: McpCall): McpArrival {
  const { storage, project } = host;
  const { key, requestId, caller, agent, tool, threadKey } = call;
  const { repeat_seconds, session_idle_seconds } = project.settings.mcp;
  const isRelayed = tool !== undefined;
  const named = threadKey === undefined ? [] : [threadKey];
  const scope = threadIdOf(host, agent, caller, named);
  // Keyed, since it outlives an erasure and arguments can be guessed.
  const fingerprint = storage.digest("mcp", scope, tool ?? "", canonicalJson(normalised(call)));
  const payload = isRelayed ? ({ tool, arguments: call.arguments } satisfies RelayedCall) : call.arguments;
  const { stored } = newRun(host, {
    key,
    requestId,
    origin: "mcp",
    route: `mcp:${agent.name}`,
    caller,
    fingerprint,
    agent,
    input: {
      payload,
      trace: call.trace,
      thread: threadKey === undefined ? undefined : { key: threadKey, history: !isRelayed },
    },
    thread: isRelayed || threadKey === undefined ? undefined : scope,
  });
  const isWrite = !isRelayed || agent.tools.get(tool)?.effect !== "read";
  const idleMs = Math.ceil(session_idle_seconds * 1000);
  return {
    ...stored,
    invocation: { ...stored.invocation, joins_as: isWrite ? fingerprint : null },
    repeatMs: call.hasOwnKey ? undefined : Math.ceil(repeat_seconds * 1000),
    readsAs: isWrite || call.hasOwnKey ? undefined : `read:${fingerprint}`,
    session: isRelayed ? { scope, newId: newOrderedId(), idleMs } : undefined,
  };
}

/** As the gate will read them, so that a default that is spelled out, or `"5"` for `5`, makes no other call. */
function normalised({ agent, tool, arguments: input }: McpCall): Json {
  return tool === undefined ? input : prepare(agent, { name: tool, input }, undefined).arguments;
}
