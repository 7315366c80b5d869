// What grows after a run has been admitted: answers, confirming reads, lists of tools and journals.
import { createHash, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { beforeAll, expect, test } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { up } from "../support/sekisho.js";

const records = (length) => Array.from({ length }, (_, id) => ({ id, sku: `sku-${id}`.padEnd(100, "x") }));
const SCHEMA = { type: "array", uniqueItems: true, items: { properties: { sku: { pattern: "^sku-" } } } };
const SCRIPTS = {
  echo: "return body.items;",
  payer: "return pay({}).results.id;",
  reader: "for i in 0..6 { page({}); } return 1;",
  lister: "return [first({}).status, last({}).status];",
};
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const pinOf = (description) => `sha256:${sha256(`{"description":"${description}","inputSchema":null}`)}`;

let server;
let service;
let answers;

function mcpReply({ id, method, params }) {
  if (id === undefined) return { status: 202 };
  const others = records(1000).map(({ sku }) => ({ name: sku, description: sku }));
  const serverInfo = { name: "wordy", version: "1" };
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo },
    "tools/list": params?.cursor
      ? { tools: [...others, { name: "last", description: "Last" }] }
      : { tools: [{ name: "first", description: "First" }, ...others], nextCursor: "more" },
    "tools/call": { content: [{ type: "text", text: "{}" }] },
  }[method];
  return { body: { jsonrpc: "2.0", id, result } };
}

beforeAll(async () => {
  let payment;
  service = await startService(({ url, method, body }) => {
    if (url === "/mcp") return method === "POST" ? mcpReply(JSON.parse(body)) : { status: 405 };
    if (url === "/page") return { body: { text: "x".repeat(1_000_000) } };
    if (url === "/list") return { body: [...Array(600_000).fill(0), { id: "found", ...payment }] };
    payment = JSON.parse(body);
    return "drop";
  });
  const model = await startModel(() => answers.shift());
  const tool = (name, rest) => {
    const files = httpTool(name, service.url, {});
    return { [Object.keys(files)[0]]: { tool: Object.values(files)[0].tool, ...rest } };
  };
  const agents = { clerk: { output_schema: "output.json", max_total_tokens: 20_000_000 } };
  const files = {
    ...tool("page", { http: { url: `${service.url}/page` } }),
    ...tool("list", { http: { url: `${service.url}/list` } }),
    ...tool("pay", {
      http: {
        method: "POST",
        url: `${service.url}/pay`,
        body_template: '{"reference": "{_idempotency_key}"}',
      },
      confirm: { tool: "list", found_when: { json_path: "$[*].reference", equals: "{_idempotency_key}" } },
    }),
    ...tool("first", { mcp: { server: "wordy", tool: "first", pin: pinOf("First") } }),
    ...tool("last", { mcp: { server: "wordy", tool: "last", pin: pinOf("Last") } }),
    "mcp-config.toml": `[servers.wordy]\nurl = "${service.url}/mcp"`,
    "agents/clerk.symbi": "agent clerk(body: JSON) {}",
    "output.json": JSON.stringify(SCHEMA),
    "policies/main.cedar": PERMIT_ALL,
  };
  for (const [name, body] of Object.entries(SCRIPTS)) {
    files[`agents/${name}.symbi`] = `agent ${name}(body: JSON) { with { ${body} } }`;
    agents[name] = { mode: "script", ...(name === "echo" && { output_schema: "output.json" }) };
  }
  const routing_rules = Object.keys(SCRIPTS).map((agent) => ({ json_field_equals: ["to", agent], agent }));
  const project = await createProject({
    settings: { http: { agent: "clerk", max_body_bytes: 1_000_000, routing_rules }, agents },
    files,
  });
  server = await up(project, { env: { ...model.env, NODE_OPTIONS: "--max-old-space-size=512" } });
});

test("a large answer is checked against its schema, and one of millions of values is sent back", async () => {
  const right = records(1000);
  answers = [`[${"0,".repeat(3_000_000)}0]`, JSON.stringify([...right, right[0]]), JSON.stringify(right)].map(
    (text) => ({ text }),
  );
  const reply = await server.call({ prompt: "List them." });
  expect(reply.body.response).toEqual(right);
  const { journal } = (await server.api(`/api/v1/invocations/${reply.key}`)).body;
  expect(journal.flatMap(({ events }) => events).flatMap(({ correction }) => correction ?? [])).toEqual([
    expect.stringContaining("over 100000 values"),
    expect.stringContaining("the same item twice"),
  ]);
});

test("a script's large value is checked against its schema", async () => {
  const items = records(1000);
  expect((await server.call({ to: "echo", items })).body.response).toEqual(items);
  const { body } = await server.call({ to: "echo", items: [...items, { sku: "other" }] });
  expect([body.reason, body.detail]).toEqual(["invalid_output", expect.stringContaining("1000.sku")]);
});

test("a confirming read of 600,000 values finds its payment", async () => {
  expect((await server.call({ to: "payer" })).body).toMatchObject({ response: "found", effects: "applied" });
  expect(service.requests.filter(({ url }) => url === "/pay")).toHaveLength(1);
});

test("a pinned tool is found on any page of a long list", async () => {
  expect((await server.call({ to: "lister" })).body.response).toEqual(["success", "success"]);
});

test("a journal of 6 MB is replayed and shown whole, and a changed copy of it is noticed", async () => {
  const key = randomUUID();
  const call = async () => (await server.call({ to: "reader" }, { key })).body;
  const { path, run_id } = (await call()).audit;
  expect(await call()).toMatchObject({ response: 1, replayed: true });
  const copy = readFileSync(path, "utf8");
  const { body } = await server.api(`/api/v1/invocations/${key}`);
  expect([body.verified, body.snapshot_hash]).toEqual([true, sha256(`${key}\n${run_id}\n${copy}`)]);
  const lines = copy.trimEnd().split("\n");
  expect(body.journal.map(({ events }) => events)).toEqual(
    lines.map((line) => JSON.parse(line).payload.events),
  );
  expect(copy.length).toBeGreaterThan(6e6);
  writeFileSync(path, copy.replace("xxx", "xyx"));
  expect((await call()).code).toBe("audit_mismatch");
});
