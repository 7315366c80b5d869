import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { describe, expect, it } from "vitest";
import { checkScript } from "../../src/dsl/check-script.ts";
import { readAgentFile } from "../../src/dsl/read-agent-file.ts";
import { compileInlinePolicy } from "../../src/policy/inline/compile.ts";
import { runScript } from "../../src/run/script/run-script.ts";

const CORPUS = "../shared/corpus";
const FAULTS = {
  "invalid_malformed_metadata.dsl": { line: 2, column: 5, message: expect.stringContaining('"version"') },
  "invalid_missing_brace.dsl": { line: 3, message: expect.stringContaining('"}"') },
  "invalid_unknown_keywords.dsl": { line: 1, column: 1, message: expect.stringContaining("unknown_block") },
};

const files = readdirSync(CORPUS, { recursive: true }).filter((file) => /\.(symbi|dsl)$/.test(file));

describe.each(files)("%s", (file) => {
  const text = readFileSync(`${CORPUS}/${file}`, "utf8");
  const { agents, webhooks, schedules, diagnostics } = readAgentFile({ file, text });
  const count = (pattern) => text.match(pattern)?.length ?? 0;

  if (basename(file).startsWith("invalid_")) {
    it("gets a precise error", () => {
      expect(diagnostics).toMatchObject([{ code: "syntax_error", ...FAULTS[basename(file)] }]);
    });
    return;
  }

  it("declares all that it holds", () => {
    expect(diagnostics.filter(({ severity }) => severity === "error")).toEqual([]);
    expect(agents).toHaveLength(count(/^agent /gm));
    expect(webhooks).toHaveLength(count(/^\s*webhook (\w+ )?\{/gm));
    expect(schedules).toHaveLength(count(/^\s*schedule (\w+ )?\{/gm));
  });

  if (agents.length === 0) {
    it("says that it has no effect", () => expect(diagnostics).toMatchObject([{ severity: "warning" }]));
    return;
  }

  it("loses no deny or require, in a project with no tools", () => {
    const listed = agents.flatMap((agent) =>
      compileInlinePolicy(agent, []).unenforced.map(({ line }) => line),
    );
    // A deny on `invoke_tool(tool)` covers every tool, and is enforced.
    const restrictions = text
      .split("\n")
      .flatMap((line, at) => (/^\s*(deny|require): (?!invoke_tool)/.test(line) ? [at + 1] : []));
    expect(listed).toEqual(expect.arrayContaining(restrictions));
  });
});

describe("the agent of Symbiont's HTTP Input page", () => {
  const page = readFileSync("../shared/sources/symbiont-http-input.ja.txt", "utf8");
  const [agent] = readAgentFile({
    file: "webhook_handler.symbi",
    text: page.match(/^agent .*?^\}/ms)[0],
  }).agents;
  const input = JSON.parse(page.match(/-d '(.*?)'/s)[1]);
  const { policy, unenforced, diagnostics } = compileInlinePolicy(agent, []);
  const allows = (action, body) =>
    policy.decide(action, { input: body, principal: agent.name, context: {} }).allowed;

  it("is enforced in full", () => {
    expect([...unenforced, ...diagnostics, ...checkScript(agent, [])]).toEqual([]);
    expect(allows({ kind: "llm" }, input)).toBe(true);
    expect(allows({ kind: "llm" }, { source: "slack" })).toBe(true);
    expect(allows({ kind: "llm" }, { source: "mail", user: "a@example.com" })).toBe(false);
  });

  it("publishes the alert and returns it", async () => {
    const published = [];
    const callTool = async (name, { topic, message }) => {
      published.push([name, message, allows({ kind: "publish", topic }, input)]);
      return { ok: true, value: null };
    };
    const host = { tools: new Map(), callTool, signal: new AbortController().signal };
    const alert = { summary: input.message, source: input.source, level: input.severity, user: input.user };
    expect(await runScript(agent, input, host)).toEqual({ ok: true, value: alert });
    expect(await runScript(agent, { type: "other" }, host)).toEqual({ ok: true, value: null });
    expect(published).toEqual([["publish", alert, true]]);
  });
});
