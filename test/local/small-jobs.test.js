import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { Signer } from "../../src/journal/keys.ts";
import { SmallJobs } from "../../src/lifecycle/small-jobs.ts";
import { onCleanup } from "../support/cleanup.js";
import { temporaryFolder } from "../support/project.js";
import { until } from "../support/until.js";

const signer = new Signer("07".repeat(32));
const texts = Array.from({ length: 500 }, (_, index) => `line ${index} 関所`);

const built = (path) => new URL(`../../dist/${path}`, import.meta.url);

function outputOf(program, flags, env) {
  const args = [...flags, "--input-type=module", "--eval", program];
  return spawnSync(process.execPath, args, { env, encoding: "utf8", timeout: 60_000 }).stdout;
}

async function readySmallJobs() {
  const logger = { info: vi.fn(), warn: vi.fn() };
  const side = new SmallJobs(signer.privateKey, { used: 64 }, logger);
  onCleanup(() => side.close());
  const started = once(process, "worker");
  await side.run("sign", "first");
  const [thread] = await started;
  await until(() => logger.info.mock.calls.length > 0);
  return { thread, signAll: () => Promise.all(texts.map((text) => side.run("sign", text))) };
}

describe.runIf(availableParallelism() > 1)("the thread for small jobs", () => {
  const signatures = texts.map((text) => signer.sign(text));

  test("does the jobs, and if it dies they are still done", async () => {
    const { thread, signAll } = await readySmallJobs();
    const sent = vi.spyOn(MessagePort.prototype, "postMessage");
    expect(await signAll()).toEqual(signatures);
    expect(sent.mock.calls.flatMap(([message]) => message.task?.args[1] ?? [])).toHaveLength(texts.length);

    const underWay = signAll();
    await thread.terminate();
    expect(await underWay).toEqual(signatures);
    expect(await signAll()).toEqual(signatures);
  });

  test("gives no job another's answer after one has thrown, though a preloaded handler swallows it", async () => {
    const preload = join(temporaryFolder(), "swallow.cjs");
    writeFileSync(preload, 'process.on("uncaughtException", () => {});');
    const program = `
      import { SmallJobs } from "${built("lifecycle/small-jobs.js")}";
      import { Signer } from "${built("journal/keys.js")}";
      const signer = new Signer("07".repeat(32));
      let side;
      await new Promise((info) => {
        side = new SmallJobs(signer.privateKey, { used: 64 }, { info, warn() {} });
        side.run("sign", "first");
      });
      const faulty = side.run("sign", 1).catch(() => "refused");
      await new Promise(setImmediate);
      const sound = side.run("sign", "text");
      console.log(await faulty === "refused" && await sound === signer.sign("text"));
      await side.close();`;
    expect(outputOf(program, [], { NODE_OPTIONS: `--require ${preload}` })).toBe("true\n");
  });

  test("leaves its jobs to the main thread where no thread may be started", () => {
    const program = `
      import { SmallJobs } from "${built("lifecycle/small-jobs.js")}";
      import { Signer } from "${built("journal/keys.js")}";
      const side = new SmallJobs(new Signer("07".repeat(32)).privateKey, { used: 64 }, { warn() {} });
      console.log(await side.run("sign", "text"));`;
    const flag = ["--permission", "--experimental-permission"].find((name) =>
      process.allowedNodeEnvironmentFlags.has(name),
    );
    expect(outputOf(program, [flag, "--allow-fs-read=*"])).toBe(`${signer.sign("text")}\n`);
  });
});
