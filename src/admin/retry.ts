import { randomUUID } from "node:crypto";
import { redactAgain } from "../admission/large-body.ts";
import { newRun, QUEUE_FULL, queueLimitsOf } from "../admission/new-run.ts";
import type { Host } from "../lifecycle/host.ts";
import { examineContent } from "../lifecycle/storage.ts";
import type { ProblemCode } from "../problems/catalogue.ts";
import type { Attempt } from "../problems/render.ts";
import { newRequestId } from "../protocol/ids.ts";
import { JsonText } from "../protocol/json.ts";
import { parseInput } from "../run/stored-input.ts";
import { inspectRun } from "./inspect.ts";

interface Retry {
  invocation_id: string;
  retry_of: string;
}

/**
 * Queues a new run, under today's agent, on the input of a detached one that ended and changed nothing.
 * Where it has been retried already, this gives that run and not `newKey`.
 */
export async function retryRun(host: Host, key: string, newKey = randomUUID()): Promise<Attempt<Retry>> {
  const { storage, project } = host;
  const inspected = await inspectRun(storage, key);
  if (!inspected.ok) return inspected;
  const { inspection, run, evidence } = inspected.value;
  const { detached, state, effects, resolution, pruned_at } = inspection;
  if (!detached)
    return refusal(
      "wrong_state",
      "This was a waiting call, whose caller was told and may have sent it again.",
    );
  if (run.invocation.origin === "mcp")
    return refusal("wrong_state", "This call came through MCP, and its client may have sent it again.");
  if (state !== "failed" && resolution?.outcome !== "no_effects") {
    const found = resolution ? `reconciled as ${resolution.outcome}` : state;
    const detail = `Only a failed run, or one reconciled as no_effects, can be retried, and this one is ${found}.`;
    return refusal("wrong_state", detail);
  }
  if (pruned_at !== null) return refusal("wrong_state", "The run's input has been pruned.");
  if (evidence?.ok === false) return refusal("audit_mismatch", evidence.fault);
  if (state === "failed" && effects !== "none")
    return refusal("wrong_state", `A retry could repeat this run's effects, which are ${effects}.`);

  // Policies will judge the new run by its caller, so that comes from what was signed, if the run started.
  const started = evidence?.state.started ?? { ...run.invocation, input: run.invocation.input_hash };
  const agent = project.agents.get(started.agent);
  if (!agent) return refusal("agent_unavailable", `The project no longer has the agent ${started.agent}.`);
  const text = await examineContent(storage, run.invocation.id, started.input, String);
  if (!text.ok) return refusal("audit_mismatch", text.fault);
  const input = await parseInput(text.value);
  const large =
    input.payload instanceof JsonText
      ? await redactAgain(started.origin, input, host.deployments.redactor)
      : undefined;

  const { stored: retry } = newRun(host, {
    key: newKey,
    requestId: newRequestId(newKey),
    origin: started.origin,
    route: started.route,
    caller: { name: started.caller, id: started.caller_id },
    fingerprint: started.fingerprint,
    agent,
    input: { ...input, payload: large?.payload ?? input.payload },
    description: large?.description,
    retryOf: key,
    thread: started.thread ?? undefined,
  });
  const queued = await storage.store.enqueueRetry(retry, queueLimitsOf(host));
  if (queued === "full") return { ok: false, failure: QUEUE_FULL };
  return { ok: true, value: { invocation_id: queued.key, retry_of: key } };
}

function refusal(code: ProblemCode, detail: string): Attempt<never> {
  return { ok: false, failure: { code, detail } };
}
