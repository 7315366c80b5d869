import { describe, expect, it } from "vitest";
import { readAgentFile } from "../../src/dsl/read-agent-file.ts";

const file = "agents/desk.symbi";
const read = (text) => readAgentFile({ file, text });
const withAttributes = (attributes) => read(`agent a { with ${attributes} {} }`);
const found = ({ diagnostics }, severity) =>
  diagnostics.filter((one) => one.severity === severity).map(({ code, message }) => `${code}: ${message}`);

describe("an agent's limits", () => {
  it.each([
    ['sandbox = "Tier1"', { sandbox: "tier1", deniesNetwork: false }],
    ["sandbox = gVisor", { sandbox: "tier2" }],
    ['sandbox = "tier3"', { sandbox: "firecracker" }],
    ['sandbox = "Tier0"', { sandbox: "none" }],
    ["timeout = 999", { timeoutMs: 999_000 }],
    ["timeout = 1000", { timeoutMs: 1000 }],
    ['timeout = "30"', { timeoutMs: 30_000 }],
    ["timeout = 60.seconds", { timeoutMs: 60_000 }],
    ['timeout = "1h 30m"', { timeoutMs: 5_400_000 }],
    ["timeout = 250ms", { timeoutMs: 250 }],
    ["max_memory_mb = 1_024, max_cpu_cores = 1.0", { maxMemoryMb: 1024, maxCpuCores: 1 }],
    ['network_policy = "deny_all"', { deniesNetwork: true, constraints: [] }],
  ])("reads %s", (attributes, limits) => {
    const result = withAttributes(attributes);
    expect(found(result, "error")).toEqual([]);
    expect(result.agents[0]).toMatchObject(limits);
  });

  it.each([
    'sandbox = "teir2"',
    "timeout = 0",
    "timeout = -5",
    "timeout = 2d",
    "timeout = 1e3",
    'timeout = "1h 30"',
    "timeout = 5 * 60",
    "max_memory_mb = 0.5",
    'max_cpu_cores = "many"',
  ])("refuses %s", (attributes) => {
    expect(found(withAttributes(attributes), "error")).toEqual([expect.stringMatching(/^invalid_attribute/)]);
  });

  it("refuses a repeat in one block and a disagreement between two", () => {
    const conflict = [expect.stringMatching(/^conflicting_attribute/)];
    expect(found(withAttributes("timeout = 5s, timeout = 5s"), "error")).toEqual(conflict);
    expect(found(read("agent a { sandbox = tier1  with sandbox = tier2 {} }"), "error")).toEqual(conflict);
    expect(found(read("agent a { sandbox = tier1  with sandbox = docker {} }"), "error")).toEqual([]);
  });

  it("finds them wherever an author puts them", () => {
    for (const item of [
      'with { sandbox = "tier2" }',
      "security { tier: Tier2 }",
      "security = { tier: Tier2 }",
      "with security = { tier: Tier2 } {}",
      "let a = 1\nsandbox = tier2",
    ])
      expect(read(`agent a { ${item} }`).agents[0].sandbox).toBe("tier2");
  });

  it("says how a bare timeout was read, and what is only prompt text", () => {
    expect(found(withAttributes('memory = "session", timeout = 5000'), "note")).toEqual([
      expect.stringContaining("timeout = 5000 is read as milliseconds"),
      "enforcement: Agent a. Enforced: timeout. Only prompt text: memory.",
    ]);
    expect(withAttributes("timeout = 5s").diagnostics).toEqual([]);
  });

  it("warns of a misspelt limit, and keeps restrictions that it cannot apply", () => {
    expect(found(withAttributes("sandbx = tier2"), "warning")[0]).toContain('Did you mean "sandbox"?');
    const [agent] = withAttributes('network_policy = "internal_only",\nrequires = ["badge"]').agents;
    expect(agent.constraints.map(({ line }) => line)).toEqual([1, 2]);
  });

  it.each([
    'requires = ["badge"]',
    'Tools = ["lookup"]',
    'denied_tools = ["refund"]',
    "require_approval = true",
    "security = { audit: true }",
  ])("keeps the restriction %s, before or after the body", (item) => {
    for (const items of [`${item}\nwith { return 1 }`, `with { return 1 }\n${item}`])
      expect(read(`agent a { ${items} }`).agents[0].constraints, items).toHaveLength(1);
  });

  it("warns of a limit that stands in the body, where it is only a variable", () => {
    const warningsOf = (body) => found(read(`agent a { with {\n${body}\n} }`), "warning");
    expect(warningsOf('memory = "session"\nsandbox = "tier2"')).toEqual([
      expect.stringContaining('"sandbox" sets no limit here'),
    ]);
    expect(warningsOf("let timeout = 1\ntimeout = 2")).toEqual([]);
  });
});

describe("a file", () => {
  it("gives its policies and functions to each agent", () => {
    const { agents } = read("policy p { deny: x }\nfn f() {}\nagent a { policy q { deny: y } }\nagent b {}");
    expect(agents.map(({ policies }) => policies.map(({ name }) => name))).toEqual([["p", "q"], ["p"]]);
    expect(agents[1].functions.has("f")).toBe(true);
  });

  it.each([
    "agent a {} agent a {}",
    "policy p { deny: x } agent a { policy p { deny: y } }",
    "agent a { fn f() {} fn f() {} }",
  ])("refuses the repeated name in %s", (text) =>
    expect(found(read(text), "error")).toEqual([expect.stringMatching(/^duplicate_name/)]),
  );

  it("with top-level settings is an agent named after it", () => {
    const result = read('with {\n sandbox docker\n timeout 9.seconds\n}\ncapabilities { tool "a" tool "b" }');
    expect(result.agents).toMatchObject([{ name: "desk", sandbox: "tier1", timeoutMs: 9000 }]);
    expect(found(result, "note")[0]).toMatch(/^implicit_agent/);
  });

  it.each([
    ["", "no_agent"],
    ['policy p { default: "deny"  secret "K" { allow: [] } }', "no_agent"],
    ['channel c { platform: "slack"  policy g { deny: invoke("x") } }', "ignored_block"],
  ])("that holds only %j is said to have no effect", (text, code) => {
    expect(read(text)).toMatchObject({ agents: [], diagnostics: [{ severity: "warning", code }] });
  });
});

describe("a webhook block", () => {
  it("is read with its filter", () => {
    const { webhooks, diagnostics } = read(`webhook paid { path "/in"  provider Stripe  agent clerk
      secret vault://shop/hmac  filter { json_path "$.n"  equals 3 }  filter: { json_path: "$.t", contains: "x" } }`);
    expect(diagnostics).toEqual([]);
    const filter = [
      { json_path: "$.n", equals: 3 },
      { json_path: "$.t", contains: "x" },
    ];
    expect(webhooks).toEqual([
      {
        name: "paid",
        file,
        line: 1,
        path: "/in",
        provider: "stripe",
        agent: "clerk",
        secret: "vault://shop/hmac",
        filter,
      },
    ]);
  });

  it.each(["$KEY", `\${KEY}`, `"\${KEY}"`, '"env://KEY"'])(
    "takes its agent from around it, and %s from the environment",
    (secret) => {
      const { webhooks } = read(`agent a {} agent b { webhook { path "/in"  secret ${secret} } }`);
      expect(webhooks).toMatchObject([{ agent: "b", provider: "custom", secret: "env://KEY" }]);
    },
  );

  it.each([
    '["push"]',
    '{ json_path "$.a" }',
    '{ json_path "$.a" equals "b" matches "c" }',
    '{ equals "b" }',
  ])("never drops the filter %s in silence", (filter) => {
    const block = `webhook { agent a  path "/in"\n filter ${filter} }`;
    expect(read(`agent a { ${block} }`).agents[0].constraints).toMatchObject([{ line: 2 }]);
    expect(read(block)).toMatchObject({ webhooks: [], diagnostics: [{ line: 2, code: "invalid_webhook" }] });
  });

  it.each([
    "agent a",
    'path "/in"',
    'agent a path "in"',
    'agent a path "/a" path "/b"',
    'agent a path "/a" secret KEY',
  ])("is refused with only %s", (keys) =>
    expect(read(`webhook w { ${keys} }`)).toMatchObject({
      webhooks: [],
      diagnostics: [{ code: "invalid_webhook" }],
    }),
  );

  it("warns of a key that does nothing", () => {
    expect(found(read('webhook w { agent a path "/a" secrt "x" }'), "warning")[0]).toContain(
      'Did you mean "secret"?',
    );
  });
});

describe("a schedule block", () => {
  it("is read in each spelling", () => {
    const { schedules } = read(`agent a { schedule { cron "0 6 * * *" } }
      schedule once { at: "2031-01-02T09:00:00+09:00", one_shot: true, enabled: false, input: { n: [1] } }
      schedule { name: "tokyo-daily"  agent: "b"  cron: "0 0 9 * * *"  timezone: "Asia/Tokyo"  prompt: "Go" }`);
    expect(schedules).toEqual([
      {
        name: "once",
        file,
        line: 2,
        agent: "a",
        at: "2031-01-02T00:00:00.000Z",
        timezone: "UTC",
        enabled: false,
        input: { n: [1] },
      },
      {
        name: "tokyo-daily",
        file,
        line: 3,
        agent: "b",
        cron: "0 0 9 * * *",
        timezone: "Asia/Tokyo",
        enabled: true,
        prompt: "Go",
      },
      { name: "a", file, line: 1, agent: "a", cron: "0 6 * * *", timezone: "UTC", enabled: true },
    ]);
  });

  it.each([
    "",
    'cron: "* * * * *" at: "2031-01-01T00:00Z"',
    'at: "2031-02-30T00:00:00Z"',
    'at: "2031-13-01T00:00:00Z"',
    'at: "2031-01-01T00:00:00"',
    'cron: "* * * * *" timezone: "Mars/Base"',
    'cron: "* * * * *" enabled: "no"',
    'cron: "* * * * *" one_shot: true',
    'cron: "* * * * *" input: now()',
    'cron: "* * * * *" policy { require_approval: true }',
  ])("is refused with %j", (keys) => {
    expect(read(`schedule s { agent: a ${keys} }`)).toMatchObject({
      schedules: [],
      diagnostics: [{ code: "invalid_schedule" }],
    });
  });
});
