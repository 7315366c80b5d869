import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { blocksOf } from "./blocks.js";
import { openTerminal } from "./terminal.js";

/** Does the tutorial as written, from after its install, with `command` or else the built one. */
export async function followTutorial(command) {
  const [
    ,
    init,
    dev,
    send,
    refused,
    policy,
    sendNew,
    held,
    approve,
    paged,
    record,
    test,
    failed,
    retest,
    ...others
  ] = blocksOf(["docs/getting-started.md"]);
  expect(others).toEqual([]);
  const cwd = temporaryFolder();
  const terminal = openTerminal(cwd, { command });

  await terminal.run(init);
  const { output, printed } = await terminal.develop(dev);

  await terminal.run(send);
  await printed(patternOf(refused));
  expect((await terminal.run(send)).stdout).toContain("nothing ran");

  writeFiles(cwd, { [policy.file]: policy.text });
  await printed(/Reloaded\./);
  const [, KEY] = /as run ([\da-f-]{36})/.exec((await terminal.run(sendNew)).stdout);
  await printed(patternOf(held));
  await terminal.run(approve, { ID: (await printed(/approvals approve (\S+)\n/))[1] });
  await printed(patternOf(paged));
  expect(output.stdout.match(/started by/g)).toHaveLength(2);

  expect((await terminal.run(record, { KEY })).stderr).toContain("real data");
  expect(readdirSync(join(cwd, "tests"))).toHaveLength(4);
  expect((await terminal.run(test, {}, { code: 1 })).stdout).toMatch(patternOf(failed));
  expect((await terminal.run(retest)).stdout).toContain("3 tests: all passed");
}

/** Output as the page shows it, with "…" for any text, and with other lines between its own. */
function patternOf({ text }) {
  const escaped = text.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(escaped.replaceAll("…", ".*").replaceAll("\n", "[^]*"));
}
