import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { onCleanup } from "./cleanup.js";
import { send } from "./http.js";
import { checkerFor, watchServer } from "./openapi.js";
import { API_TOKEN, TOKEN } from "./project.js";
import { until } from "./until.js";

export const COMMAND = fileURLToPath(new URL("../../dist/command/main.js", import.meta.url));

/** Starts the built command with only `env`, so that the developer's own keys and addresses never reach it. */
export function start(args, env, launcher = []) {
  const [program, ...rest] = [...launcher, process.execPath, COMMAND, ...args];
  const child = spawn(program, rest, { env: { PATH: process.env.PATH, ...env } });
  const exited = once(child, "close").then(([code]) => code);
  onCleanup(() => {
    child.kill("SIGKILL");
    return exited;
  });
  return { child, exited };
}

/** Runs one command to its end. `json` is its output, where that is JSON. */
export async function sekisho(args, { env, launcher } = {}) {
  const { child, exited } = start(args, env, launcher);
  const [stdout, stderr, code] = await Promise.all([text(child.stdout), text(child.stderr), exited]);
  return { code, stdout, stderr, json: /^[[{]/.test(stdout) ? JSON.parse(stdout) : undefined };
}

/** Runs `sekisho up` until the test ends. */
export async function up(project, { env, args = [], launcher } = {}) {
  const { child, exited } = start(["up", "--project", project.dir, ...args], env, launcher);
  const logs = [];
  const stderr = text(child.stderr);
  const listening = new Promise((resolve) => {
    createInterface({ input: child.stdout }).on("line", (line) => {
      logs.push(JSON.parse(line));
      if (logs.at(-1).msg === "listening") resolve(logs.at(-1));
    });
  });
  const started = await Promise.race([listening, exited]);
  if (!started?.url) throw new Error(`sekisho up exited with ${started}: ${await stderr}`);
  const signal = (name) => () => {
    child.kill(name);
    return exited;
  };
  const caller = callerOf(started.url, started.api_url);
  // The document is read now, while the server is certainly there to give it.
  await checkerFor(started.url);
  return {
    ...caller,
    child,
    logs,
    exited,
    kill: signal("SIGKILL"),
    stop: signal("SIGTERM"),
  };
}

/** The requests that tests make of a server, with its credentials filled in. */
export function callerOf(url, apiUrl) {
  onCleanup(watchServer(url, apiUrl));
  const poll = (key, headers) =>
    send(`${url}/invocations/${key}`, { headers: { authorization: `Bearer ${TOKEN}`, ...headers } });
  const api = (path, { body, headers, method = body === undefined ? "GET" : "POST" } = {}) =>
    send(apiUrl + path, {
      method,
      body,
      headers: {
        authorization: `Bearer ${API_TOKEN}`,
        "content-type": body && "application/json",
        ...headers,
      },
    });
  return {
    url,
    apiUrl,
    poll,
    api,
    /** A direct call, with a fresh key unless one is given. The reply carries its `key`. */
    async call(
      body = { prompt: "Hello" },
      { key = randomUUID(), path = "/webhook", detached, headers, ...rest } = {},
    ) {
      const usual = {
        authorization: `Bearer ${TOKEN}`,
        "content-type": "application/json",
        "idempotency-key": key,
        prefer: detached ? "respond-async" : undefined,
      };
      return {
        ...(await send(url + path, { method: "POST", headers: { ...usual, ...headers }, body, ...rest })),
        key,
      };
    },
    /** The reply for a direct call's key, once it is no longer in progress. */
    settled: (key) =>
      until(async () => {
        const reply = await poll(key);
        return reply.body?.code !== "in_progress" && reply;
      }),
  };
}
