import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { text } from "node:stream/consumers";
import { configuredMounts, explain, sandboxOver } from "./create-sandbox.ts";
import { missingProgram } from "./driver.ts";
import { summaryOf } from "./host.ts";
import type { SandboxTier, WorkerLedger } from "./sandbox.ts";
import type { SandboxSettings } from "./settings.ts";
import { strongerTier } from "./tier-order.ts";
import { type OpenTier, openTier } from "./tiers.ts";
import { ViewPlanner } from "./view.ts";

interface TierProbe {
  available: boolean;
  /** The cause and the fix. */
  problem?: string;
  /** One sentence for each limit that this host cannot enforce. */
  unenforced: string[];
}

const TRIAL_PROGRAM = "true";
const TRIAL_DEADLINE_MS = 30_000;
export const OUTSIDE_THE_POOL: WorkerLedger = { acquire: async () => true, release: async () => {} };

/** Starts a trivial program in the tier that a request for `tier` would get. Never rejects. */
export async function probeTier(tier: SandboxTier, settings: SandboxSettings): Promise<TierProbe> {
  try {
    const opened = await openTier(strongerTier(tier, settings.tier), settings);
    const folder = await mkdtemp(join(tmpdir(), "sekisho-probe-"));
    const cause = await runTrial(tier, settings, opened, folder).finally(() =>
      rm(folder, { recursive: true }).catch(() => {}),
    );
    if (!cause) return { available: true, unenforced: opened.driver.unenforced };
    return { available: false, problem: `${cause} ${opened.driver.advice}`, unenforced: [] };
  } catch (error) {
    return { available: false, problem: explain(error), unenforced: [] };
  }
}

/** Why a configured mount cannot be given, with the fix; one sentence for each such mount. */
export function mountProblems(settings: SandboxSettings, projectDir: string, stateDir: string): string[] {
  const planner = new ViewPlanner(resolve(projectDir), resolve(stateDir));
  return configuredMounts(settings, projectDir).flatMap((mount) => {
    try {
      planner.plan([mount], { system: false, network: false });
      return [];
    } catch (error) {
      return [explain(error)];
    }
  });
}

async function runTrial(
  tier: SandboxTier,
  settings: SandboxSettings,
  opened: OpenTier,
  folder: string,
): Promise<string | undefined> {
  const options = {
    settings: { ...settings, mounts: [] },
    projectDir: folder,
    stateDir: folder,
    ledger: OUTSIDE_THE_POOL,
  };
  const request = { tier, argv: [TRIAL_PROGRAM], env: {}, network: false, limits: {} };
  const signal = AbortSignal.timeout(TRIAL_DEADLINE_MS);
  const started = await sandboxOver(options, async () => opened).start(request, signal);
  if (!started.ok) return started.detail;
  const { worker } = started;
  signal.addEventListener("abort", () => worker.stop());
  worker.stdin.end();
  const [exit, errorOutput] = await Promise.all([worker.exited, text(worker.stderr)]);
  if (!exit.cleanedUp) return "The sandbox's trial run could not be cleaned up.";
  if (exit.code === 0) return undefined;
  // A minimal image need not hold the trial program, and getting as far as missing it shows that the rest works.
  if (opened.driver.root === "image" && exit.notStarted === missingProgram(TRIAL_PROGRAM)) return undefined;
  if (exit.killedBy === "memory") return "The sandbox itself needs more than [sandbox] memory_mb. Raise it.";
  return (
    exit.notStarted ??
    `The sandbox's trial run failed: ${signal.aborted ? "it timed out" : summaryOf(errorOutput)}.`
  );
}
