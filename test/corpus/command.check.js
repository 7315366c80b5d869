import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { describeWith } from "../support/programs.js";
import { createProject } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const CORPUS = "../shared/corpus";
const read = (file) => readFileSync(`${CORPUS}/${file}`, "utf8");
const filesLike = (pattern) => readdirSync(CORPUS, { recursive: true }).filter((file) => pattern.test(file));
const namesIn = (text, pattern) => Array.from(text.matchAll(pattern), ([, name]) => name);

// Checking only loads these files: none of their tools is run.
async function check(files) {
  const { dir } = await createProject({ files });
  const { json } = await sekisho(["check", "--json", "--project", dir]);
  return { ...json, syntaxErrors: json.problems.filter(({ code }) => code === "syntax_error") };
}

describe("sekisho check", () => {
  test.each(filesLike(/\.(symbi|dsl)$/))("reads %s", async (source) => {
    const [file, text] = [`agents/${basename(source)}`, read(source)];
    const { agents, syntaxErrors } = await check({ [file]: text });
    if (basename(source).startsWith("invalid_")) {
      expect(syntaxErrors).toMatchObject([{ file, line: expect.any(Number), column: expect.any(Number) }]);
    } else expect([syntaxErrors, agents]).toEqual([[], namesIn(text, /^agent (\w+)/gm)]);
  });

  test.each(filesLike(/\.clad\.toml$/))("reads %s", async (source) => {
    const text = read(source);
    const { ok, tools, syntaxErrors } = await check({
      [`tools/${basename(source)}`]: text,
      "toolclad.toml": read("toolclad/toolclad.toml"),
    });
    expect([ok, syntaxErrors, tools]).toEqual([true, [], namesIn(text, /^name = "(\w+)"/gm)]);
  });
});

describeWith({ curl: "apt-get install curl" }, "the example of Symbiont's HTTP Input page", () => {
  const page = readFileSync("../shared/sources/symbiont-http-input.ja.txt", "utf8");
  const [agent] = page.match(/^agent .*?^\}/ms);
  const [request, body] = page.match(/^curl -X POST .*?-d '(.*?)'/ms);
  const input = JSON.parse(body);
  const alert = { summary: input.message, source: input.source, level: input.severity, user: input.user };

  async function serve(mode, env) {
    const subscriber = await startService();
    const project = await createProject({
      settings: {
        http: { auth_header: request.match(/Bearer [\w-]+/)[0] },
        agents: { webhook_handler: { mode } },
        topics: { alerts: { deliver_to: { url: subscriber.url, secret: "subscriber-secret" } } },
      },
      files: { "agents/webhook_handler.symbi": agent },
    });
    const { url } = await up(project, { env });
    return {
      async curl(command) {
        const local = command.replace("localhost:8081", `localhost:${new URL(url).port}`);
        expect(local).not.toBe(command);
        const { stdout } = await promisify(execFile)("sh", ["-c", local], {
          env: { PATH: process.env.PATH },
        });
        return JSON.parse(stdout);
      },
      published: async () => JSON.parse((await until(() => subscriber.requests[0])).body).data.message,
    };
  }

  test("works as written with a model, which is called only for whom the policy allows", async () => {
    const model = await startModel([
      { calls: [{ name: "publish", input: { topic: "topic://alerts", message: alert } }] },
      { text: "Alert raised." },
    ]);
    const { curl, published } = await serve("reason", model.env);
    const reply = await curl(request);
    expect(reply).toMatchObject({ status: "completed", response: "Alert raised.", replayed: false });
    expect(await published()).toEqual(alert);
    expect(model.requests[0].user).toContain(input.user);
    const { path, run_id, public_key } = reply.audit;
    const audit = await sekisho(["audit", "inspect", path, "--run-id", run_id, "--public-key", public_key]);
    expect(audit.code).toBe(0);
    expect(await curl(request)).toEqual({ ...reply, replayed: true });

    const stranger = request
      .replace(body, JSON.stringify({ ...input, source: "mail", user: "someone@example.com" }))
      .replace(reply.invocation_id, run_id);
    expect(await curl(stranger)).toMatchObject({
      status: "failed",
      reason: "policy_denied",
      effects: "none",
    });
    expect(model.requests).toHaveLength(2);
  });

  test("works as written in script mode, with no provider", async () => {
    const { curl, published } = await serve("script");
    expect(await curl(request)).toMatchObject({ status: "completed", response: alert, provider: null });
    expect(await published()).toEqual(alert);
  });
});
