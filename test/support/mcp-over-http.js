import { createMcpHandler } from "@modelcontextprotocol/server";
import { createServer } from "../tools/mcp-server.js";

/** An `answer` for `startService` that is the SDK's own MCP server. */
export function answerAsMcp(factory = createServer) {
  const handler = createMcpHandler(factory);
  return async ({ method, headers, body }) => {
    const request = new Request(`http://${headers.host}/`, { method, headers, body: body || undefined });
    const reply = await handler.fetch(request);
    return { status: reply.status, headers: Object.fromEntries(reply.headers), body: await reply.text() };
  };
}

/** The manifest of a tool that calls that server's `token` tool, which takes no argument. */
export function mcpTool(name, server) {
  return {
    [`tools/${name}.clad.toml`]: {
      tool: { name, version: "1.0.0", description: `The ${name} tool.` },
      mcp: { server, tool: "token" },
    },
  };
}
