import { exec, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { startModel } from "../support/peers.js";
import { describeWith } from "../support/programs.js";
import { temporaryFolder } from "../support/project.js";
import { until } from "../support/until.js";

async function npmStart(env) {
  const project = temporaryFolder();
  cpSync("examples/quickstart", project, {
    recursive: true,
    filter: (path) => !/\.(env|sekisho)$/.test(path),
  });
  const args = ["scripts/start.js", "--project", project, "--http-port", "0", "--port", "0"];
  const child = spawn(process.execPath, args, {
    env: { PATH: process.env.PATH, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  onCleanup(() => child.kill() && once(child, "close"));
  let printed = "";
  child.stdout.on("data", (chunk) => {
    printed += chunk;
  });
  await until(() => printed.includes("3. See both runs"));
  const lines = printed.match(/^curl .*/gm);
  const curl = async (index) =>
    JSON.parse((await promisify(exec)(lines[index], { env: { PATH: process.env.PATH } })).stdout);
  return { printed, curl };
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

  test("uses the configured provider where there is one", async () => {
    const model = await startModel([{ text: "From the provider." }], { format: "anthropic" });
    const { printed, curl } = await npmStart(model.env);
    expect(printed).not.toContain("SCRIPTED");
    expect(await curl(1)).toMatchObject({ provider: "anthropic", response: "From the provider." });
  });
});
