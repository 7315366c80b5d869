// An MCP server on the same SDK that passes each call on, with nothing durable and nothing gated.
import { createMcpHandler, Server } from "@modelcontextprotocol/server";
import fastify from "fastify";
import { Pool } from "undici";

const service = new Pool(process.env.SERVICES);
const handler = createMcpHandler(() => {
  const server = new Server({ name: "proxy", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/call", async ({ params }) => {
    const { body } = await service.request({
      path: "/refund",
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(params.arguments),
    });
    return { content: [{ type: "text", text: await body.text() }] };
  });
  return server;
});

await fastify()
  .post("/mcp/clerk", async ({ url, headers, body }, reply) => {
    const request = new Request(`http://localhost${url}`, { method: "POST", headers });
    const response = await handler.fetch(request, { parsedBody: body });
    return reply
      .code(response.status)
      .type("application/json")
      .send(await response.text());
  })
  .listen({ port: Number(process.env.PORT), host: "127.0.0.1" });
