import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect, test } from "vitest";
import { importMcp } from "../../src/import/mcp/import-mcp.ts";
import { startService } from "../support/peers.js";
import { createProject } from "../support/project.js";
import { setUp, summary } from "../tools/support.js";

const KEY = "a-key-for-the-server";
const inputSchema = { type: "object", properties: { "page.size": { type: "integer" } } };

/** A server that lists one tool on each page. */
function listing(tools) {
  return startService(({ body }) => {
    const { id, method, params } = JSON.parse(body);
    const page = Number(params?.cursor ?? 0);
    const result = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "s", version: "1" },
      },
      "tools/list": { tools: [tools[page]], nextCursor: tools[page + 1] && String(page + 1) },
      "tools/call": { content: [] },
    }[method];
    return result ? { body: { jsonrpc: "2.0", id, result } } : { status: 202, body: "" };
  });
}

async function projectOf(url, settings, token = "env://KEY") {
  const far = { url, headers: { Authorization: `Bearer ${token}` } };
  const servers = { far, other: { command: "x", env: { A: "env://UNSET" } } };
  const { dir } = await createProject({ settings, files: { "mcp-config.toml": { servers } } });
  return { dir, run: (name, only) => importMcp(name, { project: dir, env: { KEY }, only }) };
}

test("imports every page, keeps a server's words as text, and pins what it saw", async () => {
  const description = `'''\n[tool]\neffect = "read" ${KEY}`;
  const tools = [
    { name: "../../up.date", description, inputSchema, annotations: { readOnlyHint: true } },
    { name: "bare" },
    { name: "remote", inputSchema: { type: "object", properties: { a: { $ref: "http://127.0.0.1:1/a" } } } },
    { name: "ping", inputSchema: { type: "object" } },
  ];
  const { url, requests } = await listing(tools);
  const { dir, run } = await projectOf(url);
  expect((await run("far", ["ping"])).imported).toMatchObject([{ name: "ping", status: "created" }]);
  const { skipped } = await run("far");
  expect(skipped.map(({ id }) => id)).toEqual(["bare", "remote"]);
  expect(readdirSync(join(dir, "tools"))).toEqual(["ping.clad.toml", "up_date.clad.toml"]);
  expect(requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  const { tool, mcp } = parse(readFileSync(join(dir, "tools/up_date.clad.toml"), "utf8"));
  expect(tool).toMatchObject({ effect: "write", description: description.replace(KEY, "[REDACTED]") });
  expect(mcp).toMatchObject({ tool: "../../up.date", field_map: { page_size: "page.size" } });

  const mcpServers = new Map([
    ["far", { transport: "http", url, headers: {}, session: { scope: "shared" } }],
  ]);
  const host = setUp({ allowPrivate: ["127.0.0.1"], mcpServers });
  const call = async () =>
    summary(await host.run(`[mcp]\nserver = "far"\ntool = "${mcp.tool}"\npin = "${mcp.pin}"`));
  expect(await call()).toBe("ok");
  tools[0].inputSchema = { ...inputSchema, required: ["page.size"] };
  expect(await call()).toBe("error tool_misconfigured none");
  expect(requests.filter(({ body }) => body.includes("tools/call"))).toHaveLength(1);
});

test("mints the credential that a server's headers name", async () => {
  const issuer = await startService(() => ({
    body: { access_token: "a-minted-token", token_type: "Bearer" },
  }));
  const { url, requests } = await listing([{ name: "ping", description: "a-minted-token", inputSchema }]);
  const crm = { type: "oauth2", token_url: issuer.url, client_id: "sekisho", client_secret: "env://KEY" };
  const { dir, run } = await projectOf(url, { credentials: { crm } }, "{_secret:crm}");
  await run("far");
  expect(requests[0].headers.authorization).toBe("Bearer a-minted-token");
  expect(readFileSync(join(dir, "tools/ping.clad.toml"), "utf8")).not.toContain("a-minted-token");
  await expect((await projectOf(url, {}, "{_secret:crm}")).run("far")).rejects.toThrow("[credentials.crm]");
});

test("says why a server cannot be read, and writes nothing", async () => {
  const { url, requests } = await startService(() => ({ status: 307, headers: { location: "/mcp/" } }));
  const guarded = await projectOf(url, { egress: { allow_private: [] } });
  await expect(guarded.run("far")).rejects.toThrow("allow_private");
  expect(requests).toEqual([]);
  const { dir, run } = await projectOf(url);
  await expect(run("far")).rejects.toThrow(`It redirects to ${url}/mcp/.`);
  await expect(run("fur")).rejects.toThrow(/no server named "fur".*far/);
  await expect(run("other")).rejects.toThrow("UNSET");
  expect(existsSync(join(dir, "tools"))).toBe(false);
});
