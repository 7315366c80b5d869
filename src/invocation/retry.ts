import { randomUUID } from "node:crypto";
import type { RunInput } from "../gate/run-log.ts";
import { newRequestId } from "../protocol/ids.ts";
import { openBlob } from "../store/blob.ts";
import type { Host } from "./host.ts";
import { type Attempt, inspectRun } from "./inspect.ts";
import { newRun, QUEUE_FULL, queueLimitsOf } from "./new-run.ts";

export interface Retry {
  invocation_id: string;
  retry_of: string;
}

/** Queues a new run, under today's agent, on the input of a detached one that failed and changed nothing. */
export async function retryRun(host: Host, key: string): Promise<Attempt<Retry>> {
  const { archive, project } = host;
  const inspected = await inspectRun(archive, key);
  if (!inspected.ok) return inspected;
  const { inspection, run, evidence } = inspected.value;
  const refuse = (detail: string): Attempt<Retry> => ({
    ok: false,
    failure: { code: "wrong_state", detail },
  });
  if (!inspection.detached)
    return refuse("This was a waiting call, whose caller was told and may have sent it again.");
  if (inspection.state !== "failed")
    return refuse(`Only a failed run can be retried, and this one is ${inspection.state}.`);
  if (!evidence) return refuse("The run's input has been pruned.");
  if (!evidence.ok) return { ok: false, failure: { code: "audit_mismatch", detail: evidence.fault } };
  if (inspection.effects !== "none")
    return refuse(`A retry could repeat this run's effects, which are ${inspection.effects}.`);
  const agent = project.agents.get(inspection.agent);
  if (!agent)
    return {
      ok: false,
      failure: {
        code: "agent_unavailable",
        detail: `The project no longer has the agent ${inspection.agent}.`,
      },
    };

  const { id, origin, route, caller, caller_id, fingerprint } = run.invocation;
  const inputHash = evidence.state.started?.input as string;
  const input = openBlob<RunInput>(inputHash, await archive.store.readBlob(id, inputHash));
  const newKey = randomUUID();
  const { redacted: _, ...retry } = newRun(host, {
    key: newKey,
    requestId: newRequestId(newKey),
    origin,
    route,
    caller: { name: caller, id: caller_id },
    fingerprint,
    agent,
    input,
    retryOf: key,
  });
  const queued = await archive.store.enqueueRetry(retry, queueLimitsOf(host));
  if (queued === "full") return { ok: false, failure: QUEUE_FULL };
  return { ok: true, value: { invocation_id: queued.key, retry_of: key } };
}
