import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

test("loading undici leaves the program's own fetch with Node's dispatcher", () => {
  const source = `
    import { loadUndici } from "${new URL("../../dist/system/undici.js", import.meta.url)}";
    const { Agent, getGlobalDispatcher } = loadUndici();
    console.log(getGlobalDispatcher() instanceof Agent);`;
  expect(String(execFileSync(process.execPath, ["--input-type=module", "--eval", source]))).toBe("false\n");
});
