import { randomUUID } from "node:crypto";
import { join, resolve } from "node:path";
import { SetupError } from "../system/setup-error.ts";
import { WorkerGroups } from "./cgroups.ts";
import type { Job, Launch, Limits } from "./driver.ts";
import { Pool } from "./pool.ts";
import type {
  Mount,
  Sandbox,
  SandboxTier,
  WorkerLedger,
  WorkerLimits,
  WorkerRequest,
  WorkerStart,
} from "./sandbox.ts";
import type { SandboxSettings } from "./settings.ts";
import { Spares } from "./spares.ts";
import { strongerTier } from "./tier-order.ts";
import { type OpenTier, openTier } from "./tiers.ts";
import { ViewPlanner } from "./view.ts";
import { removeFolder, startWorker } from "./worker.ts";

interface SandboxOptions {
  settings: SandboxSettings;
  projectDir: string;
  stateDir: string;
  ledger: WorkerLedger;
}

const BASE_ENV = { HOME: "/tmp", TMPDIR: "/tmp", LANG: "C.UTF-8" };

/** Does nothing on the host until the first worker starts. */
export function createSandbox(options: SandboxOptions): Sandbox {
  const tiers = new Map<SandboxTier, Promise<OpenTier>>();
  return sandboxOver(options, (tier) => {
    const opening = tiers.get(tier) ?? openTier(tier, options.settings);
    tiers.set(tier, opening);
    // A failure is not kept, so installing the program or the image takes effect without a restart.
    opening.catch(() => tiers.delete(tier));
    return opening;
  });
}

export function sandboxOver(
  options: SandboxOptions,
  open: (tier: SandboxTier) => Promise<OpenTier>,
): Sandbox {
  const { settings } = options;
  const [projectDir, stateDir] = [resolve(options.projectDir), resolve(options.stateDir)];
  const capacity = {
    workers: settings.pool_workers,
    memoryMb: settings.pool_memory_mb,
    cpus: settings.pool_cpus,
  };
  const spares = new Spares(join(stateDir, "room-wanted"));
  const pool = new Pool(options.ledger, capacity, () => spares.askForRoom());
  const planner = new ViewPlanner(projectDir, stateDir);
  const mounts = configuredMounts(settings, projectDir);

  async function start(request: WorkerRequest, signal: AbortSignal): Promise<WorkerStart> {
    checkWords(request);
    // A resumed run may ask for the tier of an older deploy.
    const { driver, groupParents } = await open(strongerTier(request.tier, settings.tier));
    const { argv, network, unconfinedFolder } = request;
    const id = randomUUID();
    const limits = limitsOf(request.limits, settings);
    if (!(await pool.enter({ id, memoryMb: limits.memoryMb, cpus: limits.cpus }, signal))) {
      const detail =
        "The worker pool had no room in time. Try again, or raise the pool's limits in [sandbox].";
      return { ok: false, cause: "pool_busy", detail };
    }
    const groups = new WorkerGroups(groupParents, id);
    let launch: Launch | undefined;
    try {
      const needs = { system: driver.root === "host", network };
      const view =
        driver.root === "unconfined" ? [] : planner.plan([...mounts, ...(request.mounts ?? [])], needs);
      const env = { ...BASE_ENV, ...request.env };
      const folder = join(stateDir, "workers", id);
      const job: Job = { id, argv, env, network, limits, view, folder, unconfinedFolder };
      launch = driver.prepare(job);
      if (launch.groupLimits) groups.create(launch.groupLimits);
      return { ok: true, worker: await startWorker(launch, groups, () => pool.leave(id)) };
    } catch (error) {
      groups.remove();
      if (launch) await removeFolder(launch);
      await pool.leave(id);
      throw error;
    }
  }

  return {
    start: (request, signal) =>
      start(request, signal).catch((error: unknown) => ({
        ok: false,
        cause: "unavailable",
        detail: explain(error),
      })),
    placesFor(asked) {
      const { memoryMb, cpus } = limitsOf(asked, settings);
      return Math.floor(Math.min(capacity.workers, capacity.memoryMb / memoryMb, capacity.cpus / cpus));
    },
    offerPlace: (giveWay) => spares.offer(giveWay),
  };
}

export function configuredMounts({ mounts }: SandboxSettings, projectDir: string): Mount[] {
  return mounts.map(({ source, target, writable }) => {
    const absolute = resolve(projectDir, source);
    return { source: absolute, target: target ?? absolute, writable };
  });
}

function limitsOf(limits: WorkerLimits, settings: SandboxSettings): Limits {
  const within = (asked: number | undefined, most: number): number =>
    asked && asked > 0 ? Math.min(asked, most) : most;
  return {
    ...limits,
    memoryMb: Math.ceil(within(limits.memoryMb, settings.memory_mb)),
    cpus: within(limits.cpus, settings.cpus),
    processes: Math.ceil(within(limits.processes, settings.processes)),
    tmpMb: settings.tmp_mb,
  };
}

/** A NUL ends a word early, and would turn the rest of a value into options of the sandbox. */
function checkWords({ argv, env }: WorkerRequest): void {
  if (!argv[0]) throw new SetupError("The command is empty. Name a program.");
  if ([...argv, ...Object.values(env)].some((word) => word.includes("\0"))) {
    throw new SetupError("A command's arguments and variables cannot hold a NUL character. Remove it.");
  }
  const odd = Object.keys(env).find((name) => !/^[A-Za-z_][\w.-]*$/.test(name));
  if (odd !== undefined)
    throw new SetupError(`${JSON.stringify(odd)} is not a valid variable name. Rename it.`);
}

export function explain(error: unknown): string {
  if (error instanceof SetupError) return error.message;
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (code === "E2BIG") return "The command's arguments are longer than the system allows. Shorten them.";
  if (syscall)
    return `The worker could not be set up (${code} in ${syscall}). Check the host's disk, limits and permissions.`;
  return "The worker pool's ledger could not be reached. Check the store, then try again.";
}
