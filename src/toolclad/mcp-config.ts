import { z } from "zod";
import type { Diagnostic, SourceText } from "../protocol/diagnostic.ts";
import type { Mount } from "../sandbox/sandbox.ts";
import { readToml } from "../system/toml.ts";
import type { KeyPath } from "../system/toml-lines.ts";
import { Findings } from "./findings.ts";
import { headerNameSchema, variableNameSchema } from "./manifest.ts";
import { secretsIn } from "./tool-secrets.ts";

const SESSION_SCOPES = ["call", "run", "caller", "shared"] as const;

/** Which calls may share a kept session, and how long and how many are kept. */
interface SessionSettings {
  scope?: (typeof SESSION_SCOPES)[number];
  idleSeconds?: number;
  maxSessions?: number;
}

/** As read, `env` and `headers` may hold secret references, and a mount's `source` may be project-relative. */
export type McpServer = { session?: SessionSettings } & (
  | { transport: "stdio"; argv: string[]; env: Record<string, string>; network: boolean; mounts: Mount[] }
  | { transport: "http"; url: string; headers: Record<string, string> }
);

interface McpConfig {
  servers: Map<string, McpServer>;
  diagnostics: Diagnostic[];
  /** For example `["servers", name, "env", variable]`. */
  lineOf(path: KeyPath): number;
}

const mountSchema = z.strictObject({
  source: z.string().min(1),
  target: z.string().startsWith("/", "must be an absolute path"),
  writable: z.boolean().default(false),
});

const serverSchema = z.strictObject({
  command: z.string().min(1).optional(),
  args: z.array(z.string()).optional(),
  env: z.record(variableNameSchema, z.string()).optional(),
  network: z.boolean().optional(),
  mounts: z.array(mountSchema).optional(),
  url: z.url({ protocol: /^https?$/, error: "must be an http or https URL" }).optional(),
  headers: z.record(headerNameSchema, z.string()).optional(),
  session: z.enum(SESSION_SCOPES).optional(),
  idle_seconds: z.number().positive().max(86_400).optional(),
  max_sessions: z.int().min(1).optional(),
  public_key_url: z.string().optional(),
  public_key_pem: z.string().optional(),
});

const configSchema = z.strictObject({ servers: z.record(z.string(), serverSchema).default({}) });

/** Reads `mcp-config.toml`. */
export function readMcpConfig(source: SourceText): McpConfig {
  const file = readToml(source, configSchema);
  const findings = new Findings(source.file, file);
  const servers = new Map<string, McpServer>();
  for (const [name, entry] of Object.entries(file.value?.servers ?? {})) {
    const server = compileServer(entry, ["servers", name], findings);
    if (server) servers.set(name, server);
  }
  return { servers, diagnostics: findings.diagnostics, lineOf: file.lineOf };
}

function compileServer(
  entry: z.infer<typeof serverSchema>,
  path: KeyPath,
  findings: Findings,
): McpServer | undefined {
  const refuse = (keys: (keyof typeof entry)[], code: string, rule: string): void => {
    for (const key of keys) if (entry[key] !== undefined) findings.error([...path, key], code, rule);
  };
  refuse(
    ["public_key_url", "public_key_pem"],
    "unsupported",
    "asks for SchemaPin verification, which Sekisho does not perform. Remove the key to use this server unverified.",
  );
  if (entry.session === "call") {
    const rule = 'is for kept sessions, but session = "call" keeps none. Remove one of them.';
    refuse(["idle_seconds", "max_sessions"], "invalid_value", rule);
  }
  const session = { scope: entry.session, idleSeconds: entry.idle_seconds, maxSessions: entry.max_sessions };
  if (entry.url !== undefined) {
    refuse(
      ["command", "args", "env", "network", "mounts"],
      "invalid_value",
      "is for a stdio server, but this one has a url. Remove one of them.",
    );
    const { username, password } = new URL(entry.url);
    if (username || password) refuse(["url"], "invalid_value", "holds credentials. Put them in headers.");
    return { transport: "http", url: entry.url, headers: entry.headers ?? {}, session };
  }
  if (entry.command === undefined) {
    findings.error(path, "missing_key", "needs a command (stdio) or a url (streamable HTTP). Add one.");
    return undefined;
  }
  refuse(["headers"], "invalid_value", "is for a server with a url. Use env for a stdio server.");
  const { command, args = [], env = {}, network = false, mounts = [] } = entry;
  for (const [variable, value] of Object.entries(env)) {
    if (secretsIn(value).length === 0) continue;
    const rule =
      "is passed as it stands: {_secret:name} is filled in only in headers. Write a reference such as env://NAME.";
    findings.warn([...path, "env", variable], "unknown_placeholder", rule);
  }
  return { transport: "stdio", argv: [command, ...args], env, network, mounts, session };
}
