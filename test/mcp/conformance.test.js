// The protocol's official conformance suite, against a gateway whose tools pass the gate like any other.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { fileURLToPath } from "node:url";
import { beforeAll, expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { REVISIONS } from "../support/gateway.js";
import { startModel, startService } from "../support/peers.js";
import { describeWithPaths, NODE_24 } from "../support/programs.js";
import { createProject, httpTool, PERMIT_ALL, TOKEN, temporaryFolder } from "../support/project.js";
import { up } from "../support/sekisho.js";

const SUITE = {
  MCP_CONFORMANCE:
    "DIR/node_modules/.bin/conformance, after: npm install --prefix DIR @modelcontextprotocol/conformance@0.2.0-alpha.12",
};

/** Tasks and `x-mcp-header` are not offered. The schema's scenario needs another endpoint, and has its own test. */
const UNSCORED = /^(tasks-.+|http-custom-header-server-validation|json-schema-2020-12)$/;

/** The suite sends no credential, so this adds one. Every other header, Host and Origin too, goes on as it came. */
async function startCredentialProxy(target) {
  const proxy = createServer((incoming, response) => {
    const headers = [...incoming.rawHeaders, "Authorization", `Bearer ${TOKEN}`];
    const onward = request(target(), { method: incoming.method, path: incoming.url, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.rawHeaders)),
    );
    incoming.pipe(onward.on("error", () => response.destroy()));
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onCleanup(() => {
    proxy.closeAllConnections();
    proxy.close();
  });
  return `http://127.0.0.1:${proxy.address().port}`;
}

/** It has each keyword that the suite wants to see listed unchanged. */
const CONTACT_SCHEMA = `{
  "$schema": "https://json-schema.org/draft/2020-12/schema",
  "type": "object",
  "$defs": { "address": { "$anchor": "addressDef", "type": "string" } },
  "properties": { "post": { "$ref": "#/$defs/address" }, "desk": { "type": "integer" }, "floor": { "type": "integer" } },
  "additionalProperties": false,
  "allOf": [{ "anyOf": [{ "required": ["post"] }, { "required": ["desk"] }] }],
  "if": { "required": ["desk"] }, "then": { "required": ["floor"] }, "else": { "maxProperties": 1 }
}`;

/** Gives what it printed. It exits with 1 on a failure that is not expected, and on an expected one that passes. */
async function runSuite(url, ...args) {
  const command = [process.env.MCP_CONFORMANCE, "server", "--url", url, ...args];
  const { error, output } = await new Promise((resolve) =>
    execFile(process.env.NODE_24, command, { cwd: temporaryFolder(), env: {} }, (error, stdout, stderr) =>
      resolve({ error, output: stdout + stderr }),
    ),
  );
  expect(error?.code, output.slice(-6000)).toBeUndefined();
  return output;
}

describeWithPaths({ ...NODE_24, ...SUITE }, "the MCP conformance suite", () => {
  let service;
  let proxyUrl;

  beforeAll(async () => {
    let server;
    service = await startService(({ url }) =>
      url === "/test_error_handling" ? { status: 422, body: { error: "This tool always fails." } } : {},
    );
    proxyUrl = await startCredentialProxy(() => server.url);
    const fixture = (name) => httpTool(name, `${service.url}/${name}`, {}, { effect: "read" });
    const project = await createProject({
      settings: {
        // The suite calls as a web page of the server's own origin would.
        http: { cors_origins: [proxyUrl] },
        mcp: { agents: ["json_schema_2020_12_tool"] },
        agents: {
          fixtures: { mode: "gateway" },
          json_schema_2020_12_tool: { instructions: "contact.md", input_schema: "contact.json" },
        },
      },
      files: {
        "policies/main.cedar": PERMIT_ALL,
        "contact.md": "File the contact.",
        "contact.json": CONTACT_SCHEMA,
        ...fixture("test_simple_text"),
        ...fixture("test_error_handling"),
      },
    });
    server = await up(project, { env: (await startModel([])).env });
  });

  test.each(REVISIONS)("passes for %s, but for what is not offered", async (revision) => {
    const before = service.requests.length;
    const expected = fileURLToPath(new URL(`not-offered-${revision}.yml`, import.meta.url));
    const args = ["--requirements", revision, "--expected-failures", expected];
    const output = await runSuite(`${proxyUrl}/mcp/fixtures`, ...args);
    expect(service.requests.slice(before).map(({ url }) => url)).toEqual(
      expect.arrayContaining(["/test_simple_text", "/test_error_handling"]),
    );
    // Some scenarios do not decide the suite's exit code, so their failures are looked for here.
    const listed = readFileSync(expected, "utf8");
    const failed = Array.from(output.matchAll(/^✗ ([\w-]+): \d+ passed/gm), ([, scenario]) => scenario);
    expect(failed).toContain("prompts-list");
    expect(failed.filter((name) => !listed.includes(`- ${name}`) && !UNSCORED.test(name))).toEqual([]);
  });

  test("finds an agent's input schema listed whole", async () => {
    const args = ["--scenario", "json-schema-2020-12", "--spec-version", REVISIONS[0]];
    expect(await runSuite(`${proxyUrl}/mcp`, ...args)).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
  });
});
