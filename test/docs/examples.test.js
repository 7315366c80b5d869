import { execFile } from "node:child_process";
import { generateKeyPairSync, randomBytes } from "node:crypto";
import { chmodSync, existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { createProgram } from "../../src/cli/program/program.ts";
import { examineProject } from "../../src/project/load.ts";
import { startModel } from "../support/peers.js";
import {
  createProject,
  httpTool,
  PERMIT_ALL,
  TOKEN,
  temporaryFolder,
  writeFiles,
} from "../support/project.js";
import { up } from "../support/sekisho.js";
import { blockOf, blocksOf, PAGES } from "./blocks.js";

const SECRETS_FILE = "secrets/secrets.json";
/** Notes, and warnings about this host, which are no fault of an example. */
const HARMLESS = ["enforcement", "no_provider", "no_callback", "sandbox_unavailable", "limit_unenforced"];
/** Each of these shows one whole project, which is tested as that. */
const WITH_A_PROJECT = ["README.md", "docs/getting-started.md", "docs/existing-agent.md"];
const WITH_FRAGMENTS = PAGES.filter((page) => !WITH_A_PROJECT.includes(page));

test("the README's agent is the one that npm start serves", () => {
  const file = (name) => readFileSync(join("examples/quickstart", name), "utf8");
  expect(file("sekisho.toml")).toContain(blockOf("README.md", "toml").text);
  expect(file("policies/refunds.cedar")).toBe(blockOf("README.md", "cedar").text);
});

test("the contents list every page", () => {
  const contents = readFileSync("docs/README.md", "utf8");
  const pages = PAGES.filter((page) => dirname(page) === "docs" && page !== "docs/README.md");
  expect(pages.filter((page) => !contents.includes(`](${page.slice("docs/".length)})`))).toEqual([]);
});

test("every block is in a language that these tests know", () => {
  const known = ["mermaid", "sh", "js", "toml", "cedar", "symbi", "json", "text"];
  const withExamples = PAGES.filter((page) => page !== "docs/benchmarks.md");
  expect(blocksOf(withExamples).filter(({ language }) => !known.includes(language))).toEqual([]);
});

describe("the manual's files", () => {
  const agent = (name) => ({ [`agents/${name}.symbi`]: `agent ${name}(body: JSON) {}` });
  const rsaKey = () =>
    generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ type: "pkcs1", format: "pem" });
  const SERVICE = "https://service.example.com";

  /** Loads `files` as `sekisho check` does, with a value for each secret that they name. */
  async function load(files, overrides = { http: { auth_header: TOKEN, agent: "clerk" } }) {
    const dir = temporaryFolder();
    writeFiles(dir, { ...agent("clerk"), ...files });
    if (files[SECRETS_FILE]) chmodSync(join(dir, SECRETS_FILE), 0o600);
    const secret = () => randomBytes(32).toString("hex");
    const named = JSON.stringify(files).match(/(?<=env:\/\/)\w+/g) ?? [];
    const env = {
      ...Object.fromEntries(named.map((name) => [name, secret()])),
      TOOLCLAD_SECRET_SLACK_TOKEN: secret(),
      ...(named.includes("GITHUB_APP_KEY") && { GITHUB_APP_KEY: rsaKey() }),
      DATABASE_URL: "postgres://db.example.com/sekisho",
    };
    const secretStore = { get: async (reference) => (reference.startsWith("vault:") ? secret() : undefined) };
    const { diagnostics, ...loaded } = await examineProject({ dir, env, overrides, secretStore });
    expect(diagnostics.filter(({ code }) => !HARMLESS.includes(code))).toEqual([]);
    return loaded;
  }

  test.each(blocksOf(WITH_FRAGMENTS, "toml").filter(({ file }) => !file))(
    "settings at $place load",
    async ({ text }) => {
      const triage = 'agent triage(body: JSON) { policy p { allow: publish("topic://pages") } }';
      await load({
        "sekisho.toml": text,
        "agents/triage.symbi": triage,
        ...agent("refunds"),
        ...(text.includes(".bind]") && {
          ...agent("reviewer"),
          "tools/create_review.clad.toml": blockOf("docs/arguments.md", "toml", "[args.comments]").text,
        }),
        "reports/.keep": "",
        "prompts/helpdesk.md": "Answer questions about orders.",
        "schemas/question.json": '{ "type": "object" }',
        "schemas/answer.json": '{ "type": "object" }',
      });
    },
  );

  test("the named files load as one project", async () => {
    const blocks = blocksOf(WITH_FRAGMENTS).filter(({ file }) => file);
    const files = Object.fromEntries(blocks.map(({ file, text }) => [file, text]));
    const { tools } = await load({ ...files, ...agent("assistant"), "servers/handbook/server.js": "" });
    expect(tools).toHaveLength(blocks.filter(({ file }) => file.startsWith("tools/")).length);
  });

  test.each(blocksOf(WITH_FRAGMENTS, "cedar").filter(({ file }) => !file))(
    "policies at $place load",
    async ({ text }) => {
      await load({
        "policies/example.cedar": text,
        "sekisho.toml": `${blockOf("docs/hooks.md", "toml", "[hooks.facts]").text}
          requester = { json_path = "$.user", type = "string" }`,
        "agents/refunds.symbi":
          'agent refunds(body: JSON) { policy p { allow: publish("topic://reports") } }',
        ...httpTool("refund", SERVICE, { charge: "string", amount: "integer" }),
      });
    },
  );

  test.each(["reason", "script"])("the agent loads in %s mode", async (mode) => {
    await load({
      "agents/triage.symbi": blockOf("docs/agents.md", "symbi").text,
      "sekisho.toml": { agents: { triage: { mode } } },
      "policies/all.cedar": PERMIT_ALL,
      ...httpTool("lookup", SERVICE, { id: "integer" }),
    });
  });

  test.each(blocksOf(PAGES, "symbi").filter(({ page }) => page !== "docs/agents.md"))(
    "the agent file at $place loads",
    async ({ text }) => {
      await load({ "agents/example.symbi": text, ...agent("reporter") });
    },
  );

  test("the gateway for an existing agent loads", async () => {
    const blocks = blocksOf(["docs/existing-agent.md"], "toml", "cedar");
    await load({
      ...Object.fromEntries(blocks.map(({ file, text }) => [file, text])),
      ...httpTool("get_order", SERVICE, { order: "string" }),
      ...httpTool("refund", SERVICE, { order: "string", amount: "integer" }),
    });
  });

  test("the file store gives its secret", async () => {
    const files = { [SECRETS_FILE]: blockOf("docs/secrets.md", "json").text };
    const { project } = await load(files, { http: { auth_header: "file://orders/hmac" } });
    expect([...project.knownSecrets]).toContain("the-secret-itself");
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

  test("a secret comes from the program's own store", async () => {
    const program = `const mySecrets = new Map([["vault://ingress/token", "${TOKEN}"]]);
      ${blockOf("docs/secrets.md", "js").text}
      const headers = { authorization: "Bearer ${TOKEN}" };
      console.log((await fetch(server.url + "/invocations/" + crypto.randomUUID(), { headers })).status);
      await server.close();`;
    expect(await run(program)).toMatch(/^404$/m);
  });

  test("the scripted model drives an agent", async () => {
    const request = `const server = await (await import("sekisho")).startHttpInput({ port: 0, auth_header: "${TOKEN}" }, { env: model.env });
      await (await import("sekisho/client")).createClient({ url: server.url + "/webhook", token: "${TOKEN}" }).invoke({});
      await server.close();`;
    expect(await run(programsIn("docs/providers.md")[0].replace(/\/\/ Start Sekisho.*/, request))).toMatch(
      /unknown_tool.*^\[\]$/ms,
    );
  });

  test("the client calls an agent, follows it, hands it to a model, and recovers from the mock", async () => {
    const [call, cancel, asTool, withMock] = programsIn("docs/client.md");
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
      "const { key } = outcome;",
      cancel,
      asTool,
      withMock,
      "console.log(messages[2].content);",
    ];
    expect((await run(program.join("\n"), outer.env)).match(/From the agent\./g)).toHaveLength(3);
  });
});
