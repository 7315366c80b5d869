import { beforeAll, describe, expect, test } from "vitest";
import { deliver, eventIn, hook, outcomesOf, settledRun } from "../support/hooks.js";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool } from "../support/project.js";
import { up } from "../support/sekisho.js";

// Each tool is guarded by one way of writing "not where the event is too risky".
const CEDAR = {
  reads: "when { context.event.risk > 50 }",
  guards: "when { context.event has risk && context.event.risk > 50 }",
  demands: "unless { context.event has risk }",
  guards_optional: "when { context.event has extra && context.event.extra > 50 }",
  demands_optional: "unless { context.event has extra }",
};
const INLINE = {
  reads: "context.event.risk > 50",
  guards: 'context.event.has("risk") && context.event.risk > 50',
  demands: '!context.event.has("risk")',
  guards_optional: 'context.event.has("extra") && context.event.extra > 50',
  demands_optional: '!context.event.has("extra")',
};
const TOOLS = ["cedar", "inline"].flatMap((layer) => Object.keys(CEDAR).map((rule) => `${layer}_${rule}`));

let server;
let service;

beforeAll(async () => {
  service = await startService();
  const model = await startModel((conversation) =>
    conversation.turn === 0
      ? { calls: eventIn(conversation).tools.map((name) => ({ name })) }
      : { text: "Done." },
  );
  const forbids = Object.entries(CEDAR).map(
    ([rule, test]) => `forbid (principal, action == Action::"tool_call::cedar_${rule}", resource) ${test};`,
  );
  const denies = Object.entries(INLINE).map(([rule, test]) => `deny: inline_${rule} if ${test}`);
  const facts = {
    risk: { json_path: "$.risk[*]", type: "integer" },
    extra: { json_path: "$.extra[*]", type: "integer", optional: true },
  };
  const project = await createProject({
    settings: { hooks: [hook("events", "github", { facts, payload_fields: "$.tools" })] },
    files: {
      ...Object.assign(
        {},
        ...[...TOOLS, "unguarded"].map((name) => httpTool(name, `${service.url}/${name}`)),
      ),
      "agents/clerk.symbi": `agent clerk(body: JSON) -> String { policy risk {\n${denies.join("\n")}\n} }`,
      "policies/main.cedar": ["permit (principal, action, resource);", ...forbids].join("\n"),
    },
  });
  server = await up(project, { env: model.env });
});

describe.each(["cedar", "inline"])("facts in %s policies", (layer) => {
  const required = ["reads", "guards", "demands"];
  const optional = ["guards_optional", "demands_optional"];

  test.each([
    ["both are low", { risk: [1], extra: [1] }, [...required, ...optional]],
    ["both are high", { risk: [99], extra: [99] }, ["demands", "demands_optional"]],
    ["the optional one is absent", { risk: [1] }, [...required, "guards_optional"]],
    ["the required one is absent", { extra: [1] }, optional],
    ["both are mistyped", { risk: ["99"], extra: ["99"] }, []],
    ["both are fractions", { risk: [99.5], extra: [99.5] }, []],
    ["both are ambiguous", { risk: [1, 99], extra: [1, 99] }, []],
  ])("where %s", async (_name, values, allowed) => {
    const tools = [...TOOLS.filter((name) => name.startsWith(layer)), "unguarded"];
    const before = service.requests.length;
    const { body } = await deliver(server, "events", "github", { ...values, tools });
    expect(outcomesOf(await settledRun(server, body.invocation_id))).toHaveLength(tools.length);
    expect(service.requests.slice(before).map(({ url }) => url)).toEqual([
      ...allowed.map((rule) => `/${layer}_${rule}`),
      "/unguarded",
    ]);
  });
});
