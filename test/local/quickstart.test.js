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
  await until(() => output().includes("3. See both runs"));
  const printed = output();
  const lines = printed.match(/^curl .*/gm);
  const curl = async (index) =>
    JSON.parse((await promisify(exec)(lines[index], { env: { PATH: process.env.PATH } })).stdout);
  return { printed, curl, terminate };
}

describeWith({ curl: "apt-get install curl" }, "npm start", () => {
  test("prints curl lines that work with no provider key, and says that the model is scripted", async () => {
    const { printed, curl } = await npmStart();
    expect(printed).toContain("the model is SCRIPTED");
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

  test("uses the configured provider where there is one, and stops when npm is told to", async () => {
    const model = await startModel([{ text: "From the provider." }], { format: "anthropic" });
    const { printed, curl, terminate } = await npmStart(model.env);
    expect(printed).not.toContain("SCRIPTED");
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
