import type { McpServer } from "./mcp-config.ts";
import { parseTemplate, placeholdersIn, render, secretPlaceholder } from "./template.ts";
import type { Tool } from "./tool.ts";

type Servers = ReadonlyMap<string, McpServer>;

/** The name in each `{_secret:NAME}` of a header's value. */
export function secretsIn(text: string): string[] {
  return placeholdersIn([parseTemplate(text, secretPlaceholder)]).map(({ name }) => name);
}

/** Those of its manifest, and those in the headers of its MCP server. */
export function secretsOf(tool: Tool, servers: Servers): string[] {
  const server = servers.get(tool.mcpServer ?? "");
  if (server?.transport !== "http") return tool.secrets;
  return [...new Set([...tool.secrets, ...Object.values(server.headers).flatMap(secretsIn)])];
}

/** The tool's MCP server alone, with the secrets of its headers filled in. */
export function withSecrets(
  { mcpServer = "" }: Pick<Tool, "mcpServer">,
  servers: Servers,
  secrets: (name: string) => string | undefined,
): Servers {
  const server = servers.get(mcpServer);
  return server?.transport === "http" ? new Map([[mcpServer, withFilledHeaders(server, secrets)]]) : servers;
}

export function withFilledHeaders(
  server: McpServer,
  secrets: (name: string) => string | undefined,
): McpServer {
  if (server.transport !== "http") return server;
  const headers = Object.entries(server.headers).map(([header, text]) => [
    header,
    render(parseTemplate(text, secretPlaceholder), {}, ({ name }) => secrets(name) ?? ""),
  ]);
  return { ...server, headers: Object.fromEntries(headers) };
}
