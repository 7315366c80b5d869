import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { temporaryFolder } from "../support/project.js";

const sourceOf = (program) => `
  import { createLogger } from "${new URL("../../dist/system/logger.js", import.meta.url)}";
  const logger = createLogger(process.stdout, "info");
  ${program}`;

/** The `n` of each line that a program logs to a file. */
function loggedBy(program) {
  const path = join(temporaryFolder(), "log");
  const source = sourceOf(program);
  const stdio = ["ignore", openSync(path, "w"), "inherit"];
  spawnSync(process.execPath, ["--input-type=module", "--eval", source], { stdio });
  return readFileSync(path, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line).n);
}

test("no line is lost where each turn of a busy event loop logs a great deal", () => {
  const numbers = loggedBy(`
    for (let n = 0; n < 24_000; n++) {
      logger.info({ n, text: "x".repeat(1000) }, "line");
      if (n % 1000 === 0) await new Promise((resolve) => setTimeout(resolve, 0));
    }`);
  expect(numbers.length).toBe(24_000);
  expect(numbers.every((n, index) => n === index)).toBe(true);
});

test.each(["", "process.exit(0)"])("the last lines are written when the process ends: %j", (ending) => {
  expect(loggedBy(`logger.info({ n: 1 }, "line"); logger.warn({ n: 2 }, "line"); ${ending}`)).toEqual([1, 2]);
});

test("a crash writes all of its last lines, though they are more than a pipe holds", () => {
  const source = sourceOf(`
    for (let n = 0; n < 4000; n++) logger.info({ n, text: "x".repeat(1000) }, "line");
    throw new Error("crash");`);
  const { stdout } = spawnSync(process.execPath, ["--input-type=module", "--eval", source], {
    encoding: "utf8",
    maxBuffer: 2 ** 24,
  });
  expect(stdout.trimEnd().split("\n")).toHaveLength(4000);
});

test("a reader that stalls holds up only the exit, and then gets every line in order", async () => {
  const source = sourceOf(`
    for (let n = 0; n < 1000; n++) {
      logger.info({ n, text: "関".repeat(300) }, "line");
      if (n % 400 === 0) await new Promise((resolve) => setTimeout(resolve, 60));
    }
    console.error("logged");
    process.exit(1);`);
  const child = spawn(process.execPath, ["--input-type=module", "--eval", source]);
  await once(child.stderr, "data");
  const lines = (await text(child.stdout)).trimEnd().split("\n");
  expect(lines.map((line) => JSON.parse(line).n)).toEqual([...Array(1000).keys()]);
});

test("a full disk stops neither the process nor its exit", () => {
  const source = sourceOf(`for (let n = 0; n < 100; n++) logger.info({ text: "x".repeat(1000) }, "line");`);
  const options = { stdio: ["ignore", openSync("/dev/full", "w"), "inherit"], timeout: 30_000 };
  expect(spawnSync(process.execPath, ["--input-type=module", "--eval", source], options).status).toBe(0);
});
