import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { loadTools } from "../../src/toolclad/load-tools.ts";
import { readMcpConfig } from "../../src/toolclad/mcp-config.ts";
import { load, toolOf } from "./support.js";

const CALLBACK = 'dispatch = "callback"\n';
const ARGS = '[args]\ntext = { type = "literal_text" }\n';
const post = (rest) => `${ARGS}[http]\nmethod = "POST"\nurl = "https://a.test/{text}"\n${rest}`;
const get = (url) => `${ARGS}[http]\nurl = "${url}"`;
const command = (rest) => `${ARGS}[command]\n${rest}`;
const conditional = (when) => `[args]
dry = { type = "boolean" }
mode = { type = "enum", allowed = ["deep"] }
[command]
exec = ["p", "{dry}", "{mode}"]
[command.conditionals]
c = { when = "${when} or mode == '' or dry == false", template = "-n" }`;

// Each row: the manifest from line 5 on, then the one diagnostic's line, code and words.
const ERRORS = [
  [`${ARGS}Text.type = "string"\n[command]\nexecutor = "/w"`, 5, "invalid_value", "one variable"],
  [`${CALLBACK}risk_teir = "high"`, 6, "unknown_key", 'Did you mean "risk_tier"?'],
  ["effect = ", 5, "syntax_error", "not valid TOML"],
  ['mode = "session"\n[session]\nstartup_command = "x"', 5, "unsupported", "session tool"],
  ['[browser]\nengine = "cdp"', 5, "unsupported", "browser tool"],
  ["", 1, "missing_backend", "[command], [http], [mcp]"],
  [`${get("https://a.test/{text}")}\n[mcp]\nserver = "s"\ntool = "t"`, 9, "ambiguous_backend", "[http]"],
  [`${CALLBACK}[args.a]\ntype = "intger"`, 7, "unknown_type", '"integer"'],
  [`${CALLBACK}[args.a]\ntype = "enum"`, 6, "missing_key", "args.a.allowed"],
  [`${CALLBACK}[args.a]\ntype = "string"\nmax = 5`, 8, "invalid_constraint", "does not apply"],
  [`${CALLBACK}[args.a]\ntype = "integer"\nmin = 5\nmax = 4`, 8, "invalid_constraint", "above"],
  [`${CALLBACK}[args.a]\ntype = "string"\npattern = "(?=a)"`, 8, "invalid_constraint", "look-around"],
  [`${CALLBACK}[args.a]\ntype = "port"\ndefault = 0`, 8, "invalid_default", "at least 1"],
  [`${CALLBACK}[output.schema]\ntype = "objet"`, 6, "invalid_schema", "JSON Schema"],
  [`${CALLBACK}[output]\nparser = "builtin:yaml"`, 7, "invalid_value", "builtin:json"],
  [`${CALLBACK}[tool.evidence]\noutput_dir = "{evidence_dir}/../x"`, 7, "invalid_value", "stay under"],
  [command('template = "p {txet}"'), 8, "unknown_placeholder", '"text"'],
  [command(`template = "p '{text}"`), 8, "invalid_template", "quote open"],
  [command("template = 'p {text} \\'"), 8, "invalid_template", "backslash"],
  [command('exec = ["{text}"]'), 8, "invalid_template", "literal program"],
  [command('exec = ["/bin/bash", "{text}"]'), 8, "interpreter_not_allowed", "allow_interpreter"],
  [command('exec = ["p", "{_secret:key}"]'), 8, "unknown_placeholder", "[command.env]"],
  [
    command('exec = ["p"]\nconditionals.c = { when = "text = 1", template = "" }'),
    9,
    "invalid_template",
    "==",
  ],
  [
    command(`exec = ["p", "x{_c}"]\nconditionals.c = { when = "text == 1", template = "" }`),
    8,
    "unknown_placeholder",
    "alone",
  ],
  [get("https://{text}.a.test/"), 8, "invalid_template", "literal"],
  [get("https://a.test/?a=1\\nb={text}"), 8, "invalid_template", "line break"],
  [get("https://a.test{text}"), 8, "invalid_template", "literal"],
  [get("https://a.test/?{text}=1"), 8, "invalid_template", "name of a field"],
  [post(`body_template = '{"{text}": 1}'`), 10, "invalid_template", "name of a field"],
  [post(`body_template = '{"a": "\\{text}"}'`), 10, "invalid_template", "not JSON"],
  [post('body_template = "a={text}"'), 10, "invalid_template", "Content-Type"],
  [
    post('body_template = "{text}"\nheaders.Content-Type = "text/csv"'),
    10,
    "invalid_template",
    "encoded only",
  ],
  [post('headers.Host = "b.test"'), 10, "invalid_value", "set by Sekisho"],
  [post('success_when = { json_path = "ok", equals = true }'), 10, "invalid_value", "JSONPath"],
  [post(`success_when = { json_path = "$[?match(@, 'a+')]", equals = "a" }`), 10, "invalid_value", "match()"],
  [post('capability = "x"'), 10, "unsupported", "capability"],
  [`${ARGS}[mcp]\nserver = "s"\ntool = "t"\nfield_map.txt = "q"`, 10, "unknown_argument", '"text"'],
];

const WARNINGS = [
  [command('exec = ["p", "{text}"]\ndefaults.rate = 5'), 9, "ignored_key", "never used"],
  [command('template = "p --title “a b” {text}"'), 8, "no_shell", "curly quote"],
  [command('template = "p –v {text}"'), 8, "no_shell", "long dash"],
  [
    command(
      `exec = ["p", "{text}"]\nend_of_options = "--"\nconditionals.c = { when = "text == 1", template = "-n" }`,
    ),
    9,
    "option_after_end",
    "-n",
  ],
  [`idempotency_seconds = 60\n${command('exec = ["p", "{text}"]')}`, 5, "ignored_key", '"idempotent"'],
  [conditional("dry == True"), 11, "ignored_key", 'Did you mean "true"?'],
  [conditional("mode != 'Deep'"), 11, "ignored_key", 'Did you mean "deep"?'],
  [get("https://a.test/{{text}}"), 8, "doubled_braces", "Write {text}"],
  [post(`body_template = '{"a": "{{text}}"}'`), 10, "doubled_braces", "Write {text}"],
  [command('template = "curl {text}"'), 8, "no_network", "network_egress"],
  [command('template = "p {text} | q"'), 8, "no_shell", "no shell"],
  [`binary = "q"\n${command('exec = ["p", "{text}"]')}`, 5, "binary_mismatch", "not p"],
  [
    `allow_interpreter = true\n${command('exec = ["sh", "-c", "p {text}"]')}`,
    9,
    "argument_in_code",
    "own entry",
  ],
  [command('exec = ["p", "{text}"]\ntemplate = "q"'), 9, "ignored_key", "outranked"],
  [get("https://a.test/{text}/{txt}"), 8, "unknown_placeholder", '"text"'],
  [`${CALLBACK}[tool.limits]\nnproc = 1`, 6, "ignored_key", "sandboxed"],
  [`${CALLBACK}[output.schema]\nrequierd = ["a"]`, 6, "ignored_key", "requierd"],
];

describe.each([
  ["error", ERRORS],
  ["warning", WARNINGS],
])("a manifest's %s", (severity, rows) => {
  test.each(rows)("%j", (rest, line, code, words) => {
    const { tools, diagnostics } = load(rest);
    expect(diagnostics).toMatchObject([{ severity, line, code, message: expect.stringContaining(words) }]);
    expect(tools).toHaveLength(severity === "error" ? 0 : 1);
  });
});

describe("a tool", () => {
  test("needs a name that is portable, free and its own", () => {
    const manifests = ["a.b", "publish", "reason", "ok", "ok"].map((name, index) => ({
      file: `${index}.clad.toml`,
      text: `[tool]\nname = "${name}"\nversion = "1"\ndescription = "d"\n${CALLBACK}`,
    }));
    const { tools, diagnostics } = loadTools({ manifests });
    expect(diagnostics.map(({ code }) => code)).toEqual([
      "invalid_value",
      "reserved_name",
      "reserved_name",
      "duplicate_tool",
    ]);
    expect(tools.map(({ file }) => file)).toEqual(["3.clad.toml"]);
  });

  test.each([
    [
      get("http://127.0.0.1:9000/{text}"),
      { backend: "http", effect: "read", network: true, sandboxed: false },
    ],
    [
      post('headers.A = "{_secret:a} {_secret:a}"'),
      { effect: "write", secrets: ["a"], requiresApproval: false },
    ],
    [
      `risk_tier = "high"\neffect = "idempotent"\n${CALLBACK}`,
      { effect: "idempotent", requiresApproval: true },
    ],
    [
      `human_approval = true\ntimeout_seconds = 5\n${CALLBACK}`,
      { requiresApproval: true, timeoutSeconds: 5 },
    ],
    [
      `limits.nproc = 4\n${command('exec = ["p"]')}`,
      { sandboxed: true, network: false, limits: { processes: 4 } },
    ],
  ])("%j", (rest, facts) => expect(toolOf(rest)).toMatchObject(facts));
});

describe("mcp-config.toml", () => {
  const read = (text) => readMcpConfig({ file: "mcp-config.toml", text });
  const manifest = (server) => `[mcp]\nserver = "${server}"\ntool = "t"`;

  test("gives stdio and HTTP servers, which decide whether a tool is sandboxed", () => {
    const { servers: mcpServers, diagnostics } = read(
      '[servers.near]\ncommand = "s"\nargs = ["-v"]\nenv.K = "env://K"\n[servers.far]\nurl = "https://a.test/mcp"',
    );
    expect(diagnostics).toEqual([]);
    expect(mcpServers.get("near")).toMatchObject({
      argv: ["s", "-v"],
      env: { K: "env://K" },
      network: false,
    });
    expect(toolOf(manifest("near"), { mcpServers })).toMatchObject({ mcpServer: "near", sandboxed: true });
    expect(toolOf(manifest("far"), { mcpServers })).toMatchObject({ sandboxed: false, network: true });
    expect(load(manifest("neer"), { mcpServers }).diagnostics).toMatchObject([
      { code: "unknown_server", line: 6 },
    ]);
  });

  test("warns that a stdio server is given no {_secret:name}", () => {
    expect(read('[servers.near]\ncommand = "s"\nenv.TOKEN = "{_secret:github}"').diagnostics).toMatchObject([
      { severity: "warning", line: 3, message: expect.stringContaining("only in headers") },
    ]);
  });

  test.each([
    ['command = "s"\npublic_key_url = "https://a.test/k"', 3, "SchemaPin"],
    ['url = "https://a.test"\ncommand = "s"', 3, "has a url"],
    ['url = "file:///x"', 2, "http or https"],
    ["args = []", 1, "needs a command"],
  ])("refuses %j", (rest, line, words) => {
    expect(read(`[servers.s]\n${rest}`).diagnostics).toMatchObject([
      { severity: "error", line, message: expect.stringContaining(words) },
    ]);
  });
});

test("the manual's manifests load cleanly", () => {
  const manual = readFileSync(new URL("../../docs/tools.md", import.meta.url), "utf8");
  const blocks = Array.from(manual.matchAll(/```toml\n# (\S+)\n([^`]*)```/g), ([, file, text]) => ({
    file,
    text,
  }));
  const named = (name) => blocks.find(({ file }) => file === name);
  const config = readMcpConfig(named("mcp-config.toml"));
  const { tools, diagnostics } = loadTools({
    manifests: blocks.filter(({ file }) => file.endsWith(".clad.toml")),
    types: named("toolclad.toml"),
    scope: named("scope/scope.toml"),
    mcpServers: config.servers,
  });
  expect([...config.diagnostics, ...diagnostics]).toEqual([]);
  expect(tools.map(({ backend }) => backend)).toEqual(["http", "command", "http", "mcp", "callback"]);
});
