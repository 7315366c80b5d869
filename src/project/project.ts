import type { KeyObject } from "node:crypto";
import type { Credential } from "../credentials/credential.ts";
import type { ScheduleDeclaration } from "../dsl/declarations.ts";
import type { Diagnostic } from "../protocol/diagnostic.ts";
import type { Operator } from "../protocol/roles.ts";
import type { Hook, Verifier } from "../senders/hook.ts";
import type { HookSettings } from "../senders/settings.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import type { Agent, Toolbox } from "./agent.ts";
import type { CallerSettings, OidcSettings } from "./identity-settings.ts";
import type { TracingSettings } from "./load-tracing.ts";
import type { Providers } from "./providers.ts";
import type { HttpSettings } from "./settings.ts";
import type { Site } from "./site.ts";
import type { TierProbes } from "./tiers.ts";

export interface MountedHook {
  settings: HookSettings;
  hook: Hook;
  agent: Agent;
}

export interface WebhookDestination {
  kind: "webhook";
  url: string;
  secret: string;
}

export interface SlackDestination {
  kind: "slack";
  apiUrl: string;
  channel: string;
  botToken: string;
  signingSecret: string;
}

/** Where the outbox sends messages. */
export type Destination = WebhookDestination | SlackDestination;

export interface NamedCaller {
  name: string;
  settings: CallerSettings;
  tokens: string[];
}

export interface Credentials {
  /** Whether any credential opens the ingress to direct calls. */
  takesCalls: boolean;
  callers: NamedCaller[];
  token?: string;
  jwt?: { key: KeyObject; issuer: string; audience: string };
  verifyWebhook?: Verifier;
  /** `[api] token` is one of them. */
  operators: { operator: Operator; tokens: string[] }[];
  /** With its `client_secret` resolved. */
  oidc?: OidcSettings;
}

export interface Routing {
  rules: (Omit<HttpSettings["routing_rules"][number], "agent"> & { agent: Agent })[];
  defaultAgent?: Agent;
  /** In lower case, and never a credential. */
  forwardHeaders: string[];
}

/** The agents and the routes that lead to them. It holds no secret, so it can be loaded without any. */
export type Layout = Pick<Project, "settings" | "agents" | "findAgent" | "routing" | "schedules"> & {
  hooks: Omit<MountedHook, "hook">[];
};

/** One path of the ingress that speaks MCP. It serves a gateway agent's tools, or else each agent as a tool. */
export interface McpEndpoint {
  agents: Agent[];
  gateway?: Agent;
}

/** A project that loaded without errors. Nothing in it changes: a reload makes another. */
export interface Project extends Site, Providers {
  agents: ReadonlyMap<string, Agent>;
  /** By name, or by the file stem of a file's only agent. */
  findAgent(name: string): Agent | undefined;
  /** By name, why an agent may not run. */
  refusals: ReadonlyMap<string, string>;
  tiers: TierProbes;
  toolbox: Toolbox;
  routing: Routing;
  credentials: Credentials;
  hooks: MountedHook[];
  schedules: (ScheduleDeclaration & { runs: Agent })[];
  /** Those with `enabled = false`, whose agent need not exist. */
  disabledSchedules: ScheduleDeclaration[];
  /** By `topic:<name>`, `hook:<name>`, `approvals` or `slack`. */
  destinations: ReadonlyMap<string, Destination>;
  /** By path. */
  mcpEndpoints: ReadonlyMap<string, McpEndpoint>;
  mcpServers: ReadonlyMap<string, McpServer>;
  toolSecret(name: string): string | undefined;
  /** The `[credentials]` tables, from which tokens are minted. */
  toolCredentials: ReadonlyMap<string, Credential>;
  /** Absent where tracing is off. */
  tracing?: TracingSettings;
  knownSecrets: ReadonlySet<string>;
  /** Its warnings and notes. */
  diagnostics: Diagnostic[];
}
