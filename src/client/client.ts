import { type Json, stringifyJson } from "../protocol/json.ts";
import { type EventOptions, followEvents, type RunEvent } from "./events.ts";
import type { Outcome } from "./outcome.ts";
import { type ClientOptions, settingsOf } from "./settings.ts";
import { type Submission, Task } from "./task.ts";
import { type AgentTool, createTool, type ToolOptions } from "./tool.ts";

/** What `invoke` and `submit` take beside the input. */
export interface CallOptions {
  /** A UUID that names the task. Default: a new one. Store your own to carry a task across restarts. */
  key?: string;
  /** Tasks of one thread run one at a time, in order, and the agent sees the earlier ones. */
  thread?: string;
  signal?: AbortSignal;
}

/** A failure is a value. These reject only on a misuse, or where the `token` function does. */
export interface Client {
  /** Runs the agent and gives its outcome. A `detached` run outlives a lost connection or an abort. */
  invoke<Answer = Json>(
    input: Json,
    options?: CallOptions & { detached?: boolean },
  ): Promise<Outcome<Answer>>;
  /** Queues a detached run, and does not wait for it. */
  submit(input: Json, options?: CallOptions): Promise<Submission>;
  /** Waits for the outcome of a run that this caller started. */
  follow<Answer = Json>(key: string, options?: Pick<CallOptions, "signal">): Promise<Outcome<Answer>>;
  /** Gives the events of a run that this caller started, each once, through lost connections. */
  events(key: string, options?: EventOptions): AsyncGenerator<RunEvent, void>;
  /** Has a run of this caller's end, and does not wait for it. `follow` then tells what it had changed. */
  cancel(key: string, options?: Pick<CallOptions, "signal">): Promise<Submission>;
  /** The agent as a tool for a model. Make one for each conversation. */
  tool(options: ToolOptions): AgentTool;
}

/**
 * Makes a client of one ingress, which keeps one key for each task across its retries.
 *
 * @example
 * const client = createClient({ url: "http://127.0.0.1:8081/webhook", token });
 * const outcome = await client.invoke({ prompt: "Summarise this alert." });
 * console.log(outcome.ok ? outcome.response : outcome.problem.next_action);
 */
export function createClient(options: ClientOptions): Client {
  const settings = settingsOf(options);
  const taskOf = (input: Json, { key, thread }: CallOptions): Task => {
    if (input === undefined) throw new TypeError('input is missing. Give JSON, such as { prompt: "Hello" }.');
    return new Task(settings, stringifyJson(input), key, thread);
  };
  return {
    invoke: async (input, call = {}) => typed(await taskOf(input, call).finish(call.detached, call.signal)),
    submit: async (input, call = {}) => taskOf(input, call).submit(call.signal),
    follow: async (key, { signal } = {}) =>
      typed(await new Task(settings, undefined, key ?? "").finish(false, signal)),
    events: (key, eventOptions = {}) => followEvents(settings, key ?? "", eventOptions),
    cancel: async (key, { signal } = {}) => new Task(settings, undefined, key ?? "").cancel(signal),
    tool: (toolOptions) => createTool(settings, toolOptions),
  };
}

/** The server has checked the answer against the agent's schema. That the type matches it is the caller's word. */
function typed<Answer>(outcome: Outcome): Outcome<Answer> {
  return outcome as Outcome<Answer>;
}
