import { Readable } from "node:stream";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import { ExactNumber } from "../../src/protocol/json.ts";
import { createServer } from "./mcp-server.js";
import { SECRET, serve, setUp, summary, timeOut } from "./support.js";

const manifest = (tool, rest = "") => `[mcp]\nserver = "far"\ntool = "${tool}"\n${rest}`;

/** The SDK's own server. `onCall` answers a tool call in its place. */
async function connect({ onCall, onPong, listed = true } = {}) {
  const handler = createMcpHandler(createServer);
  const served = await serve(async (response, { method, headers, body }) => {
    if (onCall && body.includes("tools/call")) return onCall(response, JSON.parse(body).id);
    if (body.includes("ping-1")) return onPong(response);
    const answer = await handler.fetch(new Request(served.url, { method, headers, body: body || undefined }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers));
    return answer.body ? Readable.fromWeb(answer.body).pipe(response) : response.end();
  });
  const far = { transport: "http", url: served.url, headers: { Authorization: `Bearer ${SECRET}` } };
  const { run } = setUp({ allowPrivate: listed ? [served.host] : [], mcpServers: new Map([["far", far]]) });
  return { ...served, run };
}

describe("MCP over streamable HTTP", () => {
  test("renames arguments, gives them their JSON types, and sends the headers", async () => {
    const { run, requests } = await connect();
    const args =
      'field_map.q = "query"\n[args]\nq.type = "literal_text"\nratio.type = "number"\nexact.type = "boolean"';
    const { output } = await run(manifest("search", args), { q: SECRET, ratio: "0.5", exact: "true" });
    const results = { query: "[REDACTED]", ratio: 0.5, exact: true };
    expect(output).toMatchObject({ mcp_server: "far", mcp_tool: "search", results });
    expect(requests.at(-1).headers).toMatchObject({
      authorization: `Bearer ${SECRET}`,
      "idempotency-key": "key-1",
    });
  });

  test("keeps long integers exact both ways", async () => {
    const result = '"result":{"content":[],"structuredContent":{"id":9007199254740995}}';
    const { run, requests } = await connect({
      onCall: (response, id) =>
        response
          .writeHead(200, { "content-type": "application/json" })
          .end(`{"jsonrpc":"2.0","id":${id},${result}}`),
    });
    const { output } = await run(manifest("any", '[args]\nid.type = "integer"'), { id: "9007199254740993" });
    expect(requests.at(-1).body).toContain('"arguments":{"id":9007199254740993}');
    expect(output.results).toEqual({ id: new ExactNumber("9007199254740995") });
  });

  test("tells an error of the tool from one of the protocol", async () => {
    const { run } = await connect();
    const { problem } = await run(manifest("fail"));
    expect(problem).toMatchObject({
      code: "tool_failed",
      effects: "unknown",
      untrusted_tool_output: "no such row",
    });
    expect(summary(await run(manifest("absent")))).toBe("in_doubt tool_rejected unknown");
    expect(await timeOut((order) => run(manifest("hang"), {}, order))).toBe("in_doubt tool_timeout unknown");
  });

  const stream = (response) => response.writeHead(200, { "content-type": "text/event-stream" });
  test.each([
    ["a 401", (response) => response.writeHead(401).end(), "error tool_unauthorized none"],
    [
      "a redirect",
      (response) => response.writeHead(307, { location: "/b" }).end(),
      "error tool_misconfigured none",
    ],
    ["a 500", (response) => response.writeHead(500).end(), "in_doubt tool_unavailable unknown"],
    ["a lost connection", (response) => response.destroy(), "in_doubt tool_unavailable unknown"],
    [
      "a stream that ends early",
      (response) => stream(response).end(": \n\n"),
      "in_doubt tool_unavailable unknown",
    ],
    [
      "a flood",
      (response) => stream(response).end(": x\n".repeat(300_000)),
      "in_doubt tool_limit_exceeded unknown",
    ],
  ])("classifies %s, and calls once", async (_, onCall, expected) => {
    const { run, requests } = await connect({ onCall });
    expect(summary(await run(manifest("any", "[output]\nmax_bytes = 100")))).toBe(expected);
    expect(requests.filter(({ body }) => body.includes("tools/call"))).toHaveLength(1);
  });

  test("does not take the refusal of a later message for a refusal of the call", async () => {
    let open;
    const { run } = await connect({
      onCall: (response) => {
        open = stream(response);
        open.write('data: {"jsonrpc":"2.0","id":"ping-1","method":"ping"}\n\n');
      },
      onPong: (response) =>
        response
          .writeHead(404)
          .end()
          .on("finish", () => setTimeout(() => open.end(), 100)),
    });
    expect(summary(await run(manifest("any")))).toBe("in_doubt tool_unavailable unknown");
  });

  test("has no effects where the handshake fails", async () => {
    const unlisted = await connect({ listed: false });
    expect(summary(await unlisted.run(manifest("fail")))).toBe("error egress_denied none");
    expect(unlisted.requests).toEqual([]);
    const down = await connect();
    down.close();
    expect(summary(await down.run(manifest("fail")))).toBe("error tool_unavailable none 1");
  });
});
