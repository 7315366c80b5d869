import { expect, test } from "vitest";
import { examineProject } from "../../src/project/load.ts";
import { thawAgent } from "../../src/project/thaw.ts";
import { briefingOf } from "../../src/run/prompt.ts";
import { PLAIN_AGENT, temporaryFolder, writeFiles } from "../support/project.js";

const KEY = "sk-a-key-that-someone-pasted";
const TRIAGE = '[agents.triage]\ninstructions = "prompt.md"\n';

async function examine(settings, files = {}) {
  const dir = temporaryFolder();
  writeFiles(dir, { "sekisho.toml": settings, "prompt.md": "Sort tickets.\n", ...files });
  const { project, diagnostics } = await examineProject({ dir, env: { OPENAI_API_KEY: KEY } });
  const said = diagnostics.map(({ file, line, code }) => `${file}:${line} ${code}`);
  return { agents: project?.agents, said };
}

test("instructions are frozen with the agent, without secrets, and a claim binds their text", async () => {
  const load = async (text) => (await examine(TRIAGE, { "prompt.md": text })).agents.get("triage");
  const agent = await load(`Sort tickets.\nUse ${KEY}.\n`);
  const thawed = await thawAgent(
    agent.definition,
    async (hash) => agent.blobs.find((blob) => blob.hash === hash).body,
  );
  expect(briefingOf(thawed).system.value).toContain("Instructions:\nSort tickets.\nUse ");
  expect([thawed.identity, briefingOf(thawed)]).toEqual([agent.identity, briefingOf(agent)]);
  expect(JSON.stringify(agent.blobs)).not.toContain(KEY);
  expect((await load(`\uFEFFSort tickets.\r\nUse ${KEY}.\r\n`)).identity).toBe(agent.identity);
  expect((await load("Close tickets.")).identity).not.toBe(agent.identity);
});

test("an agent with a file gets both, and its identity follows each", async () => {
  const load = async (text) => {
    const files = { "agents/clerk.symbi": PLAIN_AGENT, "prompt.md": text };
    return (await examine(TRIAGE.replace("triage", "clerk"), files)).agents.get("clerk");
  };
  const agent = await load("Be brief.");
  expect(briefingOf(agent).system.value).toContain(`Be brief.\n\nDefinition:\n${PLAIN_AGENT}`);
  expect((await load("Be kind.")).identity).not.toBe(agent.identity);
});

test.each([
  ["a missing file", TRIAGE.replace("prompt.md", "absent.md"), {}, "sekisho.toml:2 missing_file"],
  ["an empty file", TRIAGE, { "prompt.md": " \n" }, "sekisho.toml:2 invalid_value"],
  ["UTF-16", TRIAGE, { "prompt.md": Buffer.from("\uFEFFHi", "utf16le") }, "prompt.md:1 syntax_error"],
  ["the prompt itself", '[agents.a]\ninstructions = """One.\nTwo."""', {}, "sekisho.toml:2 invalid_value"],
  ["a missing schema", `${TRIAGE}input_schema = "s.json"`, {}, "sekisho.toml:3 missing_file"],
  [
    "broken JSON",
    `${TRIAGE}input_schema = "s.json"`,
    { "s.json": '{\n"type": "object",\n}' },
    "s.json:3 syntax_error",
  ],
  ...[
    '{"type":"text"}',
    '{"required":"id"}',
    '{"$ref":"other.json"}',
    '{"properties":{"id":"string"}}',
    "[]",
  ].map((text) => [
    `the schema ${text}`,
    `${TRIAGE}output_schema = "s.json"`,
    { "s.json": text },
    "sekisho.toml:3 invalid_schema",
  ]),
  ["a script with no body", `${TRIAGE}mode = "script"`, {}, "sekisho.toml:1 invalid_value"],
  ["a name with a space", TRIAGE.replace("triage", '"a b"'), {}, "sekisho.toml:1 invalid_value"],
  [
    "another agent's file name",
    TRIAGE,
    { "agents/triage.symbi": PLAIN_AGENT },
    "sekisho.toml:1 invalid_value",
  ],
])("%s is an error at its line", async (_, settings, files, finding) => {
  expect(await examine(settings, files)).toEqual({ agents: undefined, said: [finding] });
});
