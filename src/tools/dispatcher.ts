import type { Egress } from "../egress/egress.ts";
import type { AuthorizedCall } from "../gate/authorized-call.ts";
import type { JsonObject } from "../protocol/json.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import type { Tool } from "../toolclad/tool.ts";
import type { ToolOutcome } from "./outcome.ts";

/** An in-process tool. What it returns must be JSON. */
export type ToolCallback = (
  args: JsonObject,
  call: { signal: AbortSignal; idempotencyKey: string },
) => unknown;

export interface DispatcherOptions {
  sandbox: Sandbox;
  egress: Egress;
  projectDir: string;
  evidenceDir: string;
  secrets: (name: string) => string | undefined;
  redact: (text: string) => string;
  /** With their secret references resolved. */
  mcpServers: ReadonlyMap<string, McpServer>;
  callbacks: Readonly<Record<string, ToolCallback>>;
}

export interface Dispatcher {
  /** Throws only `AuthorizationError`. */
  dispatch(authorized: AuthorizedCall<Tool>, signal: AbortSignal): Promise<ToolOutcome>;
  close(): Promise<void>;
}

export function createDispatcher(_options: DispatcherOptions): Dispatcher {
  throw new Error("createDispatcher is not built yet.");
}
