import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, cpSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { startModel } from "../support/peers.js";
import { describeWith } from "../support/programs.js";
import { createProject, temporaryFolder } from "../support/project.js";
import { COMMAND } from "../support/sekisho.js";
import { until } from "../support/until.js";

/** `terminate` signals npm alone, as a supervisor does, and waits until no process holds its output open. */
function npm(args, { env, cwd }) {
  const child = spawn("npm", ["--offline", "--no-update-notifier", "--logs-max=0", ...args], {
    cwd,
    detached: true,
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  let printed = "";
  child.stdout.on("data", (chunk) => {
    printed += chunk;
  });
  onCleanup(() => child.stdout.closed || (process.kill(-child.pid, "SIGKILL") && once(child, "close")));
  return { output: () => printed, terminate: () => child.kill() && until(() => child.stdout.closed) };
}

async function npmStart(env) {
  const project = temporaryFolder();
  cpSync("examples/quickstart", project, {
    recursive: true,
    filter: (path) => !/\.(env|sekisho)$/.test(path),
  });
  const args = ["start", "--", "--project", project, "--http-port", "0", "--port", "0"];
  const { output, terminate } = npm(args, { env });
  const paste = async (line) =>
    JSON.parse((await promisify(exec)(line, { env: { PATH: process.env.PATH } })).stdout);
  const approve = await until(() => /^ +(curl .*\/approve)\n/m.exec(output())?.[1]);
  return {
    output,
    terminate,
    async decide(verdict) {
      await paste(approve.replace(/approve$/, verdict));
      await until(() => output().includes("docs/getting-started.md"));
    },
    curl: (index) => paste(output().match(/^curl .*/gm)[index]),
  };
}

describeWith({ curl: "apt-get install curl" }, "npm start", () => {
  test("shows a refusal, an approval and a redelivery with no key, and its curl lines work", async () => {
    const { output, decide, curl } = await npmStart();
    expect(output()).toMatch(
      /SCRIPTED.*accepted.*"B-7".*REFUSED.*HELD for a person, by the policy ask-above-100/s,
    );
    expect(output()).not.toContain("Refunds at");
    await decide("approve");
    expect(output()).toMatch(
      /completed: "I refunded the lamp\."\n +Refunds at the payment service: 1 \(\$250 on A-/,
    );
    expect(output()).toMatch(/duplicate\. Refunds at the payment service: 1 /);

    const alert = await curl(0);
    expect(alert).toMatchObject({
      response: { summary: "Login from a new country", level: "high" },
      provider: null,
      tool_runs: [{ outcome: "success" }],
    });
    expect(await curl(0)).toEqual({ ...alert, replayed: true });
    expect(await curl(1)).toMatchObject({
      provider: "scripted",
      tool_runs: [{ outcome: "success" }, { outcome: "refused" }],
    });
  });

  test("refunds nothing once denied, spends a configured key only when asked, and stops with npm", async () => {
    const model = await startModel([{ text: "From the provider." }], { format: "anthropic" });
    const { output, decide, curl, terminate } = await npmStart(model.env);
    await decide("deny");
    expect(output()).toMatch(/so I made none.*duplicate\. Refunds at the payment service: 0\./s);
    expect(model.requests).toEqual([]);
    expect(await curl(1)).toMatchObject({ provider: "anthropic", response: "From the provider." });
    await terminate();
    await expect(curl(1)).rejects.toThrow("connect");
  });
});

test("a server that npx started stops when npx is told to", async () => {
  const bin = "node_modules/.bin/sekisho";
  const { dir } = await createProject({ files: { [bin]: `#!/bin/sh\nexec node "${COMMAND}" "$@"\n` } });
  chmodSync(join(dir, bin), 0o755);
  const { output, terminate } = npm(["exec", "--", "sekisho", "up"], { cwd: dir });
  await until(() => output().includes('"listening"'));
  await terminate();
  expect(output()).toContain('"stopped"');
});
