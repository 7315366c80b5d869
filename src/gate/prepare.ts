import type { FieldError } from "../problems/problem.ts";
import { type ToolProblem, toolProblem } from "../problems/tool-problems.ts";
import type { Agent } from "../project/agent.ts";
import {
  canonicalJson,
  isJsonObject,
  type Json,
  type JsonObject,
  memberOf,
  stringifyJson,
} from "../protocol/json.ts";
import { didYouMean } from "../protocol/suggest.ts";
import { sha256 } from "../system/hash.ts";
import { IS_BOUND, prepareCall } from "../toolclad/prepare-call.ts";
import type { PreparedCall, Tool } from "../toolclad/tool.ts";
import { bindArguments } from "./bind.ts";

export const PUBLISH = "publish";
export const TOPIC_PREFIX = "topic://";
const MAX_MESSAGE_BYTES = 256 * 1024;

/** A call as a model or a script asks for it. */
export interface Proposal {
  name: string;
  input: Json;
  /** What was wrong, where the arguments were not JSON. */
  malformed?: string;
}

export interface Identified {
  name: string;
  arguments: Json;
  /** Equal for calls of one tool with equal arguments. */
  fingerprint: string;
}

export type ToolCall = Identified & { kind: "tool"; tool: Tool; prepared: PreparedCall };
export type Publication = Identified & { kind: "publish"; topic: string; message: Json };
export type ValidCall = ToolCall | Publication;
export type Prepared = ValidCall | (Identified & { kind: "invalid"; problem: ToolProblem });

export function identityOf(name: string, args: Json): Identified {
  return { name, arguments: args, fingerprint: sha256(canonicalJson([name, args])) };
}

/** The gate's first step: validates a proposal, normalises its arguments and fills in those that are bound. */
export function prepare(
  agent: Agent,
  { name, input, malformed }: Proposal,
  facts: JsonObject | undefined,
): Prepared {
  const identify = (args: Json): Identified => identityOf(name, args);
  const refuse = (problem: ToolProblem): Prepared => ({ kind: "invalid", ...identify(input), problem });
  const refuseFields = (errors: FieldError[]): Prepared => {
    const detail = `The arguments of ${name} have ${errors.length === 1 ? "a problem" : `${errors.length} problems`}, listed in errors.`;
    return refuse(toolProblem("invalid_arguments", detail, { errors }));
  };

  const tool = agent.toolbox.tools.get(name);
  if (!tool && name !== PUBLISH) {
    return refuse(
      toolProblem("unknown_tool", `No tool has this name.${didYouMean(name, agent.tools.keys())}`),
    );
  }
  if (malformed !== undefined) {
    return refuseFields([
      { field: "", code: "malformed_json", message: `The arguments are not JSON: ${malformed}`, example: {} },
    ]);
  }
  if (tool) {
    const bound = bindArguments(agent, tool, facts);
    if (!bound.ok) return refuse(toolProblem("policy_denied", bound.reason));
    const preparation = prepareCall(tool, input, bound.values);
    if (!preparation.ok) {
      // The model cannot correct a bound value that is unfit for its place, such as ".." in a URL.
      const unfit = preparation.errors.find(
        ({ field, code }) => Object.hasOwn(bound.values, field) && code !== IS_BOUND.code,
      );
      if (!unfit) return refuseFields(preparation.errors);
      return refuse(toolProblem("policy_denied", `A bound argument does not fit: ${unfit.message}`));
    }
    return { kind: "tool", ...identify(preparation.call.arguments), tool, prepared: preparation.call };
  }
  const errors = publicationErrors(input, TOPIC_PREFIX + (agent.inline.topics[0] ?? "name"));
  if (errors.length > 0) return refuseFields(errors);
  const { topic: written, message } = input as JsonObject & { topic: string; message: Json };
  const topic = written.startsWith(TOPIC_PREFIX) ? written.slice(TOPIC_PREFIX.length) : written;
  return { kind: "publish", ...identify({ topic: TOPIC_PREFIX + topic, message }), topic, message };
}

function publicationErrors(input: Json, exampleTopic: string): FieldError[] {
  const errors: FieldError[] = [];
  const message = memberOf(input, "message");
  const example = { summary: "What happened" };
  if (typeof memberOf(input, "topic") !== "string") {
    errors.push({
      field: "topic",
      code: "required",
      message: "topic must be a string.",
      example: exampleTopic,
    });
  }
  if (message === undefined) {
    errors.push({ field: "message", code: "required", message: "message is required.", example });
  } else if (Buffer.byteLength(stringifyJson(message)) > MAX_MESSAGE_BYTES) {
    errors.push({
      field: "message",
      code: "too_long",
      message: `message is over ${MAX_MESSAGE_BYTES} bytes.`,
      example,
    });
  }
  for (const field of Object.keys(isJsonObject(input) ? input : {})) {
    if (field === "topic" || field === "message") continue;
    errors.push({
      field: field.slice(0, 64),
      code: "unknown_argument",
      message: "Remove this argument.",
      example: null,
    });
  }
  return errors;
}
