import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { createProgram } from "../../src/cli/program/program.ts";
import { readAgentFile } from "../../src/dsl/read-agent-file.ts";
import { compileCedar } from "../../src/policy/cedar/compile.ts";
import { settingsSchema } from "../../src/project/settings.ts";
import { parseJson } from "../../src/protocol/parse-json.ts";
import { readToml } from "../../src/system/toml.ts";
import { loadTools } from "../../src/toolclad/load-tools.ts";
import { readMcpConfig } from "../../src/toolclad/mcp-config.ts";
import { startModel } from "../support/peers.js";
import { createProject, TOKEN, temporaryFolder, writeFiles } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { blocksOf, PAGES } from "./blocks.js";

const errorsIn = ({ diagnostics }) => diagnostics.filter(({ severity }) => severity === "error");
const toml = blocksOf(PAGES, "toml");
const named = (file) => toml.find((block) => block.file === file);

describe("the manual's files", () => {
  test.each(toml.filter(({ file }) => !file || file === "sekisho.toml"))(
    "settings at $place are valid",
    ({ text }) => {
      expect(errorsIn(readToml({ file: "sekisho.toml", text }, settingsSchema))).toEqual([]);
    },
  );

  test("manifests load", () => {
    const manifests = toml.filter(({ file }) => file?.endsWith(".clad.toml"));
    const mcp = readMcpConfig(named("mcp-config.toml"));
    const loaded = loadTools({
      manifests,
      types: named("toolclad.toml"),
      scope: named("scope/scope.toml"),
      mcpServers: mcp.servers,
    });
    expect([...errorsIn(mcp), ...errorsIn(loaded)]).toEqual([]);
    expect(loaded.tools).toHaveLength(manifests.length);
  });

  test.each(blocksOf(PAGES, "cedar").filter(({ file }) => !file))(
    "policies at $place validate",
    async ({ text }) => {
      const refund = `[tool]\nname = "refund"\nversion = "1"\ndescription = "Refunds."\ndispatch = "callback"
      [args]\ncharge = { type = "string", required = true }\namount = { type = "integer", required = true }`;
      const { diagnostics } = await compileCedar({
        files: [{ file: "example.cedar", text }],
        tools: loadTools({ manifests: [{ file: "refund.clad.toml", text: refund }] }).tools,
        agents: ["refunds"],
        topics: ["reports"],
        facts: [
          { name: "charge", type: "string" },
          { name: "amount", type: "integer" },
        ],
      });
      expect(diagnostics).toEqual([]);
    },
  );

  test.each(blocksOf(PAGES, "symbi"))("the agent file at $place parses", ({ text }) => {
    expect(errorsIn(readAgentFile({ file: "example.symbi", text }))).toEqual([]);
  });

  test.each(blocksOf(PAGES, "json"))("JSON at $place parses", ({ text }) => {
    expect(parseJson(text).ok).toBe(true);
  });
});

test.each(PAGES)("%s names only real commands, flags, scripts and links", (page) => {
  const source = readFileSync(page, "utf8");
  for (const [line] of source.matchAll(/(?<=^|`|\bnpx )sekisho [a-z][^`\n|#]*/gm)) {
    const words = line.trim().split(/\s+/).slice(1);
    let command = createProgram();
    for (const word of words) command = command.commands.find((each) => each.name() === word) ?? command;
    expect(command.parent, line).toBeTruthy();
    const flags = ["--project", "--help", ...command.options.map(({ long }) => long)];
    for (const flag of line.match(/--[\w.-]+/g) ?? []) expect(flags, line).toContain(flag);
  }
  const { scripts } = JSON.parse(readFileSync("package.json", "utf8"));
  for (const [, script] of source.matchAll(/npm run ([\w:]+)/g))
    expect(Object.keys(scripts)).toContain(script);
  for (const [link, path, anchor] of source.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
    const target = path ? join(dirname(page), path) : page;
    expect(existsSync(target), link).toBe(true);
    if (anchor) expect(anchorsOf(target), link).toContain(anchor);
  }
});

function anchorsOf(page) {
  const headings = readFileSync(page, "utf8").match(/(?<=^#+ ).*/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
}

describe("the manual's programs", () => {
  const programsIn = (page) => blocksOf([page], "js").map(({ text }) => text);

  async function run(program, env) {
    const cwd = temporaryFolder();
    mkdirSync(join(cwd, "node_modules"));
    symlinkSync(resolve("."), join(cwd, "node_modules/sekisho"));
    symlinkSync(resolve("node_modules/openai"), join(cwd, "node_modules/openai"));
    writeFiles(cwd, { "example.mjs": program });
    return (
      await promisify(execFile)(process.execPath, ["example.mjs"], {
        cwd,
        env: { SEKISHO_TOKEN: TOKEN, ...env },
      })
    ).stdout;
  }

  test("the library starts and closes", async () => {
    expect(await run(programsIn("docs/library.md")[0])).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/m);
  });

  test("the scripted model drives an agent", async () => {
    const request = `const server = await (await import("sekisho")).startHttpInput({ port: 0, auth_header: "${TOKEN}" }, { env: model.env });
      await (await import("sekisho/client")).createClient({ url: server.url + "/webhook", token: "${TOKEN}" }).invoke({});
      await server.close();`;
    expect(await run(programsIn("docs/providers.md")[0].replace(/\/\/ Start Sekisho.*/, request))).toMatch(
      /unknown_tool.*^\[\]$/ms,
    );
  });

  test("the client calls an agent, hands it to a model, and recovers from the mock", async () => {
    const [call, asTool, withMock] = programsIn("docs/client.md");
    const inner = await startModel([{ text: "From the agent." }]);
    const outer = await startModel([{ calls: [{ name: "clerk", input: { prompt: "Look up order 7." } }] }]);
    const server = await up(await createProject(), { env: inner.env });
    const surroundings = `import assert from "node:assert";
      import OpenAI from "openai";
      const [openai, model, messages] = [new OpenAI(), "scripted-model", [{ role: "user", content: "Where is order 7?" }]];
      const runMyAgent = (url) => createClient({ url, token: "any" }).invoke({});`;
    const program = [
      surroundings,
      call.replace("http://127.0.0.1:8081", server.url),
      asTool,
      withMock,
      "console.log(messages[2].content);",
    ];
    expect((await run(program.join("\n"), outer.env)).match(/From the agent\./g)).toHaveLength(2);
  });
});
