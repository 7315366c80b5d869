import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { call, compile, tool } from "../policy/cedar/shop.js";

const read = (path) => readFileSync(`../shared/corpus/symbiont/${path}`, "utf8");

it("loads the real policy list, given the tools that it names", async () => {
  const text = read("policies/shell/orchestrator.cedar");
  const named = [...text.matchAll(/tool_call::(\w+)/g)].map(([, name]) => tool(name, {}));
  const other = tool("other", {});
  const { policies, diagnostics } = await compile(text, { tools: [...named, other] });
  expect(diagnostics).toEqual([]);
  const decisions = await Promise.all(named.map((tool) => policies.decide(call(tool, {}))));
  expect(decisions.filter(({ allowed }) => allowed)).toHaveLength(9);
  expect((await policies.decide(call(other, {}))).allowed).toBe(false);
});

it("points at the context member that a real policy invents", async () => {
  const text = read("examples/policies/triage_routing.cedar");
  const { diagnostics } = await compile(text, { tools: [tool("escalate", {})] });
  expect(diagnostics).toMatchObject([
    { line: 9, code: "policy_unknown_name", message: expect.stringContaining("event") },
  ]);
});
