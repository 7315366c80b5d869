import { createInterface } from "node:readline";
import { fetchThrough } from "../egress/fetch.ts";
import { readProxies } from "../egress/proxies.ts";
import { unguardedAgent } from "../egress/unguarded-agent.ts";
import { Bridge } from "../mcp/bridge.ts";
import { MAX_THREAD_KEY_BYTES } from "../protocol/ids.ts";
import { SetupError } from "../system/setup-error.ts";
import { visible } from "../system/visible.ts";

export async function mcp(options: { url: string; threadKey?: string }, agent?: string): Promise<number> {
  const url = endpointOf(options.url, agent);
  const headers = { authorization: `Bearer ${tokenOfEnvironment()}`, ...threadHeader(options.threadKey) };
  const proxies = readProxies(process.env);
  if (proxies.problems.length > 0) throw new SetupError(proxies.problems.join("\n"));
  const dispatcher = unguardedAgent(proxies)();
  const bridge = new Bridge({
    url,
    headers,
    fetch: (...request) => fetchThrough(dispatcher, ...request),
    write: (line) => process.stdout.write(`${line}\n`),
    warn: (text) => process.stderr.write(`sekisho mcp: ${visible(text)}\n`),
  });
  const underWay = new Set<Promise<void>>();
  for await (const line of createInterface({ input: process.stdin, crlfDelay: Number.POSITIVE_INFINITY })) {
    if (line.trim() === "") continue;
    const carried = bridge.carry(line).finally(() => underWay.delete(carried));
    underWay.add(carried);
  }
  await Promise.all(underWay);
  await dispatcher.destroy();
  return 0;
}

/** The ingress's URL, or the endpoint's own as it would be pasted. */
function endpointOf(written: string, agent: string | undefined): string {
  const url = URL.canParse(written) ? new URL(written) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.search)
    throw new SetupError(
      "--url must be the ingress's address, such as http://127.0.0.1:8081, with no user and no query.",
    );
  const tail = agent === undefined ? "/mcp" : `/mcp/${encodeURIComponent(agent)}`;
  const path = url.pathname.replace(/\/+$/, "");
  return url.origin + (path.endsWith(tail) ? path : path.replace(/\/mcp$/, "") + tail);
}

function tokenOfEnvironment(): string {
  const token = process.env.SEKISHO_TOKEN?.trim().replace(/^Bearer +/i, "");
  if (token && /^[!-~]+$/.test(token)) return token;
  throw new SetupError(
    "Set SEKISHO_TOKEN to a caller's token, in the environment that the MCP client gives this command.",
  );
}

function threadHeader(key: string | undefined): Record<string, string> {
  if (key === undefined) return {};
  const bytes = Buffer.from(key.trim());
  if (bytes.length === 0 || bytes.length > MAX_THREAD_KEY_BYTES || /\p{Cc}/u.test(key))
    throw new SetupError(`--thread-key must be one line of 1 to ${MAX_THREAD_KEY_BYTES} bytes.`);
  // A header's characters are its bytes.
  return { "thread-key": bytes.toString("latin1") };
}
