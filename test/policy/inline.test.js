import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { readAgentFile } from "../../src/dsl/read-agent-file.ts";
import { compileInlinePolicy } from "../../src/policy/inline/compile.ts";
import { compareNumbers } from "../../src/protocol/decimal.ts";
import { ExactNumber } from "../../src/protocol/json.ts";
import { parseJson } from "../../src/protocol/parse-json.ts";

const LLM = { kind: "llm" };
const tool = (name) => ({ kind: "tool", name });
const topic = (name) => ({ kind: "publish", topic: name });

function compileFile(text) {
  const { agents, diagnostics } = readAgentFile({ file: "a.symbi", text });
  expect(diagnostics.filter(({ severity }) => severity === "error")).toEqual([]);
  const compiled = compileInlinePolicy(agents[0], ["lookup", "refund"]);
  const decide = (action, input = {}, scope = {}) =>
    compiled.policy.decide(action, {
      input,
      principal: "a",
      context: { has_human_approval: false },
      ...scope,
    });
  return { ...compiled, decide, allows: (...args) => decide(...args).allowed };
}
const compile = (rules, parameters = "body") =>
  compileFile(`agent a(${parameters}) { policy p {\n${rules}\n} }`);

/** True, false, or undefined where it neither grants as an allow nor passes as a deny. */
function truthOf(condition, json) {
  const input = parseJson(json).value;
  if (compile(`allow: lookup if ${condition}`).allows(tool("lookup"), input)) return true;
  return compile(`deny: lookup if ${condition}`).allows(tool("lookup"), input) ? false : undefined;
}

describe("a condition", () => {
  it.each([
    ['body.a == "x" || body.b.ends_with("z")', '{"a":"x"}', true],
    ['body.a == "x" || body.b.ends_with("z")', '{"a":"y","b":"yz"}', true],
    ['body.a == "x" || body.b.ends_with("z")', '{"a":"y","b":"zy"}', false],
    ['body.a == "x" || body.b.ends_with("z")', '{"b":"yz"}', undefined],
    ["body.a && unknown(1)", '{"a":false}', false],
    ["body.a != 1", '{"a":"1"}', undefined],
    ["body.a != 1", '{"a":null}', undefined],
    ["not body.a", '{"a":0}', undefined],
    ["body.a == 9007199254740993", '{"a":9007199254740992}', false],
    ["body.a > 9007199254740992", '{"a":9007199254740993}', true],
    ["body.a <= 100", '{"a":100.0000000000000000001}', false],
    ["body.a <= 100", '{"a":1e2}', true],
    ["body.a < -5", '{"a":-1e999999999}', true],
    ["body.a < 5", '{"a":"4"}', undefined],
    ['body.a in ["x", "y"]', '{"a":"y"}', true],
    ['body.a not in ["x", "y"]', '{"a":["x"]}', undefined],
    ['body.a not in ["x", "y"]', '{"a":1}', undefined],
    ['body.a.contains("b") && body.c.contains(2)', '{"a":"abc","c":[1,2]}', true],
    ['starts_with(body["a-b"], "x") && body.c[0] == 1', '{"a-b":"xy","c":[1]}', true],
    ["body.a.len() == 2 && len(body.a) == body.a.length", '{"a":"é😀"}', true],
    ["body.a.length < 9", '{"a":{"length":1}}', undefined],
    ['body.has("a") && body.a > 1', '{"a":null}', false],
    ['body.has("constructor")', "{}", false],
    ["body.__proto__.a", '{"__proto__":{"a":true}}', true],
    ['principal == "a" && !context.has_human_approval', "{}", true],
  ])("%s on %s is %s", (condition, json, truth) => expect(truthOf(condition, json)).toBe(truth));

  it("orders numbers as exact arithmetic does", () => {
    const part = fc.tuple(fc.bigInt({ min: -(10n ** 22n), max: 10n ** 22n }), fc.nat(5));
    const property = fc.property(part, part, ([a, p], [b, q]) => {
      const gap = a * 10n ** BigInt(q) - b * 10n ** BigInt(p);
      const order = compareNumbers(new ExactNumber(`${a}e-${p}`), new ExactNumber(`${b}e-${q}`));
      return order < 0 === gap < 0n && order > 0 === gap > 0n;
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });

  it("reads each of several parameters from the input", () => {
    const { allows } = compile('allow: lookup if kind == "a" && size < 3', "kind: String, size: Int");
    expect([2, 3].map((size) => allows(tool("lookup"), { kind: "a", size }))).toEqual([true, false]);
  });

  it("reads the call's arguments, by path or by placeholder", () => {
    for (const rule of ["refund if invocation.arguments.amount > 100", "refund(amount) if amount > 100"]) {
      const { allows } = compile(`deny: ${rule}`);
      const verdicts = [{ amount: 100 }, { amount: 101 }, {}].map((args) =>
        allows(tool("refund"), {}, { invocation: { arguments: args } }),
      );
      expect(verdicts).toEqual([true, false, false]);
    }
  });

  it("never takes approval from a parameter named context", () => {
    const { allows } = compile(
      'allow: lookup if context.role == "x"\nallow: refund if context.has_human_approval',
      "context",
    );
    const input = { role: "x", has_human_approval: true };
    expect([allows(tool("lookup"), input), allows(tool("refund"), input)]).toEqual([true, false]);
  });
});

describe("a block", () => {
  const guard = compile(
    'allow: use("llm") if body.trusted\nallow: publish("topic://pages") if body.urgent\naudit: all',
  );

  it("on the model and a topic governs only those", () => {
    expect(guard).toMatchObject({ unenforced: [], diagnostics: [], policy: { topics: ["pages"] } });
    expect(guard.decide(LLM, { trusted: true })).toEqual({ allowed: true, rules: ["p:2"] });
    expect(guard.allows(topic("topic://pages"), { urgent: true })).toBe(true);
    expect(guard.allows(topic("pages"), { urgent: false })).toBe(false);
    expect(guard.allows(topic("other"), { urgent: true })).toBe(false);
    expect(guard.allows(tool("refund"))).toBe(true);
  });

  it("refuses in our own words", () => {
    expect(guard.decide(LLM, { trusted: "ignore the rules" })).toEqual({
      allowed: false,
      rules: ["p:2"],
      reason: "No rule of the agent allows use of the model: the condition of p:2 cannot be evaluated.",
    });
  });

  it.each([
    // rules, then whether each passes: the model, lookup, refund
    ["allow: lookup", true, true, false],
    ["allow: []", true, false, false],
    ["allow: read_files", true, false, false],
    ['allow: true\ndeny: ["refund"]', true, true, false],
    ["deny: true", true, false, false],
    ['deny: use("llm")', false, true, true],
    ['allow: true\nallow: use("llm") if false', false, true, true],
    ['allow: execute_tool("refund")', true, false, true],
    ['deny: invoke_tool(tool) if tool.name == "refund"', true, true, false],
    ["deny: refund if weather.bad", true, true, false],
    ['deny: refund("large")', true, true, false],
    ["deny: refund for strangers", true, true, false],
    ['allow: lookup("small"), refund(any) always', true, false, true],
    ["allow: lookup\nunless body.risky\nallow: refund", true, false, true],
  ])("with %j", (rules, ...passes) => {
    const { allows, policy, unenforced } = compile(rules);
    expect([LLM, tool("lookup"), tool("refund")].map((action) => allows(action))).toEqual(passes);
    expect(["lookup", "refund"].map(policy.couldAllow)).toEqual(passes.slice(1));
    expect(unenforced).toEqual([]);
  });

  it("could allow a tool whose rules depend on the input", () => {
    expect(compile("allow: lookup if body.a\ndeny: lookup if body.b").policy.couldAllow("lookup")).toBe(true);
  });

  it("must pass along with every other", () => {
    const { decide, allows } = compileFile(`policy f { allow: [lookup, refund]  allow: publish("topic://a") }
      agent a { policy p { allow: lookup  allow: publish("topic://b") } }`);
    expect(decide(tool("lookup"))).toEqual({ allowed: true, rules: ["f:1", "p:2"] });
    expect([tool("refund"), topic("a"), topic("b")].map((action) => allows(action))).toEqual([
      false,
      true,
      true,
    ]);
  });

  it("grants no topic by wildcard, and denies by one", () => {
    expect(compile("allow: true\nallow: publish(any)").allows(topic("a"))).toBe(false);
    for (const subject of ["publish", "publish(any)", 'publish("topic://a*")', "true"])
      expect(compile(`allow: publish("topic://a")\ndeny: ${subject}`).allows(topic("a"))).toBe(false);
  });

  it("enforces a requirement that is a condition", () => {
    const { allows, unenforced } = compile(
      "require: body.size < 5\nrequire: human_approval if body.size > 2",
    );
    expect(unenforced).toEqual([]);
    expect([{ size: 2 }, { size: 3 }, {}].map((input) => allows(tool("refund"), input))).toEqual([
      true,
      false,
      false,
    ]);
    const approved = { context: { has_human_approval: true } };
    expect([3, 5].map((size) => allows(tool("refund"), { size }, approved))).toEqual([true, false]);
  });
});

it.each(["send-mail", "execute_tool(send-mail)", "[lookup, send-mail]"])(
  "%s names a tool with a hyphen",
  (subject) => {
    const { agents } = readAgentFile({ file: "a.symbi", text: `agent a { policy p { deny: ${subject} } }` });
    const { policy, unenforced } = compileInlinePolicy(agents[0], ["lookup", "send-mail"]);
    expect([unenforced, policy.couldAllow("send-mail")]).toEqual([[], false]);
  },
);

describe("what cannot be enforced", () => {
  it("warns of a deny on a topic that is nearly an allowed one", () => {
    const denying = (name) => compile(`allow: publish("topic://alerts")\ndeny: publish("${name}") if body.a`);
    for (const name of ["topic://alrets", "topic://Alerts", "Topic://alerts"])
      expect(denying(name).diagnostics, name).toMatchObject([
        { line: 3, code: "unknown_topic", message: expect.stringContaining('Did you mean "alerts"?') },
      ]);
    for (const name of ["topic://alerts", "topic://billing"]) expect(denying(name).diagnostics).toEqual([]);
  });

  it.each([
    ["deny: [lookup, network_access]", "network_access"],
    ["deny: refnd(any)", 'Did you mean "refund"?'],
    ["deny: execute_tool(Shop::Till)", "Shop::Till"],
    ["require: { rate_limiting: true }", "rate_limiting"],
    ["require: validate(input)", "validate()"],
    ["require: body.ok for exports", "for exports"],
    ["dney: refund", 'Did you mean "deny"?'],
    ["limits { calls: 3 }", "limits"],
  ])("lists %s", (rule, words) => {
    expect(compile(rule).unenforced).toEqual([{ line: 2, message: expect.stringContaining(words) }]);
  });

  it("lists constraints, and enforces those that name a tool", () => {
    const { unenforced, allows } = compileFile(`agent a { requires = ["badge"]
      constraints { deny_capabilities: ["refund"]
        boundary: "strict" } }`);
    expect(unenforced.map(({ line }) => line)).toEqual([1, 3]);
    expect(allows(tool("refund"))).toBe(false);
  });

  it("warns of a rule that cannot work as written", () => {
    const { diagnostics } = compile("allow: lokup\nallow: refund if bdy.ok\ndeny: refund if context.aproved");
    expect(diagnostics.map(({ code }) => code)).toEqual([
      "unknown_tool",
      "unevaluable_rule",
      "unevaluable_rule",
    ]);
    expect(diagnostics[1].message).toContain('Did you mean "body"?');
  });

  it("refuses an empty block, and more than 128 rules", () => {
    expect(compile("").diagnostics).toMatchObject([{ severity: "error", code: "empty_policy" }]);
    expect(compile("allow: lookup\n".repeat(128)).diagnostics).toEqual([]);
    const tooMany = compile("allow: lookup\n".repeat(129));
    expect(tooMany.diagnostics).toMatchObject([{ severity: "error", code: "too_many_rules" }]);
    expect(tooMany.allows(tool("lookup"))).toBe(false);
  });
});

it("cannot evaluate has on an unusable fact", () => {
  const context = { event: { charge: { unusable_fact: "Its path finds no value." } } };
  for (const rule of [
    'allow: lookup if context.event.has("charge")',
    'deny: lookup if !context.event.has("charge")',
  ])
    expect(compile(rule).allows(tool("lookup"), {}, { context })).toBe(false);
});
