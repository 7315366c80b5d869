import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { promisify } from "node:util";
import type * as Undici from "undici";
import { loadUndici } from "../system/undici.ts";
import { withoutBrackets } from "./addresses.ts";
import { EgressError, failureBeforeSending } from "./failure.ts";
import { type ProxyServer, portOf } from "./proxies.ts";

const TUNNEL_TIMEOUT_MS = 10_000;

type Connect = (options: Undici.buildConnector.Options) => Promise<Socket>;

/**
 * The connections to one origin, through a proxy. `check` runs before each is opened. undici's own ProxyAgent
 * has no place for that, and reports a refused tunnel only in the words of a message.
 */
export function proxiedPool(
  target: URL,
  proxy: ProxyServer,
  check: () => Promise<void>,
  options: Undici.Pool.Options,
): Undici.Dispatcher {
  const { Pool, buildConnector } = loadUndici();
  const dial = promisify(buildConnector({})) as Connect;
  const isTunnelled = target.protocol === "https:";
  const open: Connect = async (toTarget) => {
    await check();
    const socket = await reach(proxy, dial);
    if (!isTunnelled) return socket;
    await openTunnel(socket, target, proxy);
    return dial({ ...toTarget, httpSocket: socket });
  };
  const connect: Undici.buildConnector.connector = (toTarget, done) =>
    void open(toTarget).then(
      (socket) => done(null, socket),
      (error: Error) => done(error, null),
    );
  if (isTunnelled) return new Pool(target.origin, { ...options, connect });

  // Proxies commonly allow tunnels to port 443 alone, so a plain request is handed over with its whole URL.
  class ForwardingPool extends Pool {
    override dispatch(sent: Undici.Dispatcher.DispatchOptions, handler: Undici.Dispatcher.DispatchHandler) {
      const headers = { ...(sent.headers as Record<string, string>), ...proxy.headers };
      return super.dispatch({ ...sent, path: target.origin + sent.path, headers }, handler);
    }
  }
  // Some close after each answer without saying so, and a write sent as one closes would be left in doubt.
  return new ForwardingPool(target.origin, { ...options, connect, pipelining: 0 });
}

async function reach({ url, variable }: ProxyServer, dial: Connect): Promise<Socket> {
  const { protocol, host, port } = url;
  try {
    return await dial({ protocol, host, port, hostname: withoutBrackets(url.hostname) });
  } catch (error) {
    throw new EgressError(failureBeforeSending(`the proxy in ${variable}`, error));
  }
}

async function openTunnel(socket: Socket, target: URL, { variable, headers }: ProxyServer): Promise<void> {
  const authority = `${target.hostname}:${portOf(target)}`;
  const asking = request({
    method: "CONNECT",
    path: authority,
    headers: { ...headers, host: authority, connection: "keep-alive" },
    createConnection: () => socket,
  });
  const answer = once(asking.end(), "connect", { signal: AbortSignal.timeout(TUNNEL_TIMEOUT_MS) });
  const status = await answer.then(
    ([response]) => (response as IncomingMessage).statusCode ?? 0,
    () => 0,
  );
  if (status >= 200 && status < 300) return;
  asking.on("error", () => {});
  socket.destroy();
  const start = `Nothing was sent to ${target.host}: the proxy in ${variable}`;
  if (status === 401 || status === 407) {
    const detail = `${start} wants another user name or password (HTTP ${status}). Put them in its URL.`;
    throw new EgressError({ kind: "refused", detail });
  }
  if (status === 403) {
    const detail = `${start} forbids that host or port (HTTP 403). Allow it there, or list it in NO_PROXY.`;
    throw new EgressError({ kind: "refused", detail });
  }
  const cause = status ? `could not reach it (HTTP ${status})` : "did not answer the request for a tunnel";
  throw new EgressError({ kind: "not_sent", detail: `${start} ${cause}.` });
}
