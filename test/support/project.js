import { randomBytes } from "node:crypto";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { stringify } from "smol-toml";
import { inject } from "vitest";
import { onCleanup } from "./cleanup.js";
import { createDatabase } from "./postgres-server.js";

export const TOKEN = "ingress-token-for-tests";
export const API_TOKEN = "operator-token-for-tests";

/** An agent with no rules of its own. */
export const PLAIN_AGENT = "agent clerk(body: JSON) -> String {}\n";
export const PERMIT_ALL = "permit (principal, action, resource);\n";

export function temporaryFolder() {
  const dir = mkdtempSync(join(tmpdir(), "sekisho-test-"));
  onCleanup(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

export function writeFiles(dir, files) {
  for (const [file, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, file)), { recursive: true });
    writeFileSync(
      join(dir, file),
      typeof content === "string" || Buffer.isBuffer(content) ? content : stringify(content),
    );
  }
}

/**
 * A project in a temporary folder. `settings` adds to those that every test needs; `files` holds text, or
 * objects to be written as TOML. Without an agent it gets `PLAIN_AGENT`. `deploy` changes it later.
 * Under `npm run test:postgres` it has a database and a signing key of its own.
 */
export async function createProject({ settings = {}, files = {} } = {}) {
  const dir = temporaryFolder();
  let current = {
    http: { port: 0, auth_header: TOKEN },
    api: { port: 0, token: API_TOKEN },
    egress: { allow_private: ["127.0.0.1"] },
    store: {},
  };
  const postgresUrl = inject("postgresUrl");
  if (postgresUrl) current = merge(current, await postgresSettings(postgresUrl));
  const deploy = (change) => {
    current = merge(current, change.settings ?? {});
    writeFiles(dir, { "sekisho.toml": current, ...change.files });
  };
  const hasAgent =
    Object.keys(files).some((file) => file.startsWith("agents/")) ||
    Object.values(settings.agents ?? {}).some((agent) => agent.instructions);
  deploy({ settings, files: { ...(!hasAgent && { "agents/clerk.symbi": PLAIN_AGENT }), ...files } });
  return { dir, deploy };
}

/** The settings for a new database on the server at `serverUrl`. Nodes that share them are one cluster. */
export async function postgresSettings(serverUrl) {
  return {
    store: { url: await createDatabase(serverUrl) },
    audit: { signing_key: randomBytes(32).toString("hex") },
  };
}

/** Tables merge, and `undefined` removes a key. */
function merge(base, change) {
  const isTable = (value) => value?.constructor === Object;
  const merged = { ...base };
  for (const [key, value] of Object.entries(change)) {
    if (value === undefined) delete merged[key];
    else merged[key] = isTable(value) ? merge(isTable(base[key]) ? base[key] : {}, value) : value;
  }
  return merged;
}

/** The manifest of a tool that posts its arguments, given as `{ name: type }`, to `url` as JSON. */
export function httpTool(name, url, args = {}, tool = {}) {
  const members = Object.entries(args).map(
    ([arg, type]) => `"${arg}": ${type === "integer" ? `{${arg}}` : `"{${arg}}"`}`,
  );
  return {
    [`tools/${name}.clad.toml`]: {
      tool: { name, version: "1.0.0", description: `The ${name} tool.`, ...tool },
      args: Object.fromEntries(Object.entries(args).map(([arg, type]) => [arg, { type, required: true }])),
      http: {
        method: "POST",
        url,
        headers: { "Content-Type": "application/json" },
        body_template: `{ ${members.join(", ")} }`,
      },
    },
  };
}

/** The manifest of a tool that runs `exec` in the sandbox. */
export function commandTool(name, exec, args = {}, tool = {}) {
  return {
    [`tools/${name}.clad.toml`]: {
      tool: { name, version: "1.0.0", description: `The ${name} tool.`, ...tool },
      args: Object.fromEntries(Object.entries(args).map(([arg, type]) => [arg, { type, required: true }])),
      command: { exec },
    },
  };
}
