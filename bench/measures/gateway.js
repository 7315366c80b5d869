import { randomUUID } from "node:crypto";
import { driveRuns, interleave, warmUp } from "../load.js";
import { mcpCall } from "../mcp-call.js";
import { TOKEN, writeProject } from "../project.js";
import { atLeast, plain } from "../report.js";
import { startMcpProxy, startSekisho } from "../systems.js";

/** A write that no earlier call equals. Each has its own session, so that none reaches the policies' totals. */
function next() {
  const order = randomUUID();
  return mcpCall({ agent: "clerk", token: TOKEN, thread: order }, "refund", { order, amount: 40 });
}

export async function gateway(services, { rounds, seconds }) {
  const systems = {
    gated: await startSekisho(writeProject(services.url, { isGateway: true }), services.url),
    bare: await startMcpProxy(services),
  };
  const rateOf = (system, duration) => async () =>
    (await driveRuns(services, system, { connections: 64, seconds: duration, next, expected: "re_1" })).rate;
  await warmUp(Object.values(systems), (system, duration) => rateOf(system, duration)());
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
