import type { VNode } from "preact";
import { CANCEL_CAUSES } from "../../../../src/problems/failure-reasons.ts";
import { type Json, memberOf } from "../../../../src/protocol/json.ts";
import type { RunDetail } from "../../../../src/protocol/operator.ts";
import { formatCount, formatDollars } from "../../format.ts";
import { toneOf } from "../../ui/badge.tsx";
import { Folded, Payload } from "../../ui/payload.tsx";
import { Text } from "../../ui/text.tsx";
import { EFFECTS } from "../inbox/wording.ts";
import { callStep, type Decisions, screenedStep } from "./call-steps.tsx";
import type { EventOf, RunEvent } from "./events.ts";
import type { Step } from "./step.ts";

const PAUSES = {
  approval: "Parked until someone decides",
  pause: "Parked while its agent is paused",
  outage: "Back in the queue, to wait out an outage",
  shutdown: "Back in the queue, because the server stopped",
};

/** The input, then a step for each signed event. An event's time is that of the line that holds it. */
export function stepsOf(run: RunDetail): (Step & { atMs: number })[] {
  const decisions: Decisions = new Map();
  const input: Step = { icon: "enter", title: "Input", body: <Input input={run.input} /> };
  const steps = [{ ...input, atMs: Date.parse(run.created_at) }];
  let expected = 0;
  let previous: RunEvent | undefined;
  for (const { sequence, timestamp, events } of run.journal) {
    const atMs = Date.parse(timestamp);
    if (sequence > expected) steps.push({ ...gapStep(expected, sequence), atMs });
    for (const event of events as RunEvent[]) {
      if (event.type === "resumed" && sequence === expected && previous?.type !== "suspended")
        steps.push({ ...LOST_PROCESS, atMs });
      steps.push({ ...stepOf(event, run, decisions), atMs });
      previous = event;
    }
    expected = sequence + 1;
  }
  if (run.line_count > expected)
    steps.push({ ...gapStep(expected, run.line_count), atMs: steps.at(-1)?.atMs ?? 0 });
  return steps;
}

const LOST_PROCESS: Step = {
  icon: "alert",
  tone: "warn",
  title: "Lost its process",
  aside: "its server died or lost the store, so it went back to the queue",
};

/** The lines from the sequence `from` up to `to`. People count them from 1. */
function gapStep(from: number, to: number): Step {
  const lines = to - from === 1 ? `Line ${to} is` : `Lines ${from + 1} to ${to} are`;
  return { icon: "alert", tone: "bad", title: `${lines} missing or changed`, aside: "and so not shown" };
}

function stepOf(event: RunEvent, run: RunDetail, decisions: Decisions): Step {
  switch (event.type) {
    case "started":
      return { icon: "play", title: "Started", aside: `in ${event.mode} mode` };
    case "turn_taken":
      return { icon: "play", title: "Its turn in the thread came" };
    case "resumed":
      return {
        icon: "play",
        title: "Resumed",
        aside: event.current && "under today's sources as well as its own",
      };
    case "reloaded":
      return {
        icon: "play",
        title: "The project was reloaded",
        aside: event.current && "so today's sources hold as well as its own",
      };
    case "cancelled":
      return {
        icon: "pause",
        tone: "warn",
        title: <Text>{`${event.cause === "superseded" ? "Superseded" : "Cancelled"} by ${event.by}`}</Text>,
        aside: CANCEL_CAUSES[event.cause].detail,
      };
    case "suspended":
      return { icon: "pause", tone: "warn", title: PAUSES[event.cause] };
    case "screened":
      return screenedStep(event);
    case "prompted":
      return promptStep(event, run);
    case "model_replied":
      return replyStep(event);
    case "model_failed":
      return modelFailureStep(event);
    case "shortened":
      return {
        icon: "speech",
        title: "Shortened tool results for the model",
        aside: `to fit a window of ${formatCount(event.context_tokens)} tokens`,
        body: <Folded label="Bytes kept, by call" value={event.kept_bytes} />,
      };
    case "prompt_undercounted":
      return {
        icon: "alert",
        tone: "warn",
        title: "The model server may have dropped part of the prompt",
        aside: `it counted ${formatCount(event.counted_tokens)} tokens of at least ${formatCount(event.least_tokens)}`,
      };
    case "answer_rejected":
      return {
        icon: "cross",
        tone: "warn",
        title: "The answer missed its schema",
        body: <Payload value={event.correction} />,
      };
    case "clock_read":
      return { icon: "clock", title: "Read the clock", aside: event.time };
    case "terminated":
      return endStep(event, run);
    default:
      return callStep(event, decisions);
  }
}

function Input({ input }: { input: Json }): VNode {
  const payload = memberOf(input, "payload");
  const extras = Object.entries({ facts: "Facts, as policies see them", headers: "Forwarded headers" });
  return (
    <>
      <Payload value={payload === undefined ? input : payload} />
      {extras.map(([member, label]) => {
        const value = memberOf(input, member);
        return value && Object.keys(value).length > 0 && <Folded label={label} value={value} />;
      })}
    </>
  );
}

function promptStep({ turn, model, provider, history }: EventOf<"prompted">, run: RunDetail): Step {
  const prompt = run.prompts.find((each) => each.turn === turn);
  const body = prompt && (
    <>
      <Folded label="System prompt" value={prompt.system} />
      {history && (
        <p class="hint">
          Earlier runs of its thread that the model was told of: {formatCount(history.length)}.
          {run.lacking_history.length > 0 && ` No longer stored: ${formatCount(run.lacking_history.length)}.`}
        </p>
      )}
      <Folded label="User message" value={prompt.user} />
    </>
  );
  return { icon: "speech", title: "Prompted", aside: <Text>{`${model} at ${provider}`}</Text>, body };
}

function replyStep({ turn, reply, provider, cost_usd }: EventOf<"model_replied">): Step {
  const { content, usage } = reply;
  const text = content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
  const tools = content.flatMap((block) => (block.type === "tool_use" ? block.name : []));
  const tokens = usage
    ? `${formatCount(usage.prompt_tokens)} tokens in, ${formatCount(usage.completion_tokens)} out`
    : "no usage reported";
  const facts = [
    tools.length > 0 && `asks for ${tools.join(", ")}`,
    tokens,
    cost_usd && formatDollars(cost_usd),
    provider,
  ];
  return {
    icon: "speech",
    tone: "busy",
    title: `Model turn ${turn}`,
    aside: <Text>{facts.filter(Boolean).join(" · ")}</Text>,
    body: text && <Payload value={text} />,
  };
}

function modelFailureStep({ turn, provider, kind, detail, provider_message }: EventOf<"model_failed">): Step {
  const body = (
    <>
      <p>
        <Text>{detail}</Text>
      </p>
      {provider_message && <Payload value={provider_message} />}
    </>
  );
  const title = <Text>{`Model turn ${turn} failed${provider ? ` at ${provider}` : ""}`}</Text>;
  return { icon: "cross", tone: "bad", title, aside: <code>{kind}</code>, body };
}

function endStep({ status, reason, effects }: EventOf<"terminated">, run: RunDetail): Step {
  const ENDINGS = {
    completed: { icon: "check", title: "Completed" },
    failed: { icon: "cross", title: "Failed" },
    unresolved: { icon: "alert", title: "Stopped as unresolved" },
  } as const;
  const response = memberOf(run.result, "response");
  return {
    ...ENDINGS[status],
    tone: toneOf(status),
    aside: reason ? `${reason} · ${EFFECTS[effects]}` : EFFECTS[effects],
    body: response !== undefined && <Payload value={response} />,
  };
}
