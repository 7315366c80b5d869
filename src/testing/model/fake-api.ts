import type { IncomingHttpHeaders } from "node:http";
import { isJsonObject, type Json, type JsonObject, stringifyJson } from "../../protocol/json.ts";
import { parseJson } from "../../protocol/parse-json.ts";
import type { ToolSchema, Usage } from "../../providers/provider.ts";
import { objectsIn, textAt } from "../../providers/wire-format.ts";
import type { Conversation, ModelServerOptions, ModelStep } from "./script.ts";

/** A reply of the model, as a later request repeats it. */
export interface PastReply {
  calls: Omit<Conversation["calls"][number], "turn">[];
  opaque: string | undefined;
}

export interface ReadRequest extends Pick<Conversation, "system" | "user" | "tools"> {
  replies: PastReply[];
  /** Set where the last message is the model's own, which is valid only after a pause. */
  continuesReply?: boolean;
  /** Set where the server would force the reply into an output schema, so that it could hold no call. */
  forbidsCalls?: boolean;
  /** Set where reasoning is signed over the messages before it, and may be left out once those have changed. */
  signsHistory?: boolean;
}

/** A step with its defaults filled in. */
export interface FilledStep extends Pick<ModelStep, "text" | "stop" | "opaque"> {
  turn: number;
  calls: { id: string; name: string; arguments: string }[];
  usage: Usage | null;
}

/** The server's side of one API. */
export interface FakeApi {
  basePath: string;
  path: string;
  env(url: string, apiKey: string, model: string): Record<string, string>;
  /** Throws a `Rejection` where the real API would refuse. */
  read(body: JsonObject, headers: IncomingHttpHeaders, dialect: ModelServerOptions["dialect"]): ReadRequest;
  reply(filled: FilledStep, request: JsonObject): object;
  errorBody(status: number, message: string): object;
}

export class Rejection extends Error {
  readonly status: number;

  constructor(message: string, status = 400) {
    super(message);
    this.status = status;
  }
}

export function demand(condition: unknown, message: string, status?: number): asserts condition {
  if (!condition) throw new Rejection(message, status);
}

export function demandOnly(body: JsonObject, known: ReadonlySet<string>): void {
  for (const name of Object.keys(body)) demand(known.has(name), `Unsupported parameter: ${name}.`);
}

export function demandList(value: Json | undefined, name: string): JsonObject[] {
  demand(Array.isArray(value) && value.length > 0, `${name} must be a list that is not empty.`);
  demand(value.every(isJsonObject), `${name} must hold only objects.`);
  return value;
}

export function demandText(value: Json | undefined, name: string): string {
  const text = textAt(value, name);
  demand(text, `${name} must be a string that is not empty.`);
  return text;
}

export function demandTool(tool: Json | undefined, schemaName: string): ToolSchema {
  const name = demandText(tool, "name");
  demand(/^[\w-]{1,64}$/.test(name), `The tool name ${name} must be 1 to 64 letters, digits, _ or -.`);
  const parameters = (tool as JsonObject)[schemaName];
  demand(
    isJsonObject(parameters) && parameters.type === "object",
    `${name}: ${schemaName} must be of type object.`,
  );
  return { name, description: textAt(tool, "description") ?? "", parameters };
}

/** The text of a string, or of a list of text parts. */
export function contentText(content: Json | undefined): string {
  if (typeof content === "string") return content;
  return objectsIn(content)
    .map((part) => textAt(part, "text"))
    .join("");
}

/** Matches results to the calls that wait for them. */
export class OpenCalls {
  readonly #waiting = new Map<string, PastReply["calls"][number]>();

  open(reply: PastReply, id: string, name: string, input: Json): void {
    demand(!this.#waiting.has(id), `The call id ${id} is repeated.`);
    const call = { id, name, input, result: "" };
    this.#waiting.set(id, call);
    reply.calls.push(call);
  }

  answer(id: string, content: Json | undefined): void {
    const call = this.#waiting.get(id);
    demand(call, `The result for ${id} answers no open call of the message before it.`);
    call.result = contentText(content);
    this.#waiting.delete(id);
  }

  demandAnswered(): void {
    const [id] = this.#waiting.keys();
    demand(id === undefined, `The call ${id} has no result.`);
  }
}

/** Arguments as a value, or `undefined` where their text is not JSON. */
export function parseArguments(text: string): Json | undefined {
  const parsed = parseJson(text);
  return parsed.ok ? parsed.value : undefined;
}

export function filledStepOf(step: ModelStep, turn: number): FilledStep {
  const calls = (step.calls ?? []).map((call, index) => ({
    // Nine letters and digits suit every dialect.
    id: call.id ?? `t${String(turn).padStart(3, "0")}c${String(index).padStart(4, "0")}`,
    name: call.name,
    arguments: call.arguments ?? stringifyJson(call.input ?? {}),
  }));
  const usage = step.usage === undefined ? { prompt_tokens: 10, completion_tokens: 5 } : step.usage;
  return { text: step.text, stop: step.stop, opaque: step.opaque, turn, calls, usage };
}
