import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";
import { until } from "./until.js";

export const VAULT = { vault: "micromamba create -p DIR -c conda-forge vault, then add DIR/bin to PATH" };

async function freePort() {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** A real `vault server -dev` on loopback, with KV version 2 at `secret`. `call` uses its root token. */
export async function startVault() {
  const token = `root-${randomUUID()}`;
  const listen = `127.0.0.1:${await freePort()}`;
  const address = `http://${listen}`;
  const child = spawn("vault", ["server", "-dev", "-dev-no-store-token", `-dev-listen-address=${listen}`], {
    env: { PATH: process.env.PATH, VAULT_DEV_ROOT_TOKEN_ID: token },
  });
  const closed = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output += chunk;
    });
  }
  const stop = async () => {
    child.kill("SIGKILL");
    await closed;
  };
  const call = async (method, path, body) => {
    const init = { method, headers: { "x-vault-token": token }, body: body && JSON.stringify(body) };
    const response = await fetch(`${address}/v1/${path}`, init);
    const text = await response.text();
    if (!response.ok) throw new Error(`Vault answered ${response.status} to ${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  };
  try {
    await until(() => output.includes("Root Token:") || child.exitCode !== null);
    // The KV mount refuses calls for a moment after the server is up.
    await until(() => child.exitCode !== null || call("GET", "secret/config").catch(() => false));
    if (child.exitCode !== null) throw new Error(`Vault did not start: ${output}`);
  } catch (error) {
    await stop();
    throw error;
  }
  return { address, token, call, stop };
}
