import { execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { parseEnv } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { blockOf } from "../docs/blocks.js";
import { followTutorial } from "../docs/tutorial.js";
import { TEMPLATES } from "../examples/support.js";
import { onCleanup } from "../support/cleanup.js";
import { temporaryFolder, writeFiles } from "../support/project.js";

const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, encoding: "utf8", stdio: "pipe" });

function tarball() {
  const folder = temporaryFolder();
  run(".", "npm", "pack", "--pack-destination", folder);
  return join(folder, readdirSync(folder)[0]);
}

test("the manual's install lines give a working command, from a clean clone", () => {
  const [clone, prefix, project] = [temporaryFolder(), temporaryFolder(), temporaryFolder()];
  run(".", "git", "clone", ".", clone);
  const env = { ...process.env, npm_config_prefix: prefix };
  const { text } = blockOf("docs/getting-started.md", "sh", "npm install");
  execFileSync("sh", ["-ec", text], { cwd: clone, env, stdio: "pipe" });
  rmSync(clone, { recursive: true });
  const command = join(prefix, "bin/sekisho");
  run(project, command, "init");
  expect(JSON.parse(run(project, command, "run", "notes", "--input", '{"message":"Hello"}'))).toMatchObject({
    response: { text: "Hello" },
  });
}, 600_000);

describe.each([
  ["a tarball", tarball],
  ["a git URL", () => `git+${pathToFileURL(resolve("."))}#${run(".", "git", "rev-parse", "HEAD").trim()}`],
])(`installed from %s, on Node ${process.version}`, (_source, specifier) => {
  let dir;
  let command;
  beforeAll(() => {
    dir = temporaryFolder();
    command = join(dir, "node_modules/.bin/sekisho");
    writeFiles(dir, { "package.json": '{ "type": "module", "private": true }' });
    run(dir, "npm", "install", specifier(), "@types/node@20");
  });

  test("holds no state, secret or source", () => {
    const files = readdirSync(join(dir, "node_modules/sekisho"), { recursive: true });
    expect(files).toContain("dist/command/main.js");
    expect(files.filter((file) => /^(src|test)\b|(^|\/)(\.env|\.sekisho)$/.test(file))).toEqual([]);
  });

  test("init and up serve a request, the console and the OpenAPI document", async () => {
    run(dir, command, "init");
    const server = spawn(command, ["up", "--http-port", "0", "--port", "0"], {
      cwd: dir,
      env: { PATH: process.env.PATH },
    });
    onCleanup(() => server.kill() && once(server, "close"));
    let listening;
    for await (const line of createInterface({ input: server.stdout })) {
      listening = JSON.parse(line);
      if (listening.msg === "listening") break;
    }
    server.stdout.resume();
    const { SEKISHO_TOKEN } = parseEnv(readFileSync(join(dir, ".env"), "utf8"));
    const headers = {
      authorization: `Bearer ${SEKISHO_TOKEN}`,
      "content-type": "application/json",
      "idempotency-key": randomUUID(),
    };
    const reply = await fetch(`${listening.url}/webhook/notes`, {
      method: "POST",
      headers,
      body: '{"message":"Hello"}',
    });
    expect(await reply.json()).toMatchObject({ status: "completed", response: { text: "Hello" } });

    const get = (path) => fetch(new URL(path, listening.api_url));
    const script = /<script[^>]* src="([^"]+)"/.exec(await (await get("/")).text())[1];
    expect((await get(script)).headers.get("content-type")).toContain("javascript");
    expect((await (await get("/openapi.json")).json()).openapi).toMatch(/^3\.1/);
  });

  test("the tutorial works as written", () => followTutorial(command));

  test.each(TEMPLATES)("the template %s is whole, and its tests pass", (name) => {
    const project = temporaryFolder();
    run(project, command, "init", "--template", name);
    const files = run(`examples/${name}`, "git", "ls-files").trim().split("\n");
    expect(readdirSync(project, { recursive: true })).toEqual(expect.arrayContaining(files));
    expect(run(project, command, "test")).toContain("all passed");
  });

  test("the three entry points compile against their types, and run", () => {
    copyFileSync("test/package/consumer.ts", join(dir, "consumer.ts"));
    const flags = ["--strict", "--module", "nodenext", "--target", "es2023", "--types", "node"];
    run(dir, resolve("node_modules/.bin/tsc"), ...flags, "consumer.ts");
    expect(run(dir, process.execPath, "consumer.js")).toBe("Hello from the library.\nunauthorized\n");
  });
});
