// Each run's steps in words, as they become durable.
import type { Decided, JournalEvent, Outcome, SuspensionCause } from "../../journal/events.ts";
import type { RunResult } from "../../journal/result.ts";
import type { Host } from "../../lifecycle/host.ts";
import type { Project } from "../../project/project.ts";
import { runUrl } from "../../project/run-url.ts";
import { type Json, memberOf, stringifyJson } from "../../protocol/json.ts";
import { parseJson, parseStoredJson } from "../../protocol/parse-json.ts";
import { isSettled, TRANSITIONS } from "../../protocol/states.ts";
import { textOfReply } from "../../providers/answer-text.ts";
import { visible } from "../../system/visible.ts";

const MAX_SHOWN_LENGTH = 300;

/** Text from callers, models and tools stays on its own line, and cannot move the cursor. */
export function say(text: string): void {
  console.log(`${new Date().toTimeString().slice(0, 8)}  ${visible(text)}`);
}

export function narrateRuns(host: Host): void {
  const { store } = host.storage;
  const tell = (key: string, step: string): void => say(`${key.slice(0, 8)}  ${step}`);
  host.runner.lines.on("stored", ({ invocation_id: key }, events) => {
    const link = runUrl(host.project.settings, key);
    for (const step of events.flatMap((event) => stepOf(event, link, host.project) ?? [])) tell(key, step);
  });
  store.events.on("transition", async ({ transition, key, reason }) => {
    const { to } = TRANSITIONS[transition];
    if (!isSettled(to)) return;
    const stored = await store.readRun(key).catch(() => undefined);
    const result = stored?.result ? parseStoredJson<RunResult>(stored.result) : undefined;
    const told = result && (result.status === "completed" ? shown(result.response) : result.detail);
    tell(key, `${to}${reason ? ` (${reason})` : ""}${told ? `: ${told}` : ""}`);
  });
}

function stepOf(event: JournalEvent, link: string | null, project: Project): string | undefined {
  switch (event.type) {
    case "started":
      return `${event.agent} started by ${event.route}, as run ${event.invocation_id}`;
    case "model_replied": {
      const text = event.reply.stop_reason === "end_turn" ? "" : textOfReply(event.reply).trim();
      return text ? `  the model says ${shown(text)}` : undefined;
    }
    case "model_failed":
      return `  the model call failed: ${event.detail} ${event.provider_message ?? ""}`;
    case "answer_rejected":
      return `  the answer missed its schema: ${shown(event.correction)}`;
    case "decided":
      return `  ${shown(event.tool, String)} ${shown(event.arguments)} ${rulingOf(event)}`;
    case "approval_requested":
      return `    decide it ${link ? `at ${link}` : "in the console"}, or run: sekisho approvals approve ${event.approval_id}`;
    case "approval_decided":
      return `    ${event.verdict}${event.approver ? ` by ${event.approver}` : ""}`;
    case "outcome":
      return `    ${outcomeOf(event)}`;
    case "suspended":
      return waitOf(event.cause, project);
    default:
      return undefined;
  }
}

function waitOf(cause: SuspensionCause, { provider, providers }: Project): string | undefined {
  const hasModel = provider !== undefined || providers.size > 0;
  return {
    approval: undefined,
    pause: "  waits until its agent is resumed",
    shutdown: "  waits until the server starts again",
    outage: hasModel
      ? "  waits, and will try again: its model or its agent is not available"
      : "  waits, and will try again. If it needs a model, put a key in .env, since none is configured",
  }[cause];
}

function rulingOf({ decision, policies, problem }: Decided): string {
  const by = policies.length > 0 ? ` by ${policies.join(", ")}` : "";
  if (decision === "deny") return `is refused${by}: ${problem?.detail}`;
  return decision === "allow" ? `is allowed${by}` : `is held for approval${by}`;
}

function outcomeOf(outcome: Outcome): string {
  if (outcome.result !== "ok")
    return `${outcome.result === "error" ? "failed" : "is in doubt"}: ${outcome.problem.detail}`;
  const parsed = parseJson(outcome.content);
  return `gave ${shown(parsed.ok ? (memberOf(parsed.value, "results") ?? parsed.value) : outcome.content)}`;
}

function shown(value: Json, write: (value: Json) => string = stringifyJson): string {
  const text = write(value);
  return text.length > MAX_SHOWN_LENGTH ? `${text.slice(0, MAX_SHOWN_LENGTH).toWellFormed()}…` : text;
}
