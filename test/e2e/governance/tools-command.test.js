import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { startService } from "../../support/peers.js";
import { commandTool, httpTool, temporaryFolder, writeFiles } from "../../support/project.js";
import { sekisho } from "../../support/sekisho.js";
import { extended } from "./support.js";

let dir;
let service;
const tools = (...args) => sekisho(["tools", ...args, "--project", dir]);

beforeAll(async () => {
  service = await startService();
  dir = temporaryFolder();
  writeFiles(dir, {
    "sekisho.toml": "[not settings",
    "agents/clerk.symbi": "agent {",
    "tools/broken.clad.toml": "[tool",
    ...extended(
      httpTool("refund", service.url, { amount: "integer", note: "literal_text" }, { risk_tier: "high" }),
      {
        http: { headers: { Authorization: "Bearer {_secret:pay}", "Content-Type": "application/json" } },
      },
    ),
    ...extended(commandTool("mark", ["touch", "{file}"], { file: "path" }), {
      filesystem: { create: ["{file}"] },
    }),
    "mcp-config.toml": { servers: { docs: { url: service.url, headers: { Authorization: "env://UNSET" } } } },
    // Every kind of line end, and none at the last line.
    "tools/search.clad.toml":
      '[tool]\rname = "search"\r\nversion = "1" # first\rdescription = "Searches."\n' +
      '[args]\rratio.type = "number"\r[mcp]\rserver = "docs"\rtool = "find"\rfield_map.ratio = "r"',
  });
});

test("list gives the sound tools, and fails for the broken manifest alone", async () => {
  const { code, json, stderr } = await tools("list", "--json");
  expect(json).toMatchObject([
    { name: "mark", backend: "command", sandboxed: true, requires_approval: false },
    { name: "refund", backend: "http", effect: "write", requires_approval: true },
    { name: "search", backend: "mcp", sandboxed: false },
  ]);
  expect([code, stderr.match(/^[^\s:]+:\d+/gm)]).toEqual([1, ["tools/broken.clad.toml:1"]]);
});

test("schema gives what the model is shown, and suggests a name", async () => {
  expect(await tools("schema", "refund", "--json")).toMatchObject({
    code: 0,
    json: {
      name: "refund",
      parameters: { properties: { amount: { type: "integer" } }, required: ["amount", "note"] },
    },
  });
  expect(await tools("schema", "refnud")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Did you mean "refund"?'),
  });
});

test("test shows the exact request, command or MCP call, and makes none", async () => {
  const input = '{"amount":9007199254740993}';
  const http = await tools("test", "refund", "--input", input, "--arg", 'note=a="b"', "--json");
  expect(http.json.would_run).toMatchObject({
    method: "POST",
    url: `${service.url}/`,
    headers: { authorization: "Bearer {_secret:pay}" },
    body: '{ "amount": 9007199254740993, "note": "a=\\"b\\"" }',
  });
  const command = await tools("test", "mark", "--arg", "file=out/two words");
  expect(command).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('argv: ["touch","out/two words"]'),
  });
  const mcp = await tools("test", "search", "--arg", "ratio=0.5", "--json");
  expect(mcp.json.would_run).toEqual({ server: "docs", tool: "find", arguments: { r: 0.5 } });
  expect(service.requests).toEqual([]);
  expect(["out", ".sekisho"].filter((name) => existsSync(join(dir, name)))).toEqual([]);
});

test("test lists every bad argument, and refuses one that is given twice", async () => {
  const { code, json } = await tools(
    "test",
    "refund",
    "--arg",
    "amount=many",
    "--arg",
    "__proto__=1",
    "--json",
  );
  expect([code, json.ok, json.errors.map(({ field }) => field)]).toEqual([
    1,
    false,
    ["amount", "note", "__proto__"],
  ]);
  expect(await tools("test", "mark", "--input", '{"file":"a"}', "--arg", "file=b")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("given twice"),
  });
});
