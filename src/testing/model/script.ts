import type { Json } from "../../protocol/json.ts";
import type { ToolSchema, Usage } from "../../providers/provider.ts";

/** A tool call that the scripted model makes. */
export interface ModelCall {
  name: string;
  /** Default: `{}`. */
  input?: unknown;
  /** The arguments' text, in place of `input`: for long integers, or JSON that is broken. */
  arguments?: string;
  /** Default: one that is unique in the conversation. */
  id?: string;
}

/** What the server does with one request. */
export interface ModelStep {
  text?: string;
  calls?: ModelCall[];
  /** Default: 10 prompt and 5 completion tokens. `null` reports none. */
  usage?: Omit<Usage, "cost_usd"> | null;
  /** `truncated` and `refused` take each format's spelling. Any other value is sent as it is. */
  stop?: "truncated" | "refused" | (string & {});
  /** Sent as the format's reasoning data, which the conversation's later requests must return unchanged. */
  opaque?: string;
  /** An HTTP error. Without `body`, it has the format's usual one. */
  error?: { status: number; headers?: Record<string, string>; body?: unknown };
  /** The whole body of a 200 reply. */
  raw?: string;
  /** Closes the connection without a reply. */
  drop?: boolean;
}

/** A request, in the same terms for every format. */
export interface Conversation {
  model: string;
  system: string;
  /** The first user message. */
  user: string;
  tools: ToolSchema[];
  /** How many replies the model has already given. */
  turn: number;
  /** The calls of those replies, in order. */
  calls: { turn: number; id: string; name: string; input: Json; result: string }[];
}

/** A step for each turn of a conversation, or a function that may take its time to choose one. */
export type ModelScript =
  readonly ModelStep[] | ((conversation: Conversation) => ModelStep | Promise<ModelStep>);

/** What `startModelServer` takes. */
export interface ModelServerOptions {
  format: "chat" | "responses" | "anthropic";
  script: ModelScript;
  /** For `chat`: also refuse what this server refuses. */
  dialect?: "llama.cpp" | "ollama" | "vllm" | "mistral";
  /** The model that `env` names. Default: `scripted-model`. */
  model?: string;
  /** `false` leaves `requests` empty, for load tests. */
  record?: boolean;
}

/** A request that the scripted model accepted. */
export interface RecordedRequest extends Conversation {
  headers: Record<string, string | string[] | undefined>;
  /** The body as it was sent. */
  body: string;
}

/** A running scripted model. */
export interface ModelServer {
  /** The base URL, as the format's official SDK takes it. */
  url: string;
  apiKey: string;
  /** The variables that point Sekisho at this server. They blank those that would choose another provider. */
  env: Record<string, string>;
  /** The valid requests so far, each added before its step is chosen. */
  requests: RecordedRequest[];
  /** Why requests were refused, or the script gave no step. A test should expect none. */
  rejections: string[];
  close(): Promise<void>;
}
