import { resolve } from "node:path";
import { createInterface } from "node:readline";
import type { Transport } from "@modelcontextprotocol/client";
import { stringifyJson } from "../protocol/json.ts";
import type { McpServer } from "../toolclad/mcp-config.ts";
import type { Call } from "./call.ts";
import { type McpLink, maxMessageBytes } from "./mcp-link.ts";
import { type Failure, failed } from "./report.ts";
import { errorOutputOf, killed, sandboxFailure, startWorker, withProjectProgram } from "./worker.ts";

/** How long a server has to exit by itself once its input is closed. */
const EXIT_GRACE_MS = 500;

/** Starts a server in the sandbox for this one call. */
export async function linkOverStdio(
  call: Call,
  server: Extract<McpServer, { transport: "stdio" }>,
  sdk: typeof import("@modelcontextprotocol/client"),
): Promise<McpLink | Failure> {
  const { projectDir } = call.host;
  const { argv, mounts } = withProjectProgram(projectDir, server.argv);
  mounts.push(...server.mounts.map((mount) => ({ ...mount, source: resolve(projectDir, mount.source) })));
  const running = await startWorker(call, { argv, mounts, env: server.env, network: server.network });
  if ("problem" in running) return running;
  const { worker, ended } = running;
  const lines: string[] = [];
  let room = maxMessageBytes(call.order.tool.output.maxBytes);
  const transport: Transport = {
    async start() {
      const reader = createInterface({ input: worker.stdout, crlfDelay: Number.POSITIVE_INFINITY });
      worker.stdout.on("data", (chunk: Buffer) => {
        room -= chunk.length;
        if (room >= 0) return;
        worker.stdout.destroy();
        worker.stop();
      });
      reader.on("line", (line) => {
        try {
          const message = sdk.deserializeMessage(line);
          lines.push(line);
          transport.onmessage?.(message);
        } catch {
          // Servers print banners and logs among their messages.
        }
      });
      reader.on("error", () => worker.stop());
      worker.stdout.on("close", () => transport.onclose?.());
    },
    send: async (message) => void worker.stdin.write(`${stringifyJson(message)}\n`),
    close: async () => void worker.stdin.end(),
  };
  const close: McpLink["close"] = async ({ callSent, replied }) => {
    worker.stdin.end();
    const grace = setTimeout(() => worker.stop(), EXIT_GRACE_MS);
    const ending = await ended;
    clearTimeout(grace);
    const failure = sandboxFailure(call, ending);
    if (failure || replied || call.signal.aborted) return failure;
    const facts = errorOutputOf(ending);
    if (!callSent)
      return failed(
        "not_sent",
        "tool_misconfigured",
        "The MCP server did not complete its handshake.",
        facts,
      );
    const lost = failed("cut_off", "tool_failed", "The MCP server exited before it answered.", facts);
    return killed(call, { ...ending, flooded: ending.flooded || room < 0 }) ?? lost;
  };
  return { transport, received: () => lines, close };
}
