import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { createEgress } from "../../src/egress/create-egress.ts";
import { readProxies } from "../../src/egress/proxies.ts";
import { onCleanup } from "../support/cleanup.js";
import { deliver, hook, settledRun } from "../support/hooks.js";
import { answerAsMcp, mcpTool } from "../support/mcp-over-http.js";
import { startModel, startService } from "../support/peers.js";
import { freePort } from "../support/postgres-server.js";
import { describeWith } from "../support/programs.js";
import { createProject, httpTool, PERMIT_ALL, temporaryFolder, writeFiles } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { behindTls, createAuthority } from "../support/tls.js";
import { until } from "../support/until.js";
import { startVault, VAULT } from "../support/vault.js";
import { setUp } from "../tools/support.js";

const PASSWORD = "proxy-password-1";
const PROGRAMS = { tinyproxy: "apt-get install tinyproxy-bin", openssl: "apt-get install openssl", ...VAULT };
const hostOf = (url) => new URL(url).host;

async function startTinyproxy(...settings) {
  const dir = temporaryFolder();
  const port = await freePort();
  const file = join(dir, "log");
  const usual = [`Port ${port}`, "Listen 127.0.0.1", `BasicAuth sekisho ${PASSWORD}`, "Timeout 600"];
  writeFiles(dir, { conf: [...usual, `LogFile "${file}"`, "LogLevel Info", ...settings, ""].join("\n") });
  const child = spawn("tinyproxy", ["-d", "-c", join(dir, "conf")], { stdio: "ignore" });
  const closed = once(child, "close");
  onCleanup(() => child.kill("SIGKILL") && closed);
  const log = () => (existsSync(file) ? readFileSync(file, "utf8") : "");
  await until(() => log().includes("Accepting connections"));
  return {
    url: `http://sekisho:${PASSWORD}@127.0.0.1:${port}`,
    /** The hosts that it was asked for. */
    carried: () => new Set(log().match(/(?<=Request \(.*\): \w+ (http:\/\/)?)[\d.]+:\d+/g)),
  };
}

describeWith(PROGRAMS, "tinyproxy", () => {
  let vault;
  let authority;
  beforeAll(async () => {
    authority = createAuthority("trusted");
    vault = await startVault();
    onCleanup(vault.stop);
    await vault.call("POST", "secret/data/crm", { data: { key: "key-from-vault" } });
  });

  test.each(["http", "https"])(
    "carries model, tool, MCP, Vault and outbox calls to %s URLs",
    async (scheme) => {
      const proxy = await startTinyproxy();
      const identity = authority.issue("IP:127.0.0.1");
      const front = (url) => (scheme === "http" ? url : behindTls(url, identity));
      const [crm, inner, exempt, receiver] = await Promise.all(
        Array.from({ length: 4 }, () => startService()),
      );
      const mcp = await startService(answerAsMcp());
      const calls = ["crm", "far", "exempt", "inner"].map((name) => ({ name }));
      const model = await startModel([{ calls }, { text: `Done. ${PASSWORD}` }]);
      const urls = {
        model: await front(model.env.OPENAI_BASE_URL),
        vault: await front(vault.address),
        crm: await front(crm.url),
        mcp: await front(mcp.url),
        outbox: await front(receiver.url),
      };
      const crmTool = httpTool("crm", urls.crm);
      crmTool["tools/crm.clad.toml"].http.headers["X-Key"] = "{_secret:crm}";
      const deliver_to = { url: urls.outbox, secret: `whsec_${btoa("k".repeat(32))}` };
      const project = await createProject({
        settings: {
          hooks: [hook("events", "github", { deliver_to })],
          egress: { allow_private: [urls.crm, urls.mcp, urls.outbox, exempt.url].map(hostOf) },
        },
        files: {
          "policies/main.cedar": PERMIT_ALL,
          "mcp-config.toml": { servers: { far: { url: urls.mcp } } },
          ".env": `${scheme.toUpperCase()}_PROXY=${proxy.url}\nNO_PROXY=${hostOf(exempt.url)}\n`,
          ...crmTool,
          ...mcpTool("far", "far"),
          ...httpTool("exempt", exempt.url),
          ...httpTool("inner", await front(inner.url)),
        },
      });
      const env = {
        ...model.env,
        OPENAI_BASE_URL: urls.model,
        VAULT_ADDR: urls.vault,
        VAULT_TOKEN: vault.token,
        TOOLCLAD_SECRET_CRM: "vault://crm/key",
        NODE_EXTRA_CA_CERTS: authority.file,
      };
      const server = await up(project, { env });

      const { invocation_id } = (await deliver(server, "events", "github", {})).body;
      expect((await settledRun(server, invocation_id)).result.response).toBe("Done. [REDACTED]");
      expect(model.requests[1].calls.map(({ result }) => JSON.parse(result))).toMatchObject([
        { http_status: 200 },
        { mcp_tool: "token" },
        { http_status: 200 },
        { code: "egress_denied", effects: "none" },
      ]);
      await until(() => receiver.requests.length > 0);
      expect(proxy.carried()).toEqual(new Set(Object.values(urls).map(hostOf)));
      expect(crm.requests).toMatchObject([{ headers: { "x-key": "key-from-vault" } }]);
      expect(crm.requests[0].headers["proxy-authorization"]).toBeUndefined();
      expect(inner.requests).toEqual([]);
    },
  );

  test("a plain request that the proxy turns away has no effects, and the error names the proxy", async () => {
    const [service, proxy] = await Promise.all([startService(), startTinyproxy()]);
    const proxies = readProxies({ HTTP_PROXY: hostOf(proxy.url) });
    const egress = createEgress({ allowPrivate: ["127.0.0.1"], proxies });
    onCleanup(egress.close);
    const { problem } = await setUp({ egress }).run(`[http]\nmethod = "POST"\nurl = "${service.url}"`);
    expect(problem).toMatchObject({ code: "tool_misconfigured", effects: "none" });
    expect(problem.detail).toContain("HTTP_PROXY");
    expect(service.requests).toEqual([]);
  });

  test("a tunnel that does not open has sent nothing, and the error says why", async () => {
    const service = await startService();
    const untrusted = await behindTls(service.url, authority.issue("IP:127.0.0.1"));
    const forbidden = await behindTls(service.url, authority.issue("IP:127.0.0.1"));
    const closedPort = await freePort();
    const proxy = await startTinyproxy(`ConnectPort ${new URL(untrusted).port}`, `ConnectPort ${closedPort}`);
    for (const [HTTPS_PROXY, url, kind, cause] of [
      [proxy.url, untrusted, "not_sent", "NODE_EXTRA_CA_CERTS"],
      [proxy.url, forbidden, "refused", "forbids that host or port"],
      [proxy.url, `https://127.0.0.1:${closedPort}`, "not_sent", "could not reach it (HTTP 500)"],
      [proxy.url.replace(PASSWORD, "wrong"), untrusted, "refused", "another user name or password"],
      [
        `127.0.0.1:${closedPort}`,
        untrusted,
        "not_sent",
        "the proxy in HTTPS_PROXY: the connection was refused",
      ],
    ]) {
      const egress = createEgress({ allowPrivate: ["127.0.0.1"], proxies: readProxies({ HTTPS_PROXY }) });
      onCleanup(egress.close);
      const { signal } = new AbortController();
      const result = await egress.send({ method: "POST", url, headers: {}, maxResponseBytes: 99, signal });
      expect(result).toEqual({ kind, detail: expect.stringContaining(cause) });
    }
    expect(service.requests).toEqual([]);
  });
});
