import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { examineProject } from "../../src/project/load.ts";
import { candidatesOf } from "../../src/project/providers.ts";
import { httpTool, PERMIT_ALL, PLAIN_AGENT, temporaryFolder, writeFiles } from "../support/project.js";

/** Loads a project, and lists what is said of anything but its agent and its missing provider. */
async function examine(files, { env = {}, link, pipe } = {}) {
  const dir = temporaryFolder();
  writeFiles(dir, { "agents/clerk.symbi": PLAIN_AGENT, ...files });
  if (link) symlinkSync("absent", join(dir, link));
  if (pipe) execFileSync("mkfifo", [join(dir, pipe)]);
  const { project, diagnostics } = await examineProject({ dir, env });
  const said = diagnostics
    .filter(({ file, code }) => file !== "agents/clerk.symbi" && code !== "no_provider")
    .map(({ file, line, severity, code }) => `${file}:${line} ${severity} ${code}`);
  return { project, said };
}

describe(".env", () => {
  const LINE = "TOOLCLAD_SECRET_KEY=the-value";

  test.each([
    [`A=1\n  \n${LINE}`, "the-value"],
    [`  # a comment\n${LINE}\n`, "the-value"],
    [`\uFEFF\t${LINE}\t\r\n`, "the-value"],
    [`A=\nexport ${LINE} # a comment`, "the-value"],
    [`${LINE}\n#${LINE}-old`, "the-value"],
    [`PASSED_ON\n${LINE}`, "the-value"],
    [`${LINE}-old\n${LINE}`, "the-value"],
    ["TOOLCLAD_SECRET_KEY = 'a #b \"c\" \\n' # d", 'a #b "c" \\n'],
    ['TOOLCLAD_SECRET_KEY="one\ntwo\\nthree"', "one\ntwo\nthree"],
  ])("reads %j", async (text, value) => {
    const { project, said } = await examine({ ".env": text });
    expect([project.toolSecret("key"), said]).toEqual([value, []]);
  });

  test.each([
    ["B: value", ".env:3 error syntax_error"],
    ["B=a#b", ".env:3 warning invalid_value"],
    ['B="open', ".env:3 warning invalid_value"],
    ["B=“curly”", ".env:3 warning invalid_value"],
  ])("says what is wrong with %s", async (line, finding) => {
    expect((await examine({ ".env": `A='one\ntwo'\n${line}\n${LINE}` })).said).toEqual([finding]);
  });

  test("fills only what is unset", async () => {
    const keyUnder = async (value) =>
      (await examine({ ".env": LINE }, { env: { TOOLCLAD_SECRET_KEY: value } })).project.toolSecret("key");
    expect([await keyUnder("from-outside"), await keyUnder(undefined)]).toEqual([
      "from-outside",
      "the-value",
    ]);
  });
});

test.each(["sekisho.toml", ".env", "policies/http-input", "policies/deny.cedar"])(
  "%s as a link to nothing does not pass for absent",
  async (link) => {
    const { said } = await examine({ "policies/.keep": "" }, { link });
    expect(said).toEqual([`${link}:1 error unreadable`]);
  },
);

test.each(["agents/other.symbi", "sekisho.toml", ".env"])("%s as a named pipe is not read", async (pipe) => {
  expect((await examine({}, { pipe })).said).toEqual([`${pipe}:1 error unreadable`]);
});

test("a policy that is not read is named", async () => {
  const names = ["deny.cedar.txt", "prod/deny.cedar", ".old/deny.cedar", "deny.cedar.bak", "README.md"];
  const { said } = await examine(Object.fromEntries(names.map((name) => [`policies/${name}`, PERMIT_ALL])));
  expect(said).toEqual([
    "policies/deny.cedar.txt:1 warning ignored_file",
    "policies/prod/deny.cedar:1 warning ignored_file",
  ]);
});

test.each([
  ['context.labels.contains("pii")', "pii"],
  ['context.labels.containsAll(["untrusted", "private"])', "pii"],
  ['context.labels.contains("pii") && context.caller == "privat"', "pii"],
  ['context.labels.containsAll(["untrusted", "privat"])', "pii", "error"],
  ['["Pii"].containsAny(context["labels"])', "pii", "error"],
  ['context.caller == "token" || context.labels == ["untrustd"]', "pii", "error"],
  ['context.labels.contains("retired")', "pii", "warning"],
  ['context.labels.contains("private")', "privat", "warning"],
])("a policy that tests %s, where a tool returns %s", async (condition, label, severity) => {
  const { said } = await examine({
    ...httpTool("lookup", "https://a.test/", {}, { returns: [label] }),
    "policies/main.cedar": `${PERMIT_ALL}forbid (principal, action, resource)\nwhen { ${condition} };`,
  });
  expect(said).toEqual(severity ? [`policies/main.cedar:3 ${severity} policy_unknown_label`] : []);
});

test("an MCP header resolves a reference after any scheme, and refuses a shell's variable", async () => {
  const withHeader = (value) =>
    examine(
      { "mcp-config.toml": `[servers.s]\nurl = "https://a.test/"\nheaders.Authorization = "${value}"` },
      { env: { KEY: "the-value" } },
    );
  const { project } = await withHeader("Token env://KEY");
  expect(project.mcpServers.get("s").headers).toEqual({ Authorization: "Token the-value" });
  expect((await withHeader(`Bearer \${KEY}`)).said).toEqual(["mcp-config.toml:3 error unresolved_secret"]);
});

test("the store's password is a known secret as the database sees it", async () => {
  const { project } = await examine({
    "sekisho.toml": '[store]\nurl = "postgres://u:p%40ss-word@db.test/d"',
  });
  expect(project.knownSecrets).toContain("p@ss-word");
});

test("no header that is named like a credential is forwarded", async () => {
  const names = ["X-Auth", "X-Auth-Key", "X_Api_Key", "Cf-Access-Jwt-Assertion", "X-Auth-Request-User"];
  const { project } = await examine({ "sekisho.toml": `[http]\nforward_headers = ${JSON.stringify(names)}` });
  expect(project.routing.forwardHeaders).toEqual(["x-auth-request-user"]);
});

test("the body is called prompt text only where it does not run", async () => {
  const notesUnder = async (mode) => {
    const { project } = await examine({
      "agents/clerk.symbi": "agent clerk(body: JSON) { with { return 1 } }",
      "sekisho.toml": `[agents.clerk]\nmode = "${mode}"`,
    });
    return project.diagnostics.filter(({ code }) => code === "enforcement");
  };
  expect(await notesUnder("reason")).toMatchObject([{ message: expect.stringContaining("the body") }]);
  expect(await notesUnder("script")).toEqual([]);
});

describe("[providers]", () => {
  const table = (name, more = "") =>
    `[providers.${name}]\napi = "chat"\nbase_url = "http://127.0.0.1:1/v1"\nmodel = "${name}-model"\n${more}`;
  const clerk = (settings) => `[agents.clerk]\n${settings}\n`;
  const chosen = async (toml, env) => {
    const { project } = await examine({ "sekisho.toml": toml }, { env });
    return candidatesOf(project, project.agents.get("clerk").settings).map(
      ({ provider, model }) => `${provider.name} ${model}`,
    );
  };

  test("an agent gets those that it lists, or else the environment's, or else the only one", async () => {
    const env = { ANTHROPIC_API_KEY: "a-long-enough-key" };
    const both = table("main") + table("backup") + clerk('providers = ["backup", "main"]\nmodel = "own"');
    expect(await chosen(both, env)).toEqual(["backup own", "main main-model"]);
    expect(await chosen(table("main"), env)).toEqual(["anthropic claude-sonnet-5-6"]);
    expect(await chosen(table("main"))).toEqual(["main main-model"]);
    expect(await chosen(table("main") + table("backup"))).toEqual([]);
  });

  test.each([
    [table("main") + clerk('providers = ["main", "mian"]'), "6 error unknown_provider"],
    [table("main") + clerk('providers = ["main", "main"]'), "6 error invalid_value"],
    [table("main") + table("spare") + clerk('providers = ["main"]'), "5 warning unused_provider"],
    [table("main") + clerk("daily_usd = 5"), "6 error no_price"],
    [table("main", 'api_key = "env://UNSET"'), "5 error unresolved_secret"],
    [table("main", "price = { input = -1, output = 1 }"), "5 error invalid_value"],
    [table("main").replace("http://", "http://me:secret@"), "3 error invalid_value"],
    ['\n[providers.main]\napi = "anthropic"\nmodel = "m"', "2 error invalid_provider"],
  ])("names the line of what is wrong in %j", async (toml, finding) => {
    expect((await examine({ "sekisho.toml": toml })).said).toEqual([`sekisho.toml:${finding}`]);
  });
});

test.each([
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: "http://127.0.0.1:4318/v1/traces" }, "http/protobuf", 0],
  [{ OTEL_TRACES_EXPORTER: "otlp", OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" }, "http/json", 0],
  [{ OTEL_TRACES_EXPORTER: "otlp", OTEL_SDK_DISABLED: "TRUE" }, undefined, 0],
  [{ OTEL_SERVICE_NAME: "shop", OTEL_EXPORTER_OTLP_ENDPOINT: "" }, undefined, 0],
  [{ OTEL_TRACES_EXPORTER: "otlp", OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, undefined, 1],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: "collector:4318" }, undefined, 1],
  [{ OTEL_TRACES_EXPORTER: "zipkin" }, undefined, 1],
])("tracing with %j", async (env, protocol, warnings) => {
  const { project, said } = await examine({}, { env });
  expect(project.tracing?.protocol).toBe(protocol);
  expect(said).toEqual(Array(warnings).fill(".env:1 warning tracing_off"));
});
