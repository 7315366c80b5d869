// Runs one worker from the built package, so that a test can kill its parent or take away root.
// Sends the id and then the exit as messages, and passes the output on.
import { createSandbox } from "../../dist/sandbox/create-sandbox.js";
import { probeTier } from "../../dist/sandbox/probe.js";
import { sandboxSettingsSchema } from "../../dist/sandbox/settings.js";

const { table, project, argv, limits = {}, uid } = JSON.parse(process.env.JOB);
if (uid) {
  process.setgid(uid);
  process.setuid(uid);
}
const settings = sandboxSettingsSchema.parse(table);
const ledger = {
  acquire: async ({ id }) => process.send({ id }) || true,
  release: async () => {},
};
const request = { tier: settings.tier, argv, env: {}, network: false, limits };
const started = await createSandbox({ ...project, settings, ledger }).start(
  request,
  AbortSignal.timeout(30_000),
);
if (!started.ok) throw new Error(started.detail);
started.worker.stdout.pipe(process.stdout);
started.worker.stderr.resume();
const exit = await started.worker.exited;
process.send({ exit, probe: await probeTier(settings.tier, settings) }, () => process.disconnect());
