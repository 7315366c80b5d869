import * as sdk from "@modelcontextprotocol/client";
import type { Egress } from "../../egress/egress.ts";
import type { Site } from "../../project/site.ts";
import { createSandbox } from "../../sandbox/create-sandbox.ts";
import { OUTSIDE_THE_POOL } from "../../sandbox/probe.ts";
import { SetupError } from "../../system/setup-error.ts";
import type { McpServer } from "../../toolclad/mcp-config.ts";
import { redirectTarget } from "../../tools/mcp-failure.ts";
import { HttpLink } from "../../tools/mcp-http.ts";
import type { Breakage, McpLink } from "../../tools/mcp-link.ts";
import type { ListedTool } from "../../tools/mcp-list.ts";
import { McpSession } from "../../tools/mcp-session.ts";
import { programOf, StdioLink } from "../../tools/mcp-stdio.ts";

const PATIENCE_SECONDS = 60;

/** Asks a server for its tools, in the sandbox or through the egress guard as a call would. It calls none. */
export async function listTools(site: Site, server: McpServer, egress: Egress): Promise<ListedTool[]> {
  const signal = AbortSignal.timeout(PATIENCE_SECONDS * 1000);
  const session = new McpSession(await linkTo(site, server, egress, signal), sdk);
  try {
    await session.open(signal);
    return await session.tools(signal);
  } catch (error) {
    if (signal.aborted) throw new SetupError(`It did not answer within ${PATIENCE_SECONDS} seconds.`);
    const breakage = await session.close();
    const isRefusal = error instanceof sdk.ProtocolError && breakage?.kind !== "refused";
    throw new SetupError(isRefusal ? `It answered with an error: ${error.message}` : explain(breakage));
  } finally {
    await session.close();
  }
}

async function linkTo(site: Site, server: McpServer, egress: Egress, signal: AbortSignal): Promise<McpLink> {
  if (server.transport === "http") return new HttpLink(server, egress, sdk);
  const { dir: projectDir, stateDir, settings } = site;
  // An import opens no store, so its one short-lived worker is not counted in the pool.
  const sandbox = createSandbox({
    settings: settings.sandbox,
    projectDir,
    stateDir,
    ledger: OUTSIDE_THE_POOL,
  });
  const request = { ...programOf(server, projectDir), tier: settings.sandbox.tier, limits: {} };
  const start = await sandbox.start(request, signal);
  if (!start.ok) throw new SetupError(start.detail);
  return new StdioLink(start.worker, sdk);
}

function explain(breakage: Breakage | undefined): string {
  switch (breakage?.kind) {
    case "no_reply":
      return breakage.failure.detail;
    case "refused": {
      const target = redirectTarget(breakage);
      const advice = target ? `It redirects to ${target}. Check its url` : "Check its url and headers";
      return `It answered with HTTP ${breakage.status}. ${advice} in mcp-config.toml.`;
    }
    case "too_large":
      return "Its list is over 16 MiB.";
    case "exited": {
      const said = breakage.stderr.isPrefix ? "" : breakage.stderr.bytes.toString().trim();
      const advice = "Its program gave no list of tools. Check its command and mounts in mcp-config.toml.";
      return breakage.exit.notStarted ?? (said ? `${advice} It wrote: ${said}` : advice);
    }
    default:
      return "It gave no list of tools. Check that its url in mcp-config.toml is a streamable HTTP endpoint.";
  }
}
