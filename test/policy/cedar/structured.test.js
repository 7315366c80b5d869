import { expect, test } from "vitest";
import { parseJson } from "../../../src/protocol/parse-json.ts";
import { callOf, toolOf } from "../../toolclad/support.js";
import { call, compile } from "./shop.js";

const text = { type: "string" };
const SCHEMAS = {
  labels: { type: "array", items: text },
  people: {
    type: "array",
    items: { $ref: "#/$defs/p" },
    $defs: { p: { type: "object", properties: { id: { type: "integer" } }, required: ["id"] } },
  },
  order: {
    type: "object",
    required: ["count", "price"],
    properties: {
      count: { type: "integer" },
      price: { type: "number" },
      state: { enum: ["open", "shut"] },
      due: { type: ["string", "null"] },
      next: { $ref: "#" },
    },
  },
  pair: { type: "array", prefixItems: [{ type: "integer" }], items: text },
  anything: {},
};
const manifest = (schemas) =>
  `dispatch = "callback"\n[args]\n${Object.entries(schemas)
    .map(([name, schema]) => `${name} = { type = "json", schema = '${JSON.stringify(schema)}' }`)
    .join("\n")}`;
const probe = toolOf(manifest(SCHEMAS));

/** `$name` stands for an argument, after a test that it was given. */
function forbidding(condition, tools = [probe]) {
  const name = /\$(\w+)/.exec(condition)[1];
  const when = `context has invocation.arguments.${name} && ${condition.replaceAll("$", "context.invocation.arguments.")}`;
  return compile(
    `permit(principal, action, resource);\nforbid(principal, action, resource) when { ${when} };`,
    { tools },
  );
}

async function decisionOn(policies, input) {
  const { arguments: args } = callOf(probe, parseJson(input).value);
  const { allowed, errors } = await policies.decide(call(probe, args));
  return errors.length > 0 ? errors.join() : allowed;
}

test.each([
  ['!["bug", "docs"].containsAll($labels)', '{"labels": ["bug", "bug"]}', '{"labels": ["bug", "wontfix"]}'],
  ["$people.contains({ id: 7 })", '{"people": [{"id": 8}]}', '{"people": [{"id": 8}, {"id": 7.0}]}'],
  [
    "$order.count > 2",
    '{"order": {"count": 2, "price": 0.5, "due": null, "x": [null, 1.5]}}',
    '{"order": {"count": 3e0, "price": 1}}',
  ],
  ['$order.price == "1.50"', "{}", '{"order": {"count": 1, "price": 1.50}}'],
  [
    '$order has state && $order.state == "shut"',
    '{"order": {"count": 1, "price": 1}}',
    '{"order": {"count": 1, "price": 1, "state": "shut"}}',
  ],
  [
    "$order has due",
    '{"order": {"count": 1, "price": 1}}',
    '{"order": {"count": 1, "price": 1, "due": null}}',
  ],
])("%s", async (condition, allowed, forbidden) => {
  const { policies, diagnostics } = await forbidding(condition);
  expect(diagnostics).toEqual([]);
  expect([await decisionOn(policies, allowed), await decisionOn(policies, forbidden)]).toEqual([true, false]);
});

test("a value that Cedar would misread denies, and says why", async () => {
  const { policies } = await forbidding("$people.contains({ id: 7 })");
  expect(await decisionOn(policies, '{"people": [{"id": 7, "more": 1}]}')).toContain("does not list");
  expect(await decisionOn(policies, '{"people": [{"id": 9007199254740993}]}')).toContain("is beyond");
});

test.each([
  ['$anything == "x"', "arguments.anything,"],
  ["$anything has admin", "arguments.anything,"],
  ['$order has due && $order.due == "x"', "arguments.order.due,"],
  ["$order has cuont", 'Did you mean "count"'],
  ["$order == { count: 1 }", "arguments.order.due,"],
  ['$pair.contains("x")', "arguments.pair.*,"],
])("reading an untyped part is an error at load: %s", async (condition, words) => {
  const { diagnostics } = await forbidding(condition);
  expect(diagnostics).toMatchObject([
    { severity: "error", line: 2, code: "policy_untyped_read", message: expect.stringContaining(words) },
  ]);
});

test("one tool's types do not excuse another that the policy covers", async () => {
  const loose = { ...toolOf(manifest({ labels: { type: "array" } })), name: "loose" };
  const { diagnostics } = await forbidding('$labels.contains("x")', [probe, loose]);
  expect(diagnostics).toMatchObject([{ message: expect.stringContaining('the tool "loose"') }]);
  const narrowed = 'context.invocation.contract.name == "probe" && $labels.contains("x")';
  expect((await forbidding(narrowed, [probe, loose])).diagnostics).toEqual([]);
});

const approving = (clause, tools = [probe]) =>
  compile(
    `forbid(principal, action == Action::"approve", resource) ${clause.replaceAll("$", "context.invocation.arguments.")};`,
    { tools },
  );

test.each([
  // Cedar is given `true` for an untyped part, so this forbid would never hold.
  "when { context has invocation.arguments.anything && !$anything }",
  "when { context has invocation.arguments.order && $order has urgent }",
])("a rule on who may approve cannot read an untyped part either: %s", async (clause) => {
  expect((await approving(clause)).diagnostics).toMatchObject([
    { severity: "error", code: "policy_untyped_read", message: expect.stringContaining('approving "probe"') },
  ]);
});

test.each(['resource == Tool::"probe"', 'context.invocation.contract.name == "probe"'])(
  "a rule on who may approve reads the typed parts of the tool that it names: %s",
  async (naming) => {
    const loose = { ...toolOf(manifest({ labels: { type: "array" } })), name: "loose" };
    const clause = `when { ${naming} && context has invocation.arguments.labels && $labels.contains("x") }`;
    expect((await approving(clause, [probe, loose])).diagnostics).toEqual([]);
  },
);
