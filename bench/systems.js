import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { freePort } from "../test/support/postgres-server.js";
import { scratchFolder, startProcess } from "./processes.js";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

async function startScript(path, env) {
  const port = await freePort();
  return startProcess([process.execPath, here(path)], { PORT: port, ...env }, port);
}

export async function startServices() {
  const { url } = await startScript("services.js");
  return { url, toolCalls: async () => Number(await (await fetch(`${url}/count`)).text()) };
}

/** The built command, as shipped. BENCH_NODE_OPTIONS reaches only this process, for a profiler's flags. */
export async function startSekisho(dir, modelUrl, env = {}) {
  const [port, apiPort] = [await freePort(), await freePort()];
  const flags = process.env.BENCH_NODE_OPTIONS?.split(" ") ?? [];
  const up = [
    process.execPath,
    ...flags,
    here("../dist/command/main.js"),
    "up",
    "--project",
    dir,
    "--http-port",
    port,
    "--port",
    apiPort,
  ];
  const server = await startProcess(
    up,
    { OPENAI_BASE_URL: `${modelUrl}/v1`, CHAT_MODEL: "bench", ...env },
    apiPort,
  );
  return { ...server, url: `http://127.0.0.1:${port}`, apiUrl: server.url };
}

export const startFloor = (services) => startScript("peers/floor.js", { SERVICES: services.url });

export const startMcpProxy = (services) => startScript("peers/mcp-proxy.js", { SERVICES: services.url });

export const startEssentials = (services) =>
  startScript("peers/essentials.js", { SERVICES: services.url, DIR: scratchFolder() });

export const startDbos = (services, url) =>
  startScript("peers/dbos.js", { SERVICES: services.url, DATABASE_URL: url });

export async function startRestate(services) {
  const handler = await startScript("peers/restate.js", { SERVICES: services.url, RESTATE_LOGGING: "WARN" });
  const [fabric, admin, ingress] = [await freePort(), await freePort(), await freePort()];
  const binary = here(
    `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
  );
  const env = {
    RESTATE_DISABLE_TELEMETRY: "true",
    // Its web UI looks for a newer release on the internet.
    RESTATE_ADMIN__DISABLE_WEB_UI: "true",
    RESTATE_LISTEN_MODE: "tcp",
    RESTATE_BIND_IP: "127.0.0.1",
    RESTATE_ADVERTISED_HOST: "127.0.0.1",
    RESTATE_BIND_ADDRESS: `127.0.0.1:${fabric}`,
    RESTATE_ADMIN__BIND_ADDRESS: `127.0.0.1:${admin}`,
    RESTATE_INGRESS__BIND_ADDRESS: `127.0.0.1:${ingress}`,
  };
  const flags = [
    "--base-dir",
    join(scratchFolder(), "data"),
    "--default-num-partitions",
    "1",
    "--log-filter",
    "warn",
    "--no-logo",
  ];
  const server = await startProcess([binary, ...flags], env, ingress);
  const registration = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ uri: handler.url }),
  };
  for (let attempts = 0; attempts < 100; attempts++, await sleep(200)) {
    const reply = await fetch(`http://127.0.0.1:${admin}/deployments`, registration).catch(() => undefined);
    if (reply?.ok) return { ...server, path: "/agent/run" };
  }
  throw new Error("Restate did not accept the service.");
}
