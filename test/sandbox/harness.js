import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { createSandbox } from "../../src/sandbox/create-sandbox.ts";
import { sandboxSettingsSchema } from "../../src/sandbox/settings.ts";

const FILES = {
  "apps/project/.sekisho/signing.key": "hidden-key",
  "apps/project/.env": "hidden-env",
  "apps/project/.env.local": "hidden-env",
  "apps/project/sekisho.toml": "hidden-settings",
  "apps/project/mcp-config.toml": "hidden-settings",
  "apps/project/secrets/secrets.json": "hidden-secrets",
  "apps/project/agents/a.symbi": "project-agent",
  "apps/project/data/in.txt": "project-data",
  "apps/neighbour.txt": "neighbour",
};

/** A project at `<root>/apps/project`. */
export function makeProject() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "sekisho-sandbox-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(FILES)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `${content}\n`);
  }
  const projectDir = join(root, "apps/project");
  return { root, projectDir, stateDir: join(projectDir, ".sekisho") };
}

export function memoryLedger() {
  const workers = new Map();
  return {
    workers,
    acquire: async (worker, capacity) =>
      workers.size < capacity.workers && Boolean(workers.set(worker.id, worker)),
    release: async (id) => void workers.delete(id),
  };
}

export function openSandbox(table, project = makeProject(), ledger = memoryLedger()) {
  const settings = sandboxSettingsSchema.parse(table);
  const sandbox = createSandbox({ ...project, settings, ledger });
  const tryStart = (argv, more, signal = new AbortController().signal) =>
    sandbox.start({ tier: settings.tier, argv, env: {}, network: false, limits: {}, ...more }, signal);
  const start = async (argv, more) => {
    const started = await tryStart(argv, more);
    if (!started.ok) throw new Error(started.detail);
    const { worker } = started;
    onTestFinished(() => {
      worker.stop();
      return worker.exited;
    });
    return worker;
  };
  const run = async (argv, { input, ...more } = {}) => {
    const worker = await start(argv, more);
    worker.stdin.end(input);
    const [stdout, stderr, exit] = await Promise.all([
      text(worker.stdout),
      text(worker.stderr),
      worker.exited,
    ]);
    return { stdout, stderr, ...exit };
  };
  return { ...project, ledger, tryStart, start, run, sh: (script, more) => run(["sh", "-c", script], more) };
}

/** The command lines, on the host, that hold `marker`. */
export function commandLinesWith(marker) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const line = /^\d+$/.test(pid) ? readFileSync(`/proc/${pid}/cmdline`, "utf8") : "";
      return line.includes(marker) ? [line] : [];
    } catch {
      return [];
    }
  });
}
