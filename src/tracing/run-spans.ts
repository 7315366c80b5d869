// A run as spans, named by the GenAI conventions.
import {
  type Attributes,
  type Context,
  defaultTextMapGetter,
  defaultTextMapSetter,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  type SpanOptions,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { W3CTraceContextPropagator } from "@opentelemetry/core";
import type { RunInput } from "../gate/run-log.ts";
import { toolNameOf } from "../journal/activity.ts";
import type { JournalEvent, Started } from "../journal/events.ts";
import type { CallRecord, RunState } from "../journal/run-state.ts";
import type { TraceContext } from "../protocol/trace-context.ts";
import type { Usage } from "../providers/provider.ts";
import type { RunTrace } from "../run/trace.ts";
import type { Clock } from "../system/clock.ts";
import { finishReasonOf, inputMessages, outputMessages, type RecordContent, textParts } from "./content.ts";

/** With `idsFrom`, the same text always gives the same ids. */
export type StartSpan = (name: string, options: SpanOptions, parent?: Context, idsFrom?: string) => Span;

const propagator = new W3CTraceContextPropagator();

/**
 * Each stretch of a run starts the run's span anew, with the same ids and start, and only the stretch that settles
 * the run ends it. So it is sent once, and covers every wait.
 */
export function followRun(
  { startSpan, recordContent, clock }: { startSpan: StartSpan; recordContent: RecordContent; clock: Clock },
  state: RunState,
  input: RunInput,
  acceptedAtMs: number,
): RunTrace {
  const started = state.started as Started;
  const caller = propagator.extract(ROOT_CONTEXT, input.trace ?? {}, defaultTextMapGetter);
  const opening = { startTime: acceptedAtMs, attributes: attributesOfRun(started) };
  const root = startSpan(`invoke_agent ${started.agent}`, opening, caller, started.run_id);
  const inRun = trace.setSpan(ROOT_CONTEXT, root);
  const toolSpans = new Map<string, Span>();
  const recordOf = (call: string): CallRecord => state.calls.get(call) as CallRecord;

  const start = (name: string, attributes: Attributes, more?: SpanOptions): Span =>
    startSpan(name, { attributes, startTime: clock.now(), ...more }, inRun);

  function end(span: Span, errorType?: string): void {
    if (errorType) span.setAttribute("error.type", errorType).setStatus({ code: SpanStatusCode.ERROR });
    span.end(clock.now());
  }

  function startTool(call: string): Span {
    const { decided } = recordOf(call);
    const tool = toolNameOf(recordOf(call));
    const span = start(`execute_tool ${tool}`, {
      "gen_ai.operation.name": "execute_tool",
      "gen_ai.tool.name": tool,
      "gen_ai.tool.call.id": call,
      "gen_ai.tool.type": "extension",
      "sekisho.decision": decided.decision,
      "sekisho.policies": decided.policies,
    });
    recordContent(span, "tool.call.arguments", () => decided.arguments);
    return span;
  }

  function recorded(event: JournalEvent): void {
    if (event.type === "decided" && event.decision === "deny") {
      end(startTool(event.call), event.problem?.code ?? "policy_denied");
    } else if (event.type === "approval_decided") {
      const { decided, requestedAtMs } = recordOf(event.call);
      const attributes = {
        "sekisho.approval.id": event.approval_id,
        "sekisho.approval.verdict": event.verdict,
      };
      end(start(`await_approval ${decided.tool}`, attributes, { startTime: requestedAtMs }));
    } else if (event.type === "outcome") {
      const span = toolSpans.get(event.call);
      if (!span) return;
      toolSpans.delete(event.call);
      if (event.result === "ok") recordContent(span, "tool.call.result", () => event.content);
      else span.setAttribute("sekisho.effects", event.problem.effects);
      end(span, event.result === "ok" ? undefined : event.problem.code);
    } else if (event.type === "suspended" || event.type === "terminated") {
      // A read that a stop dropped gets no outcome.
      for (const span of toolSpans.values()) end(span, "stopped");
    }
  }

  return {
    recorded,
    modelCalled(provider, request) {
      const attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": request.model,
        "gen_ai.request.max_tokens": request.maxOutputTokens,
      };
      const span = start(`chat ${request.model}`, attributes, { kind: SpanKind.CLIENT });
      recordContent(span, "system_instructions", () => textParts(request.system));
      recordContent(span, "input.messages", () => inputMessages(request));
      return (outcome) => {
        span.setAttributes(attributesOfUsage(outcome.ok ? outcome.reply.usage : outcome.failure.usage));
        if (!outcome.ok) return end(span, outcome.failure.kind);
        span.setAttribute("gen_ai.response.finish_reasons", [finishReasonOf(outcome.reply)]);
        recordContent(span, "output.messages", () => outputMessages(outcome.reply));
        end(span);
      };
    },
    toolCalled(call) {
      const span = startTool(call);
      toolSpans.set(call, span);
      const carrier = {};
      propagator.inject(trace.setSpan(ROOT_CONTEXT, span), carrier, defaultTextMapSetter);
      return carrier as TraceContext;
    },
    settled() {
      const { status, reason, effects } = state.terminated ?? {};
      root.setAttributes({ "sekisho.status": status, "sekisho.effects": effects });
      end(root, reason);
    },
  };
}

function attributesOfRun({
  agent,
  agent_id,
  thread,
  session,
  invocation_id,
  request_id,
  route,
}: Started): Attributes {
  return {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": agent,
    "gen_ai.agent.id": agent_id,
    "gen_ai.conversation.id": thread ?? session,
    "sekisho.invocation_id": invocation_id,
    "sekisho.request_id": request_id,
    "sekisho.route": route,
  };
}

function attributesOfUsage(usage: Usage | undefined): Attributes {
  return {
    "gen_ai.usage.input_tokens": usage?.prompt_tokens,
    "gen_ai.usage.output_tokens": usage?.completion_tokens,
    "gen_ai.usage.cache_read.input_tokens": usage?.cached_tokens,
  };
}
