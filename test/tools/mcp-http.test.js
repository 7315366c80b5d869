import { Readable } from "node:stream";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { describe, expect, test } from "vitest";
import { ExactNumber } from "../../src/protocol/json.ts";
import { createServer } from "./mcp-server.js";
import { SECRET, serve, setUp, summary, timeOut } from "./support.js";

const manifest = (tool, rest = "") => `[mcp]\nserver = "far"\ntool = "${tool}"\n${rest}`;

const answer = (response, id, result) =>
  response
    .writeHead(200, { "content-type": "application/json" })
    .end(JSON.stringify({ jsonrpc: "2.0", id, result }));
const ALICE = { owner: { run_id: "1", agent: "helper", caller_id: "alice" } };

/** The SDK's own server. `onCall` answers a tool call in its place. */
async function connect({ onCall, onPong, listed = true, legacy } = {}) {
  const handler = createMcpHandler(createServer, { legacy });
  const served = await serve(async (response, { method, headers, body }) => {
    if (onCall && body.includes("tools/call")) return onCall(response, JSON.parse(body).id);
    if (body.includes("ping-1")) return onPong(response);
    const reply = await handler.fetch(new Request(served.url, { method, headers, body: body || undefined }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    return reply.body ? Readable.fromWeb(reply.body).pipe(response) : response.end();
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

  test("speaks to a server that has only the 2026 revision, with the headers that it asks for", async () => {
    const { run, requests } = await connect({ legacy: "reject" });
    const locate = manifest("locate", '[args]\nregion.type = "literal_text"');
    for (const region of ["eu", "us"]) {
      expect((await run(locate, { region }, ALICE)).output.results).toEqual({ raw_output: region });
      expect(requests.at(-1).headers).toMatchObject({
        "mcp-protocol-version": "2026-07-28",
        "mcp-param-region": region,
      });
    }
    const methods = requests.map(({ body }) => JSON.parse(body).method);
    expect(methods).toEqual(["initialize", "server/discover", "tools/list", "tools/call", "tools/call"]);
  });

  test("keeps the blocks beside structured content, and names bytes", async () => {
    const resource = { type: "resource", resource: { uri: "file:///a", text: `key ${SECRET}` } };
    const link = { type: "resource_link", uri: "file:///b", name: "b" };
    const picture = { type: "image", mimeType: "image/png", data: btoa("abc") };
    const structuredContent = { id: 7, picture: picture.data };
    const content = [{ type: "text", text: "Two files." }, resource, link, picture];
    const { run } = await connect({
      onCall: (response, id) => answer(response, id, { content, structuredContent }),
    });
    const named = { bytes: 3, sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" };
    const { output } = await run(manifest("any"));
    expect(output.results).toEqual({ id: 7, picture: named });
    expect(output.content).toEqual([
      content[0],
      { type: "resource", resource: { uri: "file:///a", text: "key [REDACTED]" } },
      link,
      { ...picture, data: named },
    ]);
    expect((await run(manifest("any", "[output]\nmax_bytes = 150"))).output.content_truncated).toBe(true);

    content.splice(0, 4, { type: "text", text: JSON.stringify(structuredContent, null, 2) });
    expect((await run(manifest("any"))).output).not.toHaveProperty("content");
  });

  test("names a redirect's target, and blames no argument for a refused handshake", async () => {
    let reply = [307, { location: "/mcp/?token=1" }];
    const { url, host } = await serve((response) => response.writeHead(...reply).end());
    const far = { transport: "http", url: `${url}/mcp`, headers: {} };
    const { run } = setUp({ allowPrivate: [host], mcpServers: new Map([["far", far]]) });
    expect((await run(manifest("any"))).problem.detail).toContain(`a redirect to ${url}/mcp/, which`);
    reply = [308, { location: "/obey-me" }];
    const { problem } = await run(manifest("any"));
    expect(problem.detail).not.toContain("obey");
    expect(problem.untrusted_tool_output).toEqual({ location: `${url}/obey-me` });
    for (reply of [[400], [404], [202]]) {
      expect(summary(await run(manifest("any")))).toBe("error tool_misconfigured none");
    }
  });

  test("opens a new session where the server has forgotten the kept one, and ends it on closing", async () => {
    const known = new Set();
    let [opened, effects] = [0, 0];
    const { url, host } = await serve((response, { method, headers, body }) => {
      const message = method === "POST" ? JSON.parse(body) : {};
      if (message.method === "initialize") {
        known.add(`s${++opened}`);
        response.setHeader("mcp-session-id", `s${opened}`);
        const serverInfo = { name: "strict", version: "1" };
        return answer(response, message.id, {
          protocolVersion: "2025-06-18",
          capabilities: { tools: {} },
          serverInfo,
        });
      }
      if (!known.has(headers["mcp-session-id"])) return response.writeHead(404).end();
      if (method === "DELETE") known.delete(headers["mcp-session-id"]);
      if (message.method !== "tools/call") return response.writeHead(202).end();
      return answer(response, message.id, { content: [{ type: "text", text: String(++effects) }] });
    });
    const mcpServers = new Map([["far", { transport: "http", url, headers: {} }]]);
    const { run, dispatcher } = setUp({ allowPrivate: [host], mcpServers });
    await run(manifest("any"), {}, ALICE);
    await run(manifest("any"), {}, ALICE);
    expect(opened).toBe(1);
    known.clear();
    expect((await run(manifest("any"), {}, ALICE)).output.results).toEqual({ raw_output: "3" });
    await dispatcher.close();
    expect({ opened, effects, left: known.size }).toEqual({ opened: 2, effects: 3, left: 0 });
  });

  const stream = (response) => response.writeHead(200, { "content-type": "text/event-stream" });
  test.each([
    ["a 401", (response) => response.writeHead(401).end(), "error tool_unauthorized none"],
    [
      "a redirect",
      (response) => response.writeHead(307, { location: "/b" }).end(),
      "error tool_misconfigured none",
    ],
    ["a 202", (response) => response.writeHead(202).end(), "in_doubt tool_unavailable unknown"],
    [
      "an answer to another request",
      (response) => answer(response, 999, { content: [] }),
      "in_doubt tool_unavailable unknown",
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
