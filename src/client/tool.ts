import { canonicalJson, isJsonObject, type JsonObject, stringifyJson } from "../protocol/json.ts";
import { parseJson } from "../protocol/parse-json.ts";
import {
  blockedBy,
  forModel,
  invalidArguments,
  type ModelProblem,
  memberErrors,
  repeated,
} from "./for-model.ts";
import type { Outcome } from "./outcome.ts";
import { pause } from "./pause.ts";
import type { Settings } from "./settings.ts";
import { Task } from "./task.ts";

type InputSchema = JsonObject & { type: "object" };

/** What `client.tool` takes. */
export interface ToolOptions {
  name: string;
  /** What the agent does, for the model. */
  description: string;
  /** The arguments, which are sent as the request's body. Default: one string, `prompt`. */
  inputSchema?: InputSchema;
  /** Start each run detached, so that it outlives a lost connection. */
  detached?: boolean;
  /** Put every call in this thread, so that the agent remembers the earlier ones. */
  thread?: string;
}

/** What one call of an `AgentTool` gives. */
export interface ToolResult {
  ok: boolean;
  /** JSON text for the model: `{ response }`, or a compact problem. */
  content: string;
  /** For your own code. Absent where no request was made. */
  outcome?: Outcome;
}

interface FunctionDefinition {
  name: string;
  description: string;
  parameters: InputSchema;
}

/** An agent as a tool for a model, for one conversation. */
export interface AgentTool {
  name: string;
  /** An entry for `tools` in Chat Completions, Responses and Anthropic Messages. */
  definitions: {
    chat: { type: "function"; function: FunctionDefinition };
    responses: { type: "function"; strict: false } & FunctionDefinition;
    anthropic: { name: string; description: string; input_schema: InputSchema };
  };
  /** Takes the model's arguments, as JSON text or as an object. Equal arguments are one task, with one key. */
  call(input: unknown, options?: { signal?: AbortSignal }): Promise<ToolResult>;
}

/** What is known of one task between the model's calls. */
interface Entry {
  task: Task;
  pending?: Promise<ToolResult>;
  problem?: ModelProblem;
  notBeforeMs: number;
}

const PROMPT_ONLY: InputSchema = {
  type: "object",
  properties: {
    prompt: { type: "string", description: "The task, with all that the agent needs to do it." },
  },
  required: ["prompt"],
  additionalProperties: false,
};
const REPLAYED = "This task had already run. This is its stored answer, and nothing ran again.";

export function createTool(settings: Settings, options: ToolOptions): AgentTool {
  const { name, description, inputSchema = PROMPT_ONLY } = options;
  if (!/^[\w-]{1,64}$/.test(name ?? ""))
    throw new TypeError("name must be 1 to 64 letters, digits, underscores or hyphens.");
  if (inputSchema.type !== "object") throw new TypeError('inputSchema must have type: "object".');
  const definition = { name, description, parameters: inputSchema };
  const tasks = new Tasks(settings, options);
  return {
    name,
    definitions: {
      chat: { type: "function", function: definition },
      responses: { type: "function", ...definition, strict: false },
      anthropic: { name, description, input_schema: inputSchema },
    },
    async call(input, { signal } = {}): Promise<ToolResult> {
      const parsed = parseJson(typeof input === "string" ? input : stringifyJson(input ?? null));
      if (!parsed.ok || !isJsonObject(parsed.value)) {
        const message = `The arguments must be a JSON object${parsed.ok ? "" : `: ${parsed.message}`}.`;
        return refusal(invalidArguments([{ field: "", code: "invalid_type", message, example: {} }]));
      }
      const errors = memberErrors(parsed.value, inputSchema);
      return errors.length > 0 ? refusal(invalidArguments(errors)) : tasks.perform(parsed.value, signal);
    },
  };
}

/** Holds the model to what each problem said, so that its judgement is not the only guard. */
class Tasks {
  readonly #settings: Settings;
  readonly #options: ToolOptions;
  readonly #entries = new Map<string, Entry>();
  readonly #inDoubt = new Set<Entry>();

  constructor(settings: Settings, options: ToolOptions) {
    this.#settings = settings;
    this.#options = options;
  }

  async perform(input: JsonObject, signal: AbortSignal | undefined): Promise<ToolResult> {
    const identity = canonicalJson(input);
    const known = this.#entries.get(identity);
    const [doubtful] = this.#inDoubt;
    // Under its own key, a task that has yet to run may be the doubtful one in other words.
    if (doubtful?.problem && (!known || this.#hasYetToRun(known)))
      return refusal(blockedBy(doubtful.problem));
    const { thread } = this.#options;
    const entry = known ?? {
      task: new Task(this.#settings, stringifyJson(input), undefined, thread),
      notBeforeMs: 0,
    };
    this.#entries.set(identity, entry);
    entry.pending ??= this.#attempt(entry, signal).finally(() => {
      entry.pending = undefined;
    });
    return entry.pending;
  }

  #hasYetToRun(entry: Entry): boolean {
    return entry.problem?.retryable === true && !entry.pending && !this.#inDoubt.has(entry);
  }

  async #attempt(entry: Entry, signal: AbortSignal | undefined): Promise<ToolResult> {
    const { task, problem } = entry;
    if (problem && !problem.retryable) return refusal(repeated(problem));
    const waitSeconds = (entry.notBeforeMs - performance.now()) / 1000;
    if (problem && waitSeconds > this.#settings.maxWaitSeconds) {
      const next_action = "Do not repeat this call now. Say in your answer that it must wait, and how long.";
      return refusal({ ...problem, retry_after_seconds: Math.ceil(waitSeconds), next_action });
    }
    await pause(waitSeconds * 1000, signal);
    const outcome = await task.finish(this.#options.detached, signal);
    entry.problem = outcome.ok ? undefined : forModel(outcome.problem);
    const dueMs = performance.now() + (entry.problem?.retry_after_seconds ?? 0) * 1000;
    entry.notBeforeMs = Math.max(entry.notBeforeMs, dueMs);
    if (entry.problem?.effects === "unknown") this.#inDoubt.add(entry);
    else this.#inDoubt.delete(entry);
    const answer = outcome.ok && {
      response: outcome.response,
      note: outcome.replayed ? REPLAYED : undefined,
    };
    return { ok: outcome.ok, content: stringifyJson(answer || entry.problem), outcome };
  }
}

function refusal(problem: ModelProblem): ToolResult {
  return { ok: false, content: stringifyJson(problem) };
}
