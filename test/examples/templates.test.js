import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blockOf, blocksOf } from "../docs/blocks.js";
import { PERMIT_ALL, temporaryFolder, writeFiles } from "../support/project.js";
import { sekisho } from "../support/sekisho.js";
import { TEMPLATES } from "./support.js";

test.each(TEMPLATES)("%s loads, is not exposed, and has tests that hold its policy", async (name) => {
  const dir = temporaryFolder();
  const run = (...args) => sekisho([...args, "--project", dir]);
  expect((await run("init", "--template", name)).code).toBe(0);
  const [check, tests, exposure] = await Promise.all([run("check"), run("test"), run("exposure")]);
  expect(check).toMatchObject({ code: 0, stdout: expect.stringContaining(": 0 errors") });
  expect(exposure).toMatchObject({ code: 0, stdout: expect.stringContaining("none exposed") });
  const count = readdirSync(`examples/${name}/tests`).length;
  expect(tests).toMatchObject({ code: 0, stdout: expect.stringContaining(`${count} tests: all passed`) });

  rmSync(join(dir, "policies"), { recursive: true });
  writeFiles(dir, { "policies/open.cedar": PERMIT_ALL });
  expect(await run("test")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/The decision on \w+ differs/),
  });
});

test("the manual lists every template", () => {
  const rows = readFileSync("docs/developing.md", "utf8").matchAll(/^\| \[`([\w-]+)`\]/gm);
  expect(Array.from(rows, ([, name]) => name).sort()).toEqual(TEMPLATES);
});

test("the manual's own tests pass, and the first fails as it shows", async () => {
  const dir = temporaryFolder();
  const run = (...args) => sekisho([...args, "--project", dir]);
  await run("init", "--template", "stripe-refund");
  const blocks = blocksOf(["docs/testing.md"], "toml");
  writeFiles(dir, Object.fromEntries(blocks.map(({ file, text }) => [file, text])));
  expect((await run("test", ...blocks.map(({ file }) => file))).stdout).toContain("4 tests: all passed");

  const policy = "policies/refunds.cedar";
  writeFiles(dir, { [policy]: readFileSync(join(dir, policy), "utf8").replace("> 10000", "> 50000") });
  expect((await run("test")).stdout).toContain(blockOf("docs/testing.md", "text", "FAIL").text);
});
