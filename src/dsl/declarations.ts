import type { Diagnostic } from "../protocol/diagnostic.ts";
import { type Json, memberOf } from "../protocol/json.ts";
import type { FunctionDeclaration, PolicyBlock, Statement, Unenforced } from "./syntax.ts";

export interface AgentFile {
  agents: AgentDeclaration[];
  webhooks: WebhookDeclaration[];
  schedules: ScheduleDeclaration[];
  diagnostics: Diagnostic[];
}

/** The last three are Symbiont's, and no host gives them here. */
export type DeclaredTier = "tier1" | "tier2" | "none" | "firecracker" | "e2b" | "landlock";

export interface AgentLimits {
  sandbox?: DeclaredTier;
  timeoutMs?: number;
  maxMemoryMb?: number;
  maxCpuCores?: number;
  /** `network_policy = "deny_all"`: no tool of this agent may reach the network. */
  deniesNetwork: boolean;
}

export interface AgentDeclaration extends AgentLimits {
  name: string;
  file: string;
  line: number;
  description?: string;
  parameters: string[];
  /** The file's blocks, then the agent's own. */
  policies: PolicyBlock[];
  /** Restrictions outside policy blocks. `compileInlinePolicy` lists them with the rest. */
  constraints: Unenforced[];
  body: Statement[];
  functions: ReadonlyMap<string, FunctionDeclaration>;
}

export type WebhookFilter = { json_path: string; equals: Json } | { json_path: string; contains: string };

export interface WebhookDeclaration {
  name?: string;
  file: string;
  line: number;
  path: string;
  /** In lower case; `custom` where the block names none. */
  provider: string;
  /** A secret reference, or the secret itself. */
  secret?: string;
  agent: string;
  /** All must hold. */
  filter: WebhookFilter[];
}

export type ScheduleDeclaration = {
  /** An unnamed block takes its agent's name. */
  name: string;
  file: string;
  line: number;
  agent: string;
  /** A valid IANA name; `UTC` by default. */
  timezone: string;
  enabled: boolean;
  prompt?: string;
  input?: Json;
} & (
  | { cron: string; at?: undefined }
  /** An ISO time in UTC. */
  | { at: string; cron?: undefined }
);

/** A lone parameter is the whole input. Each of several is the input's member of that name. */
export function parameterValue(parameters: readonly string[], name: string, input: Json): Json | undefined {
  return parameters.length === 1 ? input : memberOf(input, name);
}
