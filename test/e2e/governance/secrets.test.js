import { chmodSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createMcpHandler } from "@modelcontextprotocol/server";
import { expect, test } from "vitest";
import { onCleanup } from "../../support/cleanup.js";
import { startModel, startService } from "../../support/peers.js";
import { BUBBLEWRAP, describeWith } from "../../support/programs.js";
import { createProject, httpTool, PERMIT_ALL, TOKEN } from "../../support/project.js";
import { up } from "../../support/sekisho.js";
import { startVault, VAULT } from "../../support/vault.js";
import { createServer } from "../../tools/mcp-server.js";
import { extended, orders, resultsOf, shellTool, startObedientModel } from "./support.js";

const SECRET = "tool/secret+0451-value";
const beside = (path) => realpathSync(fileURLToPath(new URL(path, import.meta.url)));
const withKey = (manifest) =>
  extended(manifest, { http: { headers: { "Content-Type": "application/json", "X-Key": "{_secret:key}" } } });
const mcpTool = (name, server, args = {}) => ({
  [`tools/${name}.clad.toml`]: {
    tool: { name, version: "1", description: "Asks." },
    args,
    mcp: { server, tool: name },
  },
});

async function startMcpService() {
  const handler = createMcpHandler(createServer);
  const service = await startService(async ({ method, headers, body }) => {
    const answer = await handler.fetch(
      new Request(service.url, { method, headers, body: body || undefined }),
    );
    return { status: answer.status, headers: Object.fromEntries(answer.headers), body: await answer.text() };
  });
  return service;
}

function stateOf({ dir }) {
  const state = join(dir, ".sekisho");
  const paths = readdirSync(state, { recursive: true }).map((name) => join(state, name));
  return paths.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path, "latin1"));
}

describeWith(BUBBLEWRAP, "a secret from the file store", () => {
  test("reaches every backend, and what they echo reaches no log, journal, store, prompt or reply", async () => {
    const echo = await startService(({ url, headers }) => ({
      status: url === "/fail" ? 400 : 200,
      body: { plain: headers["x-key"], encoded: encodeURIComponent(headers["x-key"]) },
    }));
    const mcp = await startMcpService();
    const model = await startObedientModel();
    const env = { KEY: "{_secret:key}" };
    const mounts = [
      { source: beside("../../tools/mcp-server.js"), target: "/app/server.mjs" },
      { source: beside("../../../node_modules"), target: "/app/node_modules" },
    ];
    const searchArgs = {
      query: { type: "literal_text" },
      ratio: { type: "number" },
      exact: { type: "boolean" },
    };
    const project = await createProject({
      files: {
        "secrets/secrets.json": JSON.stringify({ "tools/key": SECRET }),
        ".env": "TOOLCLAD_SECRET_KEY=file://tools/key\n",
        "policies/main.cedar": PERMIT_ALL,
        "mcp-config.toml": {
          servers: {
            near: {
              command: "node",
              args: ["/app/server.mjs", "--stdio"],
              env: { PROBE_TOKEN: "file://tools/key" },
              mounts,
            },
            far: { url: mcp.url, headers: { Authorization: "Bearer file://tools/key" } },
          },
        },
        ...withKey(httpTool("echo", echo.url)),
        ...withKey(httpTool("fail", `${echo.url}/fail`)),
        ...extended(shellTool("print", 'echo "$KEY"; echo "$KEY" >&2', { evidence: { capture: true } }), {
          command: { env },
        }),
        ...mcpTool("token", "near"),
        ...mcpTool("search", "far", searchArgs),
      },
    });
    chmodSync(join(project.dir, "secrets/secrets.json"), 0o600);
    const server = await up(project, { env: model.env });
    const search = ["search", { query: `typed ${SECRET}`, ratio: 0.5, exact: true }];
    const calls = [...["echo", "fail", "print", "token"].map((name) => [name, {}]), search];
    const reply = await server.call({ ...orders(...calls), system_prompt: SECRET });

    expect(resultsOf(reply)).toMatchObject([
      { results: { plain: "[REDACTED]", encoded: "[REDACTED]" } },
      { code: "tool_rejected", untrusted_tool_output: expect.anything() },
      { results: { raw_output: "[REDACTED]\n" }, stderr: "[REDACTED]\n", output_file: expect.any(String) },
      { mcp_server: "near", results: { raw_output: "token=[REDACTED]" } },
      { mcp_server: "far", results: { query: "typed [REDACTED]", ratio: 0.5, exact: true } },
    ]);
    expect(echo.requests[0].headers["x-key"]).toBe(SECRET);
    expect(mcp.requests[0].headers.authorization).toBe(`Bearer ${SECRET}`);
    const stored = await server.api(`/api/v1/invocations/${reply.key}`);
    expect(stored.text).toContain("[REDACTED]");
    await server.stop();
    const everything = [
      reply.text,
      stored.text,
      JSON.stringify([server.logs, model.requests]),
      ...stateOf(project),
    ];
    expect(everything.filter((text) => text.includes("0451-value"))).toEqual([]);
  });
});

test("neither a token without its scheme nor a secret across the cut of a provider's error gets out", async () => {
  const token = "xyz-0451-and-the-rest";
  const service = await startService(({ headers }) => ({
    status: 400,
    body: { error: `invalid token ${headers["x-key"].split(" ")[1]}` },
  }));
  const message = () => `${model.apiKey} ${"x".repeat(477)}${token}${"y".repeat(900)}`;
  const model = await startModel(({ turn }) =>
    turn === 0
      ? { calls: [{ name: "pay" }] }
      : { error: { status: 400, body: { error: { message: message() } } } },
  );
  const project = await createProject({
    files: { "policies/main.cedar": PERMIT_ALL, ...withKey(httpTool("pay", service.url)) },
  });
  const server = await up(project, { env: { ...model.env, TOOLCLAD_SECRET_KEY: `Bearer ${token}` } });
  const reply = await server.call();
  const stored = await server.api(`/api/v1/invocations/${reply.key}`);
  await server.stop();

  expect(model.requests[1].calls[0].result).toContain("invalid token [REDACTED]");
  expect(server.logs.find((line) => line.provider_message).provider_message).toMatch(
    /^\[REDACTED\] x{477}\[REDACTED\]yy$/,
  );
  const everything = [
    reply.text,
    stored.text,
    JSON.stringify([server.logs, model.requests]),
    ...stateOf(project),
  ];
  expect(everything.filter((text) => text.includes("xyz-0451"))).toEqual([]);
});

describeWith(VAULT, "secrets in Vault", () => {
  test("open the ingress and reach a tool, and a missing field stops startup", async () => {
    const vault = await startVault();
    onCleanup(vault.stop);
    await vault.call("POST", "secret/data/shop", { data: { token: TOKEN, key: SECRET } });
    const echo = await startService(({ headers }) => ({
      body: { said: `${headers["x-key"]} ${vault.token}` },
    }));
    const model = await startObedientModel();
    const project = await createProject({
      settings: { http: { auth_header: "vault://shop/token" } },
      files: { "policies/main.cedar": PERMIT_ALL, ...withKey(httpTool("echo", echo.url)) },
    });
    const env = { ...model.env, VAULT_ADDR: vault.address, VAULT_TOKEN: vault.token };
    const start = (reference) => up(project, { env: { ...env, TOOLCLAD_SECRET_KEY: reference } });
    await expect(start("vault://shop/kye")).rejects.toThrow(/exited with 1.*unresolved_secret.*kye/s);

    const reply = await (await start("vault://shop/key")).call(orders(["echo", {}]));
    expect(resultsOf(reply)).toMatchObject([{ results: { said: "[REDACTED] [REDACTED]" } }]);
    expect(echo.requests[0].headers["x-key"]).toBe(SECRET);
  });
});
