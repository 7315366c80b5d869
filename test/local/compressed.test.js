import { brotliCompressSync, gzipSync } from "node:zlib";
import { startHttpInput } from "sekisho";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { deliver, hook, settledRun } from "../support/hooks.js";
import { answerAsMcp } from "../support/mcp-over-http.js";
import { startModel } from "../support/peers.js";
import { createProject, PERMIT_ALL, TOKEN } from "../support/project.js";
import { callerOf } from "../support/sekisho.js";
import { SENDER_SECRET } from "../support/senders.js";
import { until } from "../support/until.js";
import { serve } from "../tools/support.js";

const JSON_TYPE = { "content-type": "application/json" };
const manifest = (name, rest) => `[tool]\nname = "${name}"\nversion = "1"\ndescription = "A tool."\n${rest}`;

/** A service behind a proxy that compresses all it says, unasked. `pack` can be replaced. */
async function compressing(answer, encoding = "gzip") {
  const service = await serve(async (response, request) => {
    const { status = 200, headers = JSON_TYPE, body } = await answer(request);
    const { "content-length": _, ...kept } = headers;
    response.writeHead(status, { ...kept, "content-encoding": encoding });
    response.end(body === "" ? "" : service.pack(body));
  });
  service.pack = encoding === "br" ? brotliCompressSync : gzipSync;
  return service;
}

test("a model, Vault, an MCP server and a destination may all compress their answers", async () => {
  const calls = [{ name: "remote", input: { ratio: 1, exact: true } }, { name: "local" }];
  const model = await startModel(({ calls: made }) =>
    made.length === 0 ? { calls } : { text: `[${made.map(({ result }) => result)}]` },
  );
  const modelUrl = new URL(model.env.OPENAI_BASE_URL);
  const gateway = await compressing(async ({ url, headers: { authorization }, body }) => {
    const headers = { ...JSON_TYPE, authorization };
    return { body: await (await fetch(modelUrl.origin + url, { method: "POST", headers, body })).text() };
  }, "br");
  const vault = await compressing(() => ({
    body: JSON.stringify({ data: { data: { secret: SENDER_SECRET }, metadata: { version: 1 } } }),
  }));
  const mcp = await compressing(answerAsMcp());
  const destination = await compressing(() => ({ body: " ".repeat(100_000) }));
  const project = await createProject({
    settings: {
      hooks: [
        hook("events", "github", {
          agent: "clerk",
          secret: "vault://hooks/events/secret",
          facts: { repo: { json_path: "$.repo", type: "string" } },
          deliver_to: { url: destination.url, secret: `whsec_${Buffer.alloc(32, 7).toString("base64")}` },
        }),
      ],
    },
    files: {
      "mcp-config.toml": { servers: { far: { url: mcp.url } } },
      "tools/remote.clad.toml": manifest(
        "remote",
        '[mcp]\nserver = "far"\ntool = "search"\nfield_map._idempotency_key = "query"\n[args]\nratio.type = "number"\nexact.type = "boolean"',
      ),
      "tools/local.clad.toml": manifest("local", 'dispatch = "callback"'),
      "policies/all.cedar": PERMIT_ALL,
    },
  });
  const env = { ...model.env, OPENAI_BASE_URL: gateway.url + modelUrl.pathname };
  const started = await startHttpInput(
    { port: 0, auth_header: TOKEN },
    {
      project: project.dir,
      settings: { api: {} },
      env: { ...env, VAULT_ADDR: vault.url, VAULT_TOKEN: "a-vault-token" },
      tools: { local: (_args, { facts }) => facts },
      logger: { info() {}, warn() {}, error() {} },
    },
  );
  onCleanup(() => started.close());
  const server = callerOf(started.url, started.apiUrl);

  const { body } = await deliver(server, "events", "github", { repo: "octo/cat" });
  const run = await settledRun(server, body.invocation_id);
  expect(JSON.parse(run.result.response)).toMatchObject([
    { results: { query: mcp.requests.at(-1).headers["idempotency-key"] } },
    { results: { repo: "octo/cat" } },
  ]);
  const pending = async () =>
    (await server.api("/metrics")).text.match(/^sekisho_outbox_pending.* (\d+)$/m)[1];
  await until(async () => destination.requests.length > 0 && (await pending()) === "0");
  expect(destination.requests).toHaveLength(1);

  mcp.pack = (text) => gzipSync(text).subarray(0, -20);
  const damaged = await server.call();
  expect(damaged.body.tool_runs[0].output_preview).toMatch(/damaged, and cannot be unpacked/);

  gateway.pack = () => brotliCompressSync(Buffer.alloc(9 * 2 ** 20, " "), { params: { 1: 1 } });
  expect((await server.call()).body.detail).toContain("larger than 8 MiB");
});
