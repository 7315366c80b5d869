import { randomUUID } from "node:crypto";
import { driveRuns, interleave } from "../load.js";
import { TOKEN, writeProject } from "../project.js";
import { atLeast, plain } from "../report.js";
import { startMcpProxy, startSekisho } from "../systems.js";

const REVISION = "2026-07-28";
const WARM_UP_ROUNDS = 5;

/** A write that no earlier call equals. Each has its own session, so that none reaches the policies' totals. */
function next() {
  const order = randomUUID();
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": REVISION,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const params = { name: "refund", arguments: { order, amount: 40 }, _meta };
  return {
    path: "/mcp/clerk",
    method: "POST",
    headers: {
      authorization: `Bearer ${TOKEN}`,
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": REVISION,
      "mcp-method": "tools/call",
      "mcp-name": "refund",
      "thread-key": order,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }),
  };
}

export async function gateway(services, { rounds, seconds }) {
  const systems = {
    gated: await startSekisho(writeProject(services.url, { isGateway: true }), services.url),
    bare: await startMcpProxy(services),
  };
  const rateOf = (system, duration) => async () =>
    (await driveRuns(services, system, { connections: 64, seconds: duration, next, expected: "re_1" })).rate;
  for (const system of Object.values(systems)) await rateOf(system, seconds * WARM_UP_ROUNDS)();
  const { gated, bare } = await interleave(rounds, {
    gated: rateOf(systems.gated, seconds),
    bare: rateOf(systems.bare, seconds),
  });
  return [
    plain("MCP writes/s at 64 connections: through a gateway agent", gated),
    plain("MCP writes/s at 64 connections: through a bare proxy", bare),
    atLeast("Gated MCP writes/s, to the bare proxy", gated / bare, 0.25, "×"),
  ];
}
