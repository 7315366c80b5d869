import { expect, it } from "vitest";
import { checkScript } from "../../src/dsl/check-script.ts";
import { readAgentFile } from "../../src/dsl/read-agent-file.ts";

function check(code, tools = ["lookup"]) {
  const text = `agent a(body: JSON) { function twice(n: Int) { n * 2 }\nwith { ${code} } }`;
  return checkScript(readAgentFile({ file: "a.symbi", text }).agents[0], tools);
}

it.each([
  ["return bdy", "undefined_name", 'Did you mean "body"?'],
  ["lokup(1)", "undefined_name", 'Did you mean "lookup"?'],
  ["if true { let y = 1 }; return y", "undefined_name", '"y"'],
  ["y += 1", "undefined_name", '"y"'],
  ["body.map(i => i); i", "undefined_name", '"i"'],
  ["body.constructor()", "undefined_name", "no method"],
  ["toString(1)", "undefined_name", "not a tool"],
  ['call_tool("nope")', "undefined_name", "no tool"],
  ["try { 1 } catch (ApiError e) { 2 }", "undefined_name", "ToolError"],
  ["match body { Critical => 1 }", "undefined_name", "not a pattern"],
  ["return vault://a/b", "invalid_script", "secret"],
  ["return $HOME", "invalid_script", "secret"],
  ["return 30s", "invalid_script", "unit"],
  ["call_tool(body.tool)", "invalid_script", "in quotes"],
  ["twice(1, 2)", "invalid_script", "takes 1 argument,"],
  ["twice(m: 1)", "invalid_script", "named arguments"],
  ['publish("t", topic: "u")', "invalid_script", "named arguments"],
  ["let f = x => x", "invalid_script", "Declare a function"],
  ["body.filter(1)", "invalid_script", "one function"],
  ["for i in body { body.map(x => { break }) }", "invalid_script", "outside a loop"],
])("refuses %s", (code, errorCode, words) => {
  expect(check(code)).toMatchObject([
    { line: 2, severity: "error", code: errorCode, message: expect.stringContaining(words) },
  ]);
});

it("refuses a body with nothing in it", () => {
  expect(check("")).toMatchObject([{ code: "empty_script" }]);
});

it("keeps the agent's parameters out of its functions", () => {
  const [agent] = readAgentFile({ file: "a", text: "agent a(body) { fn f() { body } with { f() } }" }).agents;
  expect(checkScript(agent, [])).toMatchObject([{ code: "undefined_name" }]);
});

it("warns where a script would not do what it seems to", () => {
  expect(check('reason("Sum up {body.text}")')).toMatchObject([
    { severity: "warning", code: "plain_braces" },
  ]);
  expect(check("hash(1)", ["hash"])).toMatchObject([{ severity: "warning", code: "shadowed_tool" }]);
});
