import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "smol-toml";
import { expect } from "vitest";
import { blockOf } from "../docs/blocks.js";
import { openTerminal } from "../docs/terminal.js";
import { startModel } from "../support/peers.js";
import { API_TOKEN, temporaryFolder, writeFiles } from "../support/project.js";
import { callerOf, sekisho } from "../support/sekisho.js";

export const TEMPLATES = readdirSync("examples").filter((name) => name !== "quickstart");

export const call = (name, input) => ({ calls: [{ name, input }] });

export const sampleOf = (name, file) => JSON.parse(readFileSync(`examples/${name}/samples/${file}`, "utf8"));

/**
 * Writes a template and serves it, as its README says. Only what connects it to the outside is changed:
 * `secrets` go in `.env`, `origins` maps each real service to its stand-in, and `connect` edits the settings.
 */
export async function openExample(name, { script = [], secrets, origins = {}, connect } = {}) {
  const dir = temporaryFolder();
  const lines = Object.entries({ SEKISHO_API_TOKEN: API_TOKEN, ...secrets }).map(
    ([variable, value]) => `${variable}="${value}"\n`,
  );
  writeFiles(dir, { ".env": lines.join("") });
  expect((await sekisho(["init", "--template", name, "--project", dir])).code).toBe(0);

  const read = (file) => readFileSync(join(dir, file), "utf8");
  for (const file of readdirSync(join(dir, "tools")).map((each) => `tools/${each}`)) {
    const text = Object.entries(origins).reduce((all, [real, url]) => all.replace(real, url), read(file));
    expect(text, `${file} would call a real service`).not.toContain("https://");
    writeFiles(dir, { [file]: text });
  }
  const settings = { ...parse(read("sekisho.toml")), egress: { allow_private: ["127.0.0.1"] } };
  connect?.(settings, dir);
  writeFiles(dir, { "sekisho.toml": settings });

  const model = await startModel(script);
  const terminal = openTerminal(dir, { env: model.env });
  const block = (words) => blockOf(`examples/${name}/README.md`, "sh", words);
  const { url, apiUrl } = await terminal.develop(block("sekisho dev"));
  /** Records a run as a test, which must pass, and rehearses it, which must go as it did. */
  async function tryAgain(key) {
    const run = (...args) => sekisho([...args, "--id", key, "--project", dir], { env: model.env });
    const [recorded, rehearsed] = await Promise.all([run("test", "record"), run("invocation", "rerun")]);
    expect(recorded.stdout, recorded.stderr).toContain("It passes.");
    expect(rehearsed.stdout, rehearsed.stderr).toContain("The rehearsal did what the original did.");
  }
  return { tryAgain, dir, read, model, terminal, block, server: callerOf(url, apiUrl) };
}

/** The key of the run that `hook send` reports. */
export const keyIn = ({ stdout }) => /^Accepted, as run ([\da-f-]{36})/.exec(stdout)[1];

export const pendingApprovals = async (server) => (await server.api("/api/v1/approvals?state=pending")).body;
