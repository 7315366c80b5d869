// An MCP server with nothing between its `refund` and the service. As a program, it serves stdio.
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

export function createPlainServer(serviceUrl) {
  const server = new McpServer({ name: "plain", version: "1" });
  const inputSchema = z.object({ order: z.string(), amount: z.int() });
  server.registerTool("refund", { description: "Refunds an order.", inputSchema }, async (input) => {
    const reply = await fetch(`${serviceUrl}/refund`, { method: "POST", body: JSON.stringify(input) });
    return { content: [{ type: "text", text: await reply.text() }] };
  });
  return server;
}

if (process.argv[2] === "--stdio") serveStdio(() => createPlainServer(process.argv[3]));
