import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { commandTool, createProject, httpTool, PERMIT_ALL, temporaryFolder } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";

const inspect = ({ path, run_id, public_key }) =>
  sekisho(["audit", "inspect", path, "--run-id", run_id, "--public-key", public_key]);

describeWith(BUBBLEWRAP, "the main job", () => {
  test.each(["chat", "responses", "anthropic"])(
    "runs, refuses, proves and replays over %s",
    async (format) => {
      const service = await startService(() => ({ body: { refund: "re_1" } }));
      const model = await startModel(
        [
          { calls: [{ name: "shout", input: { words: "two words" } }], opaque: "thought" },
          {
            calls: [
              { name: "refund", input: { amount: 900 } },
              { name: "refund", input: { amount: 40 } },
            ],
          },
          { text: "Refunded 40." },
        ],
        { format },
      );
      const project = await createProject({
        files: {
          ...commandTool("shout", ["echo", "{words}"], { words: "string" }, { effect: "read" }),
          ...httpTool("refund", service.url, { amount: "integer" }),
          "policies/main.cedar": `${PERMIT_ALL}@id("small") forbid (principal, action == Action::"tool_call::refund", resource)
          when { context.invocation.arguments.amount > 100 };`,
        },
      });
      const server = await up(project, { env: model.env });

      const first = await server.call({ prompt: "Refund the order." });
      expect(first.body).toMatchObject({
        status: "completed",
        agent: "clerk",
        response: "Refunded 40.",
        termination_reason: "Completed",
        iterations: 3,
        invocation_id: first.key,
        replayed: false,
        total_usage: { prompt_tokens: 30, completion_tokens: 15, cached_tokens: 0, total_tokens: 45 },
        budget: { limit: 500_000, used: 45, uncertain: 0, available: 499_955 },
        model: "scripted-model",
      });
      expect(first.headers).toMatchObject({
        "cache-control": "no-store",
        "idempotency-key": first.key,
        "idempotency-replayed": "false",
      });
      expect(first.body.tool_runs.map(({ tool, outcome }) => `${tool} ${outcome}`)).toEqual([
        "shout success",
        "refund refused",
        "refund success",
      ]);
      const [echoed, refused] = model.requests[2].calls.map(({ result }) => JSON.parse(result));
      expect(echoed.results.raw_output).toBe("two words\n");
      expect(refused).toMatchObject({ code: "policy_denied", retryable: false, effects: "none" });
      expect(service.requests.map(({ body }) => JSON.parse(body))).toEqual([{ amount: 40 }]);

      const audit = await inspect(first.body.audit);
      expect(audit.code).toBe(0);
      expect(audit.json.calls[1]).toMatchObject({
        arguments: { amount: 900 },
        decision: "deny",
        policies: ["small"],
      });

      const again = await server.call({ prompt: "Refund the order." }, { key: first.key });
      expect(again.body).toEqual({ ...first.body, replayed: true });
      expect(again.headers["idempotency-replayed"]).toBe("true");
      expect([model.requests.length, service.requests.length]).toEqual([3, 1]);
    },
  );
});

describe("a journal", () => {
  let project;
  let audit;
  let lines;
  let otherLines;

  beforeAll(async () => {
    const service = await startService();
    const model = await startModel([
      { calls: [{ name: "refund", input: { amount: 40 } }] },
      { text: "Done." },
    ]);
    project = await createProject({
      files: { ...httpTool("refund", service.url, { amount: "integer" }), "policies/main.cedar": PERMIT_ALL },
    });
    const server = await up(project, { env: model.env });
    const linesOf = ({ path }) => readFileSync(path, "utf8").split(/(?<=\n)/);
    audit = (await server.call()).body.audit;
    lines = linesOf(audit);
    otherLines = linesOf((await server.call()).body.audit);
  });

  test("has one line for each durable step, in a private file", () => {
    expect(lines.map((line) => JSON.parse(line).payload.events.map(({ type }) => type))).toEqual([
      ["started", "screened", "prompted"],
      ["model_replied", "decided", "intent"],
      ["outcome"],
      ["model_replied", "screened", "terminated"],
    ]);
    const state = join(project.dir, ".sekisho");
    const entries = ["", ...readdirSync(state, { recursive: true })].map((name) =>
      statSync(join(state, name)),
    );
    for (const entry of entries) expect(entry.mode & 0o777).toBe(entry.isDirectory() ? 0o700 : 0o600);
  });

  test.each([
    [
      "edited",
      () => [lines[0], lines[1].replace('"amount":40', '"amount":41'), ...lines.slice(2)],
      1,
      { line: 2 },
    ],
    ["reordered", () => [lines[0], lines[2], lines[1], lines[3]], 1, { line: 2 }],
    ["substituted", () => otherLines, 1, { fault: "The line belongs to another run." }],
    ["spliced", () => [lines[0], otherLines[1], ...lines.slice(2)], 1, { line: 2 }],
    ["extended", () => [...lines, "{"], 1, { line: 5 }],
    ["emptied", () => [], 1, { verdict: "invalid" }],
    [
      "cut after its intent",
      () => lines.slice(0, 2),
      2,
      { verdict: "incomplete", calls_in_doubt: [{ tool: "refund" }] },
    ],
    [
      "cut inside a line",
      () => [...lines.slice(0, 3), lines[3].slice(0, 200)],
      2,
      { verdict: "incomplete", lines: 3 },
    ],
  ])("is told apart when %s", async (_name, alter, code, report) => {
    const path = join(temporaryFolder(), "journal.jsonl");
    writeFileSync(path, alter().join(""));
    expect(await inspect({ ...audit, path })).toMatchObject({ code, json: report });
  });

  test("does not verify under another key", async () => {
    const public_key = audit.public_key.slice(0, 16) + "1".repeat(48);
    expect(await inspect({ ...audit, public_key })).toMatchObject({
      code: 1,
      json: { verdict: "invalid", line: 1 },
    });
  });
});
