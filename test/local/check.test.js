import { readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, test } from "vitest";
import { examineProject } from "../../src/project/load.ts";
import { startModel } from "../support/peers.js";
import {
  createProject,
  httpTool,
  PERMIT_ALL,
  PLAIN_AGENT,
  temporaryFolder,
  writeFiles,
} from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";

function examine(files, prepare) {
  const dir = temporaryFolder();
  writeFiles(dir, { "agents/clerk.symbi": PLAIN_AGENT, ...files });
  prepare?.(dir);
  return examineProject({ dir, env: {} });
}

test("check lists every broken file with its line, and up refuses to start on the same errors", async () => {
  const project = await createProject({
    files: {
      "agents/clerk.symbi": PLAIN_AGENT,
      "agents/broken.symbi": "agent broken(body: JSON) {\n  policy p {\n    allow: [\n}",
      ...httpTool("pay", "https://pay.example.com/", { amount: "integer" }),
      "tools/broken.clad.toml": '[tool]\nname = "broken\n',
      "policies/broken.cedar": "\npermit (principal, action;",
      "policies/http-input/misspelt.cedar": `${PERMIT_ALL}forbid (principal, action, resource) when { context.invocation.arguments.amuont > 5 };`,
    },
  });
  const { code, json } = await sekisho(["check", "--json", "--project", project.dir]);
  expect([code, json.ok, json.agents, json.tools]).toEqual([1, false, ["clerk"], ["pay"]]);
  const errors = json.problems.filter(({ severity }) => severity === "error");
  expect(errors).toMatchObject([
    { file: "agents/broken.symbi", line: 4, code: "syntax_error" },
    { file: "policies/broken.cedar", line: 2, code: "syntax_error" },
    { file: "policies/http-input/misspelt.cedar", line: 2, message: expect.stringContaining('"amount"') },
    { file: "tools/broken.clad.toml", line: 2, code: "syntax_error" },
  ]);
  const refused = await sekisho(["up", "--project", project.dir]);
  expect(refused.code).toBe(1);
  for (const { message } of errors) expect(refused.stderr).toContain(message);
});

test.each([
  ["[http]\nport =\u00a08081", 2, "found U+00A0"],
  ["[http]\n\nconcurency = 3", 3, 'Did you mean "concurrency"?'],
  ['[http]\ncors_origins = ["*"]', 2, 'must not be "*"'],
  ['[http]\ncors_origins = ["https://a.example/"]', 2, "no path or final slash"],
  ['[http]\nauth_header = "env://NOT_SET"', 2, "NOT_SET is not set"],
  ['[http]\njwt_public_key_path = "jwt.pem"\njwt_issuer = "i"', 1, "jwt_audience is missing"],
  [
    '[http]\njwt_public_key_path = "jwt.pem"\njwt_issuer = "i"\njwt_audience = "a"',
    2,
    "jwt.pem cannot be read",
  ],
  ['[http]\nagent = "clerc"', 2, 'Did you mean "clerk"?'],
  ['[http]\nrate_limit = "600 a minute"', 2, '"600/minute"'],
  ["[http.response_control]\ndefault_status = 302", 2, "at most 299"],
  ["[http.response_control]\nerror_status = 200", 2, "at least 400"],
  ['[[http.routing_rules]]\nagent = "clerk"', 1, "exactly one of"],
  ['[http]\nauth_header = "same-token"\n[api]\ntoken = "Bearer same-token"', 4, "approve its own calls"],
  ['[agents.clerk]\ntools = ["absent"]', 2, 'declares "absent"'],
  ["[agents.clerc]\nmax_iterations = 1", 1, 'Did you mean "clerk"?'],
  ['[audit]\nsigning_key = "too-short"', 2, "32 bytes in hex"],
  ['[store]\nurl = "mysql://db.example.com/x"', 2, "postgres://"],
])("refuses the settings %j", async (text, line, cause) => {
  const { project, diagnostics } = await examine({ "sekisho.toml": text });
  expect(project).toBeUndefined();
  expect(diagnostics.filter(({ severity }) => severity === "error")).toMatchObject([
    { file: "sekisho.toml", line, message: expect.stringContaining(cause) },
  ]);
});

test("settings have the documented defaults, and a missing provider is only a warning", async () => {
  const { project, diagnostics } = await examine({});
  expect(project.settings).toMatchObject({
    http: {
      bind_address: "127.0.0.1",
      port: 8081,
      path: "/webhook",
      max_body_bytes: 65_536,
      concurrency: 10,
      cors_origins: [],
      audit_enabled: true,
    },
    api: { bind_address: "127.0.0.1", port: 8080 },
  });
  expect(diagnostics).toContainEqual(expect.objectContaining({ severity: "warning", code: "no_provider" }));
});

test("Symbiont's settings file supplies the shared keys, with one warning for the rest", async () => {
  const text =
    '[runtime]\nmode = "dev"\n[http]\nenabled = true\nbind = "127.0.0.9"\nport = 9001\naudit = false\n[sandbox]\ntier = "gVisor"';
  const { project, diagnostics } = await examine({ "symbiont.toml": text });
  expect(project.settings).toMatchObject({
    http: { bind_address: "127.0.0.9", port: 9001, audit_enabled: false },
    sandbox: { tier: "tier2" },
  });
  expect(diagnostics.filter(({ file }) => file === "symbiont.toml")).toMatchObject([
    { severity: "warning", message: expect.stringContaining("runtime, http.enabled") },
  ]);
});

test("two agents of one name, and a policy that cannot be read, are errors", async () => {
  const { diagnostics } = await examine(
    { "agents/twin.dsl": PLAIN_AGENT, "policies/wide.cedar": Buffer.from("\uFEFFforbid", "utf16le") },
    (dir) => symlinkSync("absent", join(dir, "policies/linked.cedar")),
  );
  expect(
    diagnostics.filter(({ severity }) => severity === "error").map(({ file, code }) => `${file} ${code}`),
  ).toEqual([
    "agents/twin.dsl duplicate_agent",
    "policies/linked.cedar unreadable",
    "policies/wide.cedar syntax_error",
  ]);
});

test("an unknown name points to the broken file that may declare it", async () => {
  const { diagnostics } = await examine({
    "agents/late.symbi": "agent late {",
    "sekisho.toml": '[http]\nagent = "late"',
  });
  expect(diagnostics.find(({ code }) => code === "unknown_agent").message).toContain(
    "Correct agents/late.symbi first",
  );
});

test("an ingress that nobody could call does not start", async () => {
  const project = await createProject({ settings: { http: { auth_header: undefined } } });
  expect(await sekisho(["up", "--project", project.dir])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no credential and no hook"),
  });
});

test("init writes a project that serves, keeps what is there, and overwrites nothing", async () => {
  const dir = temporaryFolder();
  writeFiles(dir, { ".gitignore": "node_modules" });
  expect((await sekisho(["init", "--project", dir])).code).toBe(0);
  expect(readFileSync(join(dir, ".gitignore"), "utf8")).toBe("node_modules\n.env\n.sekisho/\nsecrets/\n");
  expect(statSync(join(dir, ".env")).mode & 0o777).toBe(0o600);
  const tokens = readFileSync(join(dir, ".env"), "utf8");
  expect(await sekisho(["init", "--project", dir])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("nothing was written"),
  });
  expect(readFileSync(join(dir, ".env"), "utf8")).toBe(tokens);

  const model = await startModel([{ text: "Hello." }]);
  const server = await up({ dir }, { env: model.env, args: ["--http-port", "0", "--port", "0"] });
  const headers = { authorization: `Bearer ${parseEnv(tokens).SEKISHO_TOKEN}` };
  expect((await server.call({ message: "Hi" }, { headers })).body).toMatchObject({
    agent: "assistant",
    response: "Hello.",
  });
  expect((await server.call({ message: "Hi" }, { headers, path: "/webhook/notes" })).body.response.text).toBe(
    "Hi",
  );
  expect(server.logs.filter(({ level }) => level !== "info")).toEqual([]);
});

test("init keeps a token that follows a line of spaces", async () => {
  const dir = temporaryFolder();
  writeFiles(dir, { ".env": "OTHER=1\n  \nSEKISHO_TOKEN=the-users-own\n" });
  await sekisho(["init", "--project", dir]);
  expect(readFileSync(join(dir, ".env"), "utf8").match(/^SEKISHO_TOKEN=.*/gm)).toEqual([
    "SEKISHO_TOKEN=the-users-own",
  ]);
});

test("check --live tells a working model from a refused key, which it does not print", async () => {
  const api_key = "sk-scripted-model-key";
  const locker = { row: 7, tags: ["blue"] };
  const loop = [{ calls: [{ name: "open_locker", input: { locker } }] }, { text: "A heron." }];
  const refused = { error: { status: 401, body: { error: { message: `Wrong key: ${api_key}` } } } };
  const { url: base_url } = await startModel(({ model, tools, turn }) => {
    if (model === "locked") return refused;
    return tools.length > 0 ? loop[turn] : { text: '{"sum":5}' };
  });
  const providers = {
    main: { api: "chat", base_url, api_key, model: "open" },
    backup: { api: "chat", base_url, api_key, model: "locked" },
  };
  const project = await createProject({
    settings: { providers, agents: { clerk: { providers: ["main", "backup"] } } },
  });
  const { code, stdout } = await sekisho(["check", "--live", "--project", project.dir]);
  expect(stdout).toMatch(/main \(chat, open\) works: .*45 tokens\.\n( {2}ok .*\n){5}/);
  expect(stdout).toMatch(/backup \(chat, locked\) failed.*\n.*Check the API key\.\n +Cause: Wrong key/);
  expect([code, stdout.includes(api_key)]).toEqual([1, false]);
});
