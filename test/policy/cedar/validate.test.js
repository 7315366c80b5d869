import { describe, expect, it } from "vitest";
import { builtIn, call, compile, refund, tool } from "./shop.js";

const ALL = "permit(principal, action, resource);\n";
const REFUND = 'principal, action == Action::"tool_call::refund", resource';
const HOST = 'principal, action == Net::Host::Action::"execute_tool", resource';
const ARGS = "context.invocation.arguments";

describe("a misspelt name is an error on its own line", () => {
  it.each([
    ["argument", `forbid(${REFUND})\nwhen { ${ARGS}.amont > 5 };`, '"amount"'],
    ["argument behind has", `forbid(${REFUND})\nwhen { ${ARGS} has noet };`, '"note"'],
    [
      "argument in a has chain",
      `forbid(${REFUND})\nwhen { context has invocation.arguments.noet };`,
      '"note"',
    ],
    [
      "argument on one side of ||",
      `forbid(${REFUND}) when { ${ARGS}.amount > 5 ||\n${ARGS} has rfe };`,
      '"ref"',
    ],
    ["total", `forbid(${REFUND})\nwhen { context.run.totals.amuont > 5 };`, '"amount"'],
    ["fact", "forbid(principal, action, resource) // vpi\nwhen { context.event has vpi };", '"vip"'],
    ["action", 'forbid(principal,\naction == Action::"tool_call::refnd", resource);', '"tool_call::refund"'],
    [
      "bare action",
      'forbid(principal,\naction == Action::"refund", resource);',
      'Action::"tool_call::refund"',
    ],
    [
      "unqualified action",
      'forbid(principal,\naction == Action::"execute_tool", resource);',
      "Net::Host::Action",
    ],
    ["agent", 'forbid(\nprincipal == Agent::"biling", action, resource);', '"billing"'],
    [
      "agent in a condition",
      'forbid(principal, action, resource)\nwhen { principal in [Agent::"suport"] };',
      '"support"',
    ],
    ["topic", 'forbid(principal, action,\nresource == Topic::"alert");', '"alerts"'],
    ["tool resource", 'forbid(principal, action,\nresource == Net::Host::"scna");', '"scan"'],
    ["entity type", "forbid(principal, action,\nresource is Net::Hots);", '"Net::Host"'],
    ["resource attribute", `forbid(${HOST})\nwhen { resource has risk_teir };`, '"risk_tier"'],
  ])("%s", async (_, text, suggestion) => {
    const { diagnostics, policies } = await compile(ALL + text);
    expect(diagnostics).toMatchObject([
      { file: "policies/p.cedar", line: 3, severity: "error", code: "policy_unknown_name" },
    ]);
    expect(diagnostics[0].message).toContain(`Did you mean ${suggestion}`);
    expect((await policies.decide(call(refund, { charge: "c", amount: 1 }))).allowed).toBe(false);
    expect((await policies.decide(builtIn({ kind: "respond" }))).allowed).toBe(false);
  });
});

describe("types", () => {
  it.each([
    [
      `forbid(${REFUND}) // é€😀😀😀😀😀😀😀😀😀😀😀😀😀😀\nwhen { ${ARGS}.amount == "5" }\n;`,
      "Long and String",
    ],
    [`forbid(${REFUND})\nwhen { ${ARGS}.note == "x" };`, "has note"],
    [`forbid(${REFUND})\nwhen { context.event.vip };`, "has vip"],
    [`forbid(${HOST})\nwhen { ${ARGS}.target == "x" };`, 'the tool "dig"'],
    [`forbid(${HOST})\nwhen { ${ARGS}.port < 9223372036854775807 };`, 'the tool "dig"'],
    ["forbid(principal, action, resource)\nwhen { context.run.calls > 3 };", 'Action::"publish"'],
    [`forbid(${HOST})\nwhen { action == Action::"tool_call::dig" };`, "both as"],
  ])("refuses %s", async (text, expected) => {
    const { diagnostics } = await compile(text);
    expect(diagnostics).toMatchObject([
      { line: 2, severity: "error", code: "policy_invalid", message: expect.stringContaining(expected) },
    ]);
  });

  it.each([
    `forbid(${REFUND}) when { ${ARGS} has note && ${ARGS}.note == context.event.charge };`,
    `forbid(${HOST} == Net::Host::"scan") when { ${ARGS}.port < 1024 };`,
    `forbid(${HOST}) when { ${ARGS} has target && ${ARGS}.target == "x" };`,
    `forbid(${HOST}) when { resource.tool_name == "scan" && ${ARGS}.port < 9223372036854775807 || resource == Net::Host::"dig" && ${ARGS}.port == "53" };`,
    "permit(principal, action, resource) when { context.run.calls <= 3 };",
    "forbid(principal, action, resource) when { context has run && context.run.calls > 3 };",
    'permit(principal, action in [Action::"respond", Action::"terminate"], resource);',
    `permit(${REFUND}) when { ${ARGS}.charge != "a;b // c" }; // the end; really`,
    "",
  ])("accepts %s", async (text) => {
    expect((await compile(text)).diagnostics).toEqual([]);
  });

  it("refuses to read a fact that hooks declare with two types", async () => {
    const facts = ["string", "integer"].map((type) => ({ name: "id", type, optional: false }));
    const { diagnostics } = await compile(`forbid(${REFUND}) when { context.event.id == 1 };`, { facts });
    expect(diagnostics).toMatchObject([{ severity: "error", message: expect.stringContaining("one type") }]);
  });

  it("blames the manifest for a resource that Cedar cannot name", async () => {
    const tools = [tool("odd", {}, { cedar: { resource: "my-shop", action: "add" } })];
    expect((await compile(ALL, { tools })).diagnostics).toMatchObject([
      { file: "tools/odd.clad.toml", severity: "error" },
    ]);
  });
});

it.each([
  ['forbid(principal, action == Action::"respond", resource is Topic);', "policy_never_matches"],
  ['forbid(principal, action == Action::"terminate", resource);', "policy_never_matches"],
  [`permit(${HOST}) when { resource.risk_tier == "critical" };`, "policy_never_matches"],
  [`permit(${REFUND}) when { if context.has_human_approval then false else false };`, "policy_never_matches"],
  [
    'permit(principal, action == Action::"publish", resource) when { context.caller == "cli" };',
    "policy_no_effect",
  ],
])("warns of %s", async (text, code) => {
  expect((await compile(ALL + text)).diagnostics).toMatchObject([{ line: 2, severity: "warning", code }]);
});

describe("files", () => {
  it.each(["\n", "\r\n"])("reports every broken policy, with line ending %j", async (newline) => {
    const lines = [
      "// é; a comment",
      "permit(principal,",
      "\taction resource);",
      ALL.trim(),
      "forbid(",
      "principal, action, resource)",
      "",
    ];
    const { diagnostics } = await compile(lines.join(newline));
    expect(diagnostics.map(({ line, code }) => [line, code])).toEqual([
      [3, "syntax_error"],
      [6, "syntax_error"],
    ]);
  });

  it("refuses a template, which nothing could link", async () => {
    const { diagnostics } = await compile("forbid(principal == ?principal, action, resource);");
    expect(diagnostics).toMatchObject([
      { code: "syntax_error", message: expect.stringContaining("template") },
    ]);
  });

  it("reads the JSON form and skips inactive entries", async () => {
    const entries = [
      { name: "source", active: false, source: "not Cedar" },
      { name: "on", active: true, source: `\n\npermit(${REFUND});` },
    ];
    const { policies, diagnostics } = await compile(JSON.stringify(entries, null, 2));
    expect(diagnostics).toEqual([]);
    expect((await policies.decide(call(refund, {}))).policies).toEqual(["policies/p.cedar:10"]);
  });

  it.each([
    ['[\n{"source": "", "active": true},\n]', 3],
    ['[\n{"source": "", "activ": false}]', 2],
    ['[\n{"active": true,\n"source": "\\n\\npermit("}]', 3],
  ])("refuses the JSON form %j", async (text, line) => {
    expect((await compile(text)).diagnostics).toMatchObject([{ line, code: "syntax_error" }]);
  });

  it.each([90, 5000])("refuses %i levels, and sets compiled earlier still decide", async (levels) => {
    const earlier = await compile(`permit(${REFUND}) when { context.caller == "cli" };`);
    expect((await earlier.policies.decide(call(refund, {}))).allowed).toBe(true);
    const chain = Array(levels).fill("context.has_human_approval").join(" || ");
    const { diagnostics } = await compile(`permit(${REFUND}) when { ${chain} };`);
    expect(diagnostics).toMatchObject([{ code: "policy_too_deep" }]);
    expect((await earlier.policies.decide(call(refund, {}))).allowed).toBe(true);
  });
});
