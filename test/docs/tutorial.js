import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { until } from "../support/until.js";
import { blocksOf } from "./blocks.js";
import { openTerminal } from "./terminal.js";

/** Does the tutorial as written, from after its install, with `command` or else the built one. */
export async function followTutorial(command) {
  const [, init, dev, send, refused, policy, sendNew, held, approve, paged, record, test, ...others] =
    blocksOf(["docs/getting-started.md"]);
  expect(others).toEqual([]);
  const cwd = temporaryFolder();
  const swaps = { "sekisho dev": "sekisho dev --http-port 0 --port 0" };
  const terminal = openTerminal(cwd, { command, swaps });

  await terminal.run(init);
  const served = terminal.leave(dev);
  const printed = (pattern) =>
    until(() => pattern.exec(served.stdout)).catch((cause) => {
      throw new Error(`dev did not print ${pattern}:\n${served.stdout}${served.stderr}`, { cause });
    });
  swaps["hook send"] = `hook send --url ${(await printed(/Serving .* at (\S+)\. /))[1]}`;

  await terminal.run(send);
  await printed(patternOf(refused));
  expect((await terminal.run(send)).stdout).toContain("nothing ran");

  writeFiles(cwd, { [policy.file]: policy.text });
  await printed(/Reloaded\./);
  const [, KEY] = /as run ([\da-f-]{36})/.exec((await terminal.run(sendNew)).stdout);
  await printed(patternOf(held));
  await terminal.run(approve, { ID: (await printed(/approvals approve (\S+)\n/))[1] });
  await printed(patternOf(paged));
  expect(served.stdout.match(/started by/g)).toHaveLength(2);

  await terminal.run(record, { KEY });
  expect(readdirSync(join(cwd, "tests"))).toHaveLength(3);
  expect((await terminal.run(test)).stdout).toContain("3 tests: all passed");
  rmSync(join(cwd, policy.file));
  expect((await terminal.run(test, {}, { code: 1 })).stdout).toMatch(/ask.*allow.*3 tests: 1 failed/s);
}

/** Output as the page shows it, with "…" for any text, and with other lines between its own. */
function patternOf({ text }) {
  const escaped = text.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(escaped.replaceAll("…", ".*").replaceAll("\n", "[^]*"));
}
