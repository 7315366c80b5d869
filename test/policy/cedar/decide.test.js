import { createRequire } from "node:module";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { entitiesOfTool } from "../../../src/policy/cedar/request.ts";
import { ExactNumber } from "../../../src/protocol/json.ts";
import { builtIn, call, compile, dig, refund, scan, tool } from "./shop.js";

const ALL = '@id("all") permit(principal, action, resource);\n';
const REFUND = 'principal, action == Action::"tool_call::refund", resource';
const ARGS = "context.invocation.arguments";

async function load(text, rest) {
  const { policies, diagnostics } = await compile(text, rest);
  expect(diagnostics).toEqual([]);
  return policies;
}

it("denies tools, and lets answers and messages pass, where there are no policies", async () => {
  const policies = await load("", { files: [] });
  expect(await policies.decide(call(refund, {}))).toEqual({ allowed: false, policies: [], errors: [] });
  expect((await policies.decide(builtIn({ kind: "respond" }))).allowed).toBe(true);
  expect((await policies.decide(builtIn({ kind: "publish", topic: "alerts" }))).allowed).toBe(true);
  expect(policies.couldAllow("billing", refund)).toBe(false);
});

it("binds a refund to its event, counts totals and asks above 100", async () => {
  const policies = await load(`@id("own-charge") permit(${REFUND}) when {
      ${ARGS}.charge == context.event.charge && context.run.totals.amount <= context.event.amount };
    forbid(${REFUND}) when { ${ARGS}.amount > 100 } unless { context.has_human_approval };`);
  const decide = (charge, amount, total, rest) => {
    const context = { event: { charge: "ch_1", amount: 500 }, run: { calls: 1, totals: { amount: total } } };
    return policies.decide(call(refund, { charge, amount }, { ...context, ...rest }));
  };
  expect(await decide("ch_1", 100, 500)).toEqual({ allowed: true, policies: ["own-charge"], errors: [] });
  expect(await decide("ch_2", 100, 100)).toEqual({ allowed: false, policies: [], errors: [] });
  expect((await decide("ch_1", 100, 501)).allowed).toBe(false);
  expect(await decide("ch_1", 101, 101)).toEqual({
    allowed: false,
    policies: ["policies/p.cedar:3"],
    errors: [],
  });
  expect((await decide("ch_1", 101, 101, { has_human_approval: true })).allowed).toBe(true);
});

it("holds a forbid on publishing or responding", async () => {
  const policies =
    await load(`@id("quiet") forbid(principal, action == Action::"publish", resource == Topic::"audit");
    @id("mute") forbid(principal == Agent::"support", action == Action::"respond", resource)
    unless { context.caller like "jwt:*" };`);
  expect(await policies.decide(builtIn({ kind: "publish", topic: "audit" }))).toMatchObject({
    allowed: false,
    policies: ["quiet"],
  });
  expect((await policies.decide(builtIn({ kind: "publish", topic: "alerts" }))).allowed).toBe(true);
  expect(await policies.decide(builtIn({ kind: "respond" }, {}, "support"))).toMatchObject({
    allowed: false,
    policies: ["mute"],
  });
  expect((await policies.decide(builtIn({ kind: "respond" }, { caller: "jwt:a" }, "support"))).allowed).toBe(
    true,
  );
  expect((await policies.decide(builtIn({ kind: "respond" }))).allowed).toBe(true);
});

describe("a forbid that cannot be evaluated denies, and says why", () => {
  const long = new ExactNumber("9007199254740993");
  it.each([
    [`${ARGS}.amount * 9223372036854775807 < 0`, { amount: 2 }, {}, "overflow"],
    ["context.event.amount == 1", {}, {}, "`amount`"],
    ["context.event.amount == 1", {}, { amount: "1" }, "context.event.amount is not an integer"],
    ["context.event.amount == 1", {}, { amount: 1.5 }, "is not an integer"],
    ['context.event.charge == "x"', {}, { charge: null }, "is not a string"],
    [
      'context.event.charge == "x"',
      {},
      { charge: { __entity: { type: "Agent", id: "a" } } },
      "is not a string",
    ],
    [`${ARGS}.charge == "x"`, { charge: "\ud800" }, {}, "is not valid Unicode"],
    [`${ARGS} has ref && ${ARGS}.ref == 9007199254740993`, { ref: long }, {}, "beyond"],
    [`${ARGS}.amount == 1`, { amount: 2 ** 53 }, {}, "beyond"],
  ])("%s with %j and %j", async (condition, args, event, reason) => {
    const policies = await load(`${ALL}@id("guard") forbid(${REFUND}) when { ${condition} };`);
    expect(await policies.decide(call(refund, args, { event }))).toEqual({
      allowed: false,
      policies: ["guard"],
      errors: [expect.stringContaining(reason)],
    });
  });

  it("but not for a value that no policy reads", async () => {
    const policies = await load(`permit(${REFUND}) when { ${ARGS}.amount < 5 && ${ARGS} has ref };`);
    const args = { amount: 1, ref: long, charge: "\ud800" };
    expect((await policies.decide(call(refund, args, { event: { amount: 0.5 } }))).allowed).toBe(true);
  });
});

it.each(["__proto__", "constructor", "__entity", "__extn", "toJSON"])(
  "reads an argument named %s",
  async (name) => {
    const odd = tool("odd", { [name]: "string?" });
    const text = `permit(principal, action, resource) when { ${ARGS} has "${name}" && ${ARGS}["${name}"] == "x" };`;
    const policies = await load(text, { tools: [odd] });
    expect((await policies.decide(call(odd, { [name]: "x" }))).allowed).toBe(true);
    expect(await policies.decide(call(odd, {}))).toEqual({ allowed: false, policies: [], errors: [] });
  },
);

it("reads whole records, the resolved target and the resource", async () => {
  const policies = await load(`permit(principal, action, resource == Net::Host::"scan") when {
    ${ARGS} == { target: "a", port: 1 } && context.invocation.resolved.argv.contains("-v") &&
    context has approved_fingerprint && context.approved_fingerprint == resource.call_fingerprint &&
    context.invocation.contract.action_id == "execute_tool" };`);
  const decide = async (port, approved_fingerprint) =>
    (await policies.decide(call(scan, { target: "a", port }, { approved_fingerprint }))).allowed;
  expect(await Promise.all([decide(1, "f1"), decide(2, "f1"), decide(1, "f2")])).toEqual([
    true,
    false,
    false,
  ]);
});

it.each(["resource", 'resource == Resource::"default"', "resource is Net::Host"])(
  "a tool with [tool.cedar] also answers to tool_call::, with %s",
  async (resource) => {
    const policies = await load(`permit(principal, action == Net::Host::Action::"execute_tool", resource)
      when { context.caller == "cli" };
      @id("low") forbid(principal, action == Action::"tool_call::scan", ${resource}) when { ${ARGS}.port < 1024 };`);
    expect(await policies.decide(call(scan, { port: 22 }))).toEqual({
      allowed: false,
      policies: ["low"],
      errors: [],
    });
    expect((await policies.decide(call(scan, { port: 8080 }))).allowed).toBe(true);
    expect((await policies.decide(call(dig, { port: "22" }))).allowed).toBe(true);
  },
);

it("knows which tools an agent could be allowed", async () => {
  const policies =
    await load(`permit(principal == Agent::"billing", action == Action::"tool_call::refund", resource)
    when { context.has_human_approval };
    permit(principal, action, resource) when { resource.risk_tier == "medium" };`);
  const allowed = (agent) => [refund, scan, dig].filter((tool) => policies.couldAllow(agent, tool));
  expect(allowed("billing")).toEqual([refund, dig]);
  expect(allowed("support")).toEqual([dig]);
});

it("keeps compiled sets apart, and denies a tool that it was not given", async () => {
  const limit = (most) => load(`permit(${REFUND}) when { ${ARGS}.amount <= ${most} };`);
  const sets = [await limit(1), await limit(9)];
  const request = call(refund, { amount: 5 });
  const decisions = await Promise.all([...sets, ...sets].map((set) => set.decide(request)));
  expect(decisions.map(({ allowed }) => allowed)).toEqual([false, true, false, true]);
  expect((await (await load(ALL)).decide(call(tool("other", {}), {}))).allowed).toBe(false);
});

it("decides as Cedar does when given every policy and the whole context", async () => {
  const cedar = createRequire(import.meta.url)("@cedar-policy/cedar-wasm/nodejs");
  const atom = fc.constantFrom(
    'principal == Agent::"billing"',
    'principal in [Agent::"support"]',
    'action != Action::"tool_call::refund"',
    'resource in Net::Host::"scan"',
    'resource is Net::Host in [Net::Host::"dig"]',
    "resource is Resource",
    '["dig", "refund"].contains(resource.tool_name)',
    'context.invocation.contract.name == "scan"',
    `(${ARGS} has amount && ${ARGS}.amount > 5)`,
    "context has invocation.arguments.domain",
    "context.has_human_approval",
  );
  const { condition } = fc.letrec((tie) => ({
    condition: fc.oneof(
      { maxDepth: 3 },
      atom,
      tie("condition").map((inner) => `!(${inner})`),
      fc
        .tuple(tie("condition"), fc.constantFrom("&&", "||"), tie("condition"))
        .map((parts) => `(${parts.join(" ")})`),
      fc.tuple(atom, tie("condition"), atom).map(([test, yes, no]) => `(if ${test} then ${yes} else ${no})`),
    ),
  }));
  const policy = fc
    .tuple(
      fc.constantFrom("permit", "permit", "forbid"),
      fc.constantFrom("principal", 'principal == Agent::"support"', 'principal is Agent in Agent::"billing"'),
      fc.constantFrom("when", "unless"),
      condition,
    )
    .map(
      ([effect, principal, clause, body]) =>
        `${effect}(${principal}, action in [Action::"tool_call::refund", Net::Host::Action::"execute_tool"], resource) ${clause} { ${body} };`,
    );
  const calls = [
    [refund, { amount: 1 }],
    [refund, { amount: 9 }],
    [scan, { port: 1 }],
    [dig, { domain: "a" }],
  ];
  const property = fc.asyncProperty(
    fc.array(policy, { minLength: 1, maxLength: 4 }),
    fc.boolean(),
    async (texts, approved) => {
      const { policies } = await compile(texts.join("\n"));
      for (const [tool, args] of calls) {
        for (const agent of ["billing", "support"]) {
          const request = call(tool, args, { has_human_approval: approved }, agent);
          const { action, resource } = entitiesOfTool(tool);
          const { response } = cedar.isAuthorized({
            principal: { type: "Agent", id: agent },
            action,
            resource,
            context: request.context,
            entities: [{ uid: resource, attrs: { tool_name: tool.name }, parents: [] }],
            policies: { staticPolicies: texts.join("\n") },
          });
          expect(await policies.decide(request)).toMatchObject({
            allowed: response.decision === "allow",
            errors: [],
          });
        }
      }
    },
  );
  await fc.assert(property, { seed: 20, numRuns: 40 });
});

it.each(["charge", "vip"])("denies where has meets the unusable fact %s", async (fact) => {
  const { policies } = await compile(`permit(principal, action, resource);
    forbid(principal, action, resource) unless { context.event has ${fact} };`);
  const allows = async (event) =>
    (await policies.decide(call(refund, { charge: "c", amount: 1 }, { event }))).allowed;
  const events = [{ charge: "c", vip: false }, {}, { [fact]: { unusable_fact: "Its path finds no value." } }];
  expect(await Promise.all(events.map(allows))).toEqual([true, false, false]);
});
