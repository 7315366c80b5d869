import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ToolProblem } from "../../../../src/problems/tool-problems.ts";
import { isJsonObject, type Json, memberOf } from "../../../../src/protocol/json.ts";
import { parseJson } from "../../../../src/protocol/parse-json.ts";
import { formatCount, formatDate } from "../../format.ts";
import { toneOf } from "../../ui/badge.tsx";
import { Names } from "../../ui/facts.tsx";
import { Folded, Payload } from "../../ui/payload.tsx";
import { Text } from "../../ui/text.tsx";
import type { CallEvent, EventOf, Ruling } from "./events.ts";
import type { Step } from "./step.ts";

/** The latest decision on each call, which alone names its tool. */
export type Decisions = Map<string, EventOf<"decided">>;

const DECISIONS = { allow: "allowed", deny: "denied", ask: "needs approval" };
const VERDICTS = { approved: "Approved", denied: "Declined", expired: "Nobody decided in time" };

export function callStep(event: CallEvent, decisions: Decisions): Step {
  const earlier = decisions.get(event.call);
  const tool = <Tool name={earlier?.tool ?? event.call} />;
  switch (event.type) {
    case "decided":
      decisions.set(event.call, event);
      return decisionStep(event, earlier?.fingerprint === event.fingerprint);
    case "approval_requested":
      return {
        icon: "person",
        tone: "warn",
        title: "Asked for approval",
        aside: `until ${formatDate(Date.parse(event.expires_at))}`,
      };
    case "approval_decided":
      return verdictStep(event);
    case "intent":
      return {
        icon: "prompt",
        title: <>Calling {tool}</>,
        aside: (
          <>
            {event.effect} · <code>{event.idempotency_key}</code>
            {event.left_out && <Text>{` · without ${event.left_out.join(", ")}`}</Text>}
          </>
        ),
      };
    case "published":
      return { icon: "enter", title: "Published", aside: <Text>{`to ${event.topic}`}</Text> };
    case "outcome":
      return outcomeStep(event, tool);
  }
}

export function screenedStep(event: EventOf<"screened">): Step {
  return {
    icon: "shield",
    tone: event.decision === "allow" ? "plain" : "bad",
    title: `${event.action === "llm" ? "Inference" : "Answer"} ${DECISIONS[event.decision]}`,
    aside: <Grounds ruling={event} />,
  };
}

function decisionStep(event: EventOf<"decided">, isRepeat: boolean): Step {
  return {
    icon: "shield",
    tone: toneOf(event.decision),
    title: (
      <>
        {event.call.endsWith(".confirm") && "To look for its effect: "}
        <Tool name={event.tool} /> {DECISIONS[event.decision]}
      </>
    ),
    aside: <Grounds ruling={event} />,
    body: (!isRepeat || event.problem) && (
      <>
        {!isRepeat && <Payload value={event.arguments} />}
        {event.problem && <ToolTrouble problem={event.problem} />}
      </>
    ),
  };
}

function verdictStep({ verdict, approver, reason }: EventOf<"approval_decided">): Step {
  return {
    icon: "person",
    tone: toneOf(verdict),
    title: VERDICTS[verdict],
    aside: approver && <Text>{`by ${approver}`}</Text>,
    body: reason && <Payload value={reason} />,
  };
}

function outcomeStep(event: EventOf<"outcome">, tool: VNode): Step {
  if (event.result === "ok") {
    return {
      icon: "check",
      tone: "good",
      title: event.confirmed_by ? <>{tool} is confirmed: its effect was found</> : <>{tool} returned</>,
      aside:
        event.cut &&
        `${formatCount(event.cut.bytes)} bytes, of which the model saw this much${event.cut.kept ? " and can read the rest" : ""}`,
      body: <Result content={event.content} />,
    };
  }
  const body = <ToolTrouble problem={event.problem} />;
  return event.result === "error"
    ? { icon: "cross", tone: "bad", title: <>{tool} failed</>, body }
    : { icon: "alert", tone: "doubt", title: <>{tool} is in doubt</>, body };
}

function Tool({ name }: { name: string }): VNode {
  return (
    <code>
      <Text>{name}</Text>
    </code>
  );
}

function Grounds({ ruling: { policies, errors = [] } }: { ruling: Ruling }): VNode {
  return (
    <>
      {policies.length > 0 && (
        <>
          by <Names of={policies} />{" "}
        </>
      )}
      {errors.length > 0 && (
        <>
          could not evaluate <Names of={errors} />
        </>
      )}
    </>
  );
}

function Result({ content }: { content: string }): VNode {
  const parsed = useMemo(() => parseJson(content), [content]);
  const whole = parsed.ok ? parsed.value : content;
  const results = memberOf(whole, "results");
  if (results === undefined) return <Payload value={whole} />;
  return (
    <>
      <Headers of={memberOf(whole, "http_headers")} />
      <Payload value={results} />
      <Folded label="All that the agent was given" value={whole} />
    </>
  );
}

function Headers({ of }: { of: Json | undefined }): VNode {
  return (
    <>
      {Object.entries(isJsonObject(of) ? of : {}).map(([name, value]) => (
        <p class="hint">
          <Text>{`${name}: ${value}`}</Text>
        </p>
      ))}
    </>
  );
}

function ToolTrouble({ problem }: { problem: ToolProblem }): VNode {
  return (
    <>
      <p>
        <code>{problem.code}</code> <Text>{problem.detail}</Text>
      </p>
      {problem.errors?.map(({ field, message }) => (
        <p class="hint">
          <Text>{`${field}: ${message}`}</Text>
        </p>
      ))}
      <Headers of={problem.untrusted_http_headers} />
      {problem.untrusted_tool_output !== undefined && <Payload value={problem.untrusted_tool_output} />}
    </>
  );
}
