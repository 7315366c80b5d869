import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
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
