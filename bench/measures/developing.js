// The loop of working on an agent: save an edit and try it, or run the tests.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { freePort } from "../../test/support/postgres-server.js";
import { median } from "../load.js";
import { scratchFolder, startProcess } from "../processes.js";
import { atMost, plain } from "../report.js";

const COMMAND = fileURLToPath(new URL("../../dist/command/main.js", import.meta.url));
const TEMPLATE = "slack-support";
const PROBE_TOKEN = "probe-token-for-the-benchmark";
const GIVE_UP_MS = 30_000;

export async function developing(_services, { rounds }) {
  const tests = timeTests(rounds);
  const edits = await timeEdits(rounds);
  return [
    atMost("A saved edit, to the first reply that shows it", median(edits), 1, " s"),
    plain("The slowest of those edits", Math.max(...edits), " s"),
    atMost("A template's slowest test, after startup", median(tests.slowest), 1, " s"),
    plain("`sekisho test` on that template, with startup", median(tests.whole), " s"),
  ];
}

function sekisho(dir, ...args) {
  return execFileSync(process.execPath, [COMMAND, ...args], { cwd: dir, env: { PATH: process.env.PATH } });
}

function fromTemplate() {
  const dir = scratchFolder();
  sekisho(dir, "init", "--template", TEMPLATE);
  return dir;
}

function timeTests(rounds) {
  const dir = fromTemplate();
  const [slowest, whole] = [[], []];
  for (let round = 0; round < rounds; round++) {
    const startedAt = performance.now();
    sekisho(dir, "test", "--junit", "report.xml");
    whole.push((performance.now() - startedAt) / 1000);
    const cases = readFileSync(join(dir, "report.xml"), "utf8").matchAll(/<testcase .* time="([\d.]+)"/g);
    slowest.push(Math.max(...Array.from(cases, ([, seconds]) => Number(seconds))));
  }
  return { slowest, whole };
}

/** The template gains a script that answers with its own version, so that a call shows which one is live. */
async function timeEdits(rounds) {
  const dir = fromTemplate();
  const read = (file) => readFileSync(join(dir, file), "utf8");
  const save = (version) =>
    writeFileSync(
      join(dir, "agents/probe.symbi"),
      `agent probe(body: JSON) -> String { return "version ${version}"; }\n`,
    );
  const added = `
[http]
agent = "probe"
auth_header = "env://PROBE_TOKEN"
[agents.probe]
mode = "script"
tools = []
`;
  writeFileSync(join(dir, "sekisho.toml"), read("sekisho.toml") + added);
  save(0);
  const [port, apiPort] = [await freePort(), await freePort()];
  const dev = [process.execPath, COMMAND, "dev", "--project", dir, "--http-port", port, "--port", apiPort];
  await startProcess(dev, { PROBE_TOKEN }, apiPort);

  const liveVersion = async () => {
    const reply = await fetch(`http://127.0.0.1:${port}/webhook`, {
      method: "POST",
      headers: {
        authorization: `Bearer ${PROBE_TOKEN}`,
        "content-type": "application/json",
        "idempotency-key": crypto.randomUUID(),
      },
      body: "{}",
    });
    if (!reply.ok) throw new Error(`A call was refused during a reload: ${await reply.text()}`);
    return (await reply.json()).response;
  };
  await liveVersion();
  const times = [];
  for (let version = 1; version <= rounds; version++) {
    // A person's saves fall anywhere between two of the watcher's looks.
    await sleep(500 + Math.random() * 100);
    const savedAt = performance.now();
    save(version);
    while ((await liveVersion()) !== `version ${version}`) {
      if (performance.now() - savedAt > GIVE_UP_MS) throw new Error("An edit was never loaded.");
      await sleep(20);
    }
    times.push((performance.now() - savedAt) / 1000);
  }
  return times;
}
