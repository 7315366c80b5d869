import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startModel } from "../support/peers.js";
import { BUBBLEWRAP, CURL, describeWith } from "../support/programs.js";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { blocksOf } from "./blocks.js";
import { openTerminal } from "./terminal.js";

describeWith({ ...BUBBLEWRAP, ...CURL }, "a project from scratch", () => {
  test("works step by step as written, on free ports", async () => {
    const [init, up, call, verify, tool, policy, check, upAgain, ask, run, ...others] = blocksOf([
      "docs/from-scratch.md",
    ]);
    expect(others).toEqual([]);
    const cwd = temporaryFolder();
    const terminal = openTerminal(cwd);
    const printedBy = async (block) => JSON.parse((await terminal.run(block)).stdout);

    await terminal.run(init);
    const server = await terminal.serve(up);
    expect(await printedBy(call)).toMatchObject({ response: { text: "Hello" }, replayed: false });
    expect(await printedBy(verify)).toMatchObject({ verdict: "complete" });

    writeFiles(cwd, { [tool.file]: tool.text, [policy.file]: policy.text });
    expect((await terminal.run(check)).stdout).toContain("2 agents, 1 tool: 0 errors");

    const model = await startModel(({ calls }) =>
      calls[0]
        ? { text: JSON.parse(calls[0].result).results.raw_output.trim() }
        : { calls: [{ name: "weekday", input: { day: "2027-03-14" } }] },
    );
    for (const [name, value] of Object.entries(model.env))
      appendFileSync(join(cwd, ".env"), `${name}=${value}\n`);
    await server.stop();
    await terminal.serve(upAgain);
    expect(await printedBy(ask)).toMatchObject({ response: "Sunday" });
    expect(await printedBy(run)).toMatchObject({ response: { text: "Goodbye" } });
  });
});
