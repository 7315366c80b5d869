import type { RunInput } from "../gate/run-log.ts";
import type { Origin } from "../journal/events.ts";
import type { Host } from "../lifecycle/host.ts";
import type { NewRun } from "../lifecycle/runner.ts";
import type { Agent } from "../project/agent.ts";
import type { Layout } from "../project/project.ts";
import { newOrderedId } from "../protocol/ids.ts";
import { type JsonObject, JsonText } from "../protocol/json.ts";
import { defaultLabels } from "../protocol/labels.ts";
import { blobOf } from "../store/blob.ts";
import type { QueueLimits } from "../store/operations/queue.ts";
import type { Description } from "../store/records.ts";
import { describeInput, withThreadKey } from "./summary.ts";

export interface Caller {
  /** As policies see it. */
  name: string;
  /** Whose key it is. Only a named caller's stays the same when its credential changes. */
  id: string;
}

export interface RunRequest {
  key: string;
  requestId: string;
  origin: Origin;
  route: string;
  caller: Caller;
  fingerprint: string;
  agent: Agent;
  input: RunInput;
  /** From the job that read a large input. */
  description?: Description;
  retryOf?: string;
  /** From `threadIdOf`. */
  thread?: string;
}

/** Each caller has its own threads with each agent, so no key can reach another's. */
export function threadIdOf({ storage }: Host, agent: Agent, caller: Caller, key: string[]): string {
  return storage.digest("thread", agent.name, caller.id, ...key);
}

/** The one place where input enters, so it is redacted here, once, for the journal and the model alike. */
export function newRun({ deployments, storage }: Host, request: RunRequest): NewRun {
  const { agent, caller, description } = request;
  const { payload, headers, facts, thread, trace } = request.input;
  const { json: redact } = deployments.redactor;
  const redacted: RunInput = {
    // The job that made a large payload's text has redacted it.
    payload: payload instanceof JsonText ? payload : redact(payload),
    headers: headers && (redact(headers) as Record<string, string>),
    facts: facts && (redact(facts) as JsonObject),
    thread: thread && { ...thread, key: deployments.redactor.text(thread.key) },
    trace: deployments.project.tracing && trace,
    labels: labelsOnArrival(deployments.project, request),
  };
  const input = blobOf(redacted);
  const stored = {
    input,
    sources: agent.blobs.filter((blob) => !storage.storedSources.has(blob)),
    invocation: {
      key: request.key,
      run_id: newOrderedId(),
      request_id: request.requestId,
      agent: agent.name,
      origin: request.origin,
      route: request.route,
      caller: caller.name,
      caller_id: caller.id,
      fingerprint: request.fingerprint,
      definition: JSON.stringify(agent.definition),
      input_hash: input.hash,
      input_bytes: Buffer.byteLength(input.body),
      retry_of: request.retryOf ?? null,
      thread: request.thread ?? null,
      ...(description ? withThreadKey(description, redacted) : describeInput(request.origin, redacted)),
    },
  };
  return { stored, agent, input: redacted };
}

/** Those of the run's hook or named caller, unless they are the default. A retry keeps those of its input too. */
export function labelsOnArrival(
  { hooks, settings }: Layout,
  {
    origin,
    caller,
    input,
    retryOf,
  }: Pick<RunRequest, "origin" | "input" | "retryOf"> & { caller: Pick<Caller, "name"> },
): string[] | undefined {
  const usual = defaultLabels(origin);
  const source =
    origin === "hook"
      ? hooks.find((hook) => caller.name === `hook:${hook.settings.name}`)?.settings
      : Object.entries(settings.callers).find(([name]) => caller.name === `caller:${name}`)?.[1];
  const kept = retryOf === undefined ? [] : (input.labels ?? usual);
  const labels = [...new Set([...(source?.labels ?? usual), ...kept])].sort();
  return labels.join() === usual.join() ? undefined : labels;
}

export function queueLimitsOf({ project }: Host): QueueLimits {
  return { runs: project.settings.queue.max_runs, bytes: project.settings.queue.max_bytes };
}

export const QUEUE_FULL = {
  code: "queue_full",
  detail: "This route's queue holds as many runs or bytes as [queue] allows, so nothing was stored.",
} as const;
