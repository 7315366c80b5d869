// What policies will be shown of a call, with an `Unknown` wherever that depends on the call itself.
import { TOPIC_PREFIX } from "../gate/prepare.ts";
import { invocationOf } from "../policy/cedar/request.ts";
import { contextShape, type RecordShape, recordOf } from "../policy/cedar/shape.ts";
import type { Agent } from "../project/agent.ts";
import { bindingsOf } from "../project/bindings.ts";
import type { Tool } from "../toolclad/tool.ts";
import { isRecordShape } from "../toolclad/value-shape.ts";
import { checkBoundValue } from "../toolclad/values.ts";
import { ANY_JWT, type Entrance } from "./entrances.ts";
import { type Term, type TermRecord, Unknown } from "./terms.ts";

export type Subject = { kind: "tool"; name: string; tool: Tool } | { kind: "publish"; topic: string };

/** The labels that a run holds. Where they can combine in too many ways, only some are known. */
export type HeldLabels = string[] | Unknown;

export type Scope = TermRecord & { context: TermRecord };

/** For a value made of several arguments. A test of it limits none of them, since another can make up for it. */
export const MANY_ARGUMENTS = ["*", "**"];

/** An inline rule's whole scope. Cedar reads its `context`, with the labels added. */
export function scopeOf(agent: Agent, entrance: Entrance, subject: Subject, approved: boolean): Scope {
  const tool = subject.kind === "tool" ? subject.tool : undefined;
  const fingerprint = new Unknown("fingerprint", { arguments: MANY_ARGUMENTS });
  const invocation: TermRecord =
    subject.kind === "publish"
      ? {
          arguments: {
            topic: TOPIC_PREFIX + subject.topic,
            message: new Unknown("message", { arguments: ["message"] }),
          },
        }
      : {
          ...invocationOf(subject.tool, { arguments: {}, resolved: {} }, "", agent.sourceHash),
          fingerprint,
          arguments: argumentsOf(agent, subject.tool),
          resolved: new Unknown("resolved", { arguments: MANY_ARGUMENTS }),
        };
  // Whatever else the context has, such as the totals, is unknown.
  const {
    approved_fingerprint,
    labels: _labels,
    ...rest
  } = unknownsOf(contextShape(recordOf({}), tool), ["context"]);
  const facts = Object.entries(entrance.facts).map(([name, { optional }]) => [
    name,
    new Unknown(`event.${name}`, { isOptional: optional }),
  ]);
  const context = {
    ...rest,
    ...(tool && { invocation }),
    caller: entrance.caller === ANY_JWT ? new Unknown("caller", { prefix: "jwt:" }) : entrance.caller,
    event: Object.fromEntries(facts),
    has_human_approval: approved,
    ...(approved && approved_fingerprint && { approved_fingerprint: fingerprint }),
  };
  return { input: new Unknown("input"), principal: agent.name, invocation, context };
}

function unknownsOf(shape: RecordShape, path: string[]): TermRecord {
  const members = [...shape].map(([name, member]): [string, Term] => {
    const inner = [...path, name];
    if (isRecordShape(member.shape) && !member.optional) return [name, unknownsOf(member.shape, inner)];
    const traits = { isOptional: member.optional, arguments: path.at(-1) === "totals" ? [name] : [] };
    return [name, new Unknown(JSON.stringify(inner), traits)];
  });
  return Object.fromEntries(members);
}

function argumentsOf({ settings }: Agent, tool: Tool): TermRecord {
  const bindings = bindingsOf(settings, tool);
  const members = tool.arguments.map(({ name, kind, always }): [string, Term] => {
    const [binding, spec] = [bindings.get(name), tool.specs.get(name)];
    const value = spec && binding && "value" in binding ? checkBoundValue(spec, binding.value) : undefined;
    // Any other kind of value is spelt differently for Cedar and for inline rules.
    const isPlain = kind === "integer" ? Number.isSafeInteger(value) : typeof value === kind;
    const traits = binding ? {} : { arguments: [name], isOptional: !always };
    return [name, isPlain ? (value as Term) : new Unknown(`arguments.${name}`, traits)];
  });
  return Object.fromEntries(members);
}
