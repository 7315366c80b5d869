import type { Project } from "../project/project.ts";
import type { Clock } from "../system/clock.ts";
import type { Logger } from "../system/logger.ts";
import type { Deployments } from "./deployments.ts";
import type { RunQueue } from "./queue.ts";
import type { Refusals } from "./refusals.ts";
import type { Runner } from "./runner.ts";
import type { Storage } from "./storage.ts";

/** What listeners and commands have for starting runs. */
export interface Host {
  /** The one in force now. A reload replaces it, so read it for each request. */
  readonly project: Project;
  deployments: Deployments;
  storage: Storage;
  runner: Runner;
  queue: RunQueue;
  clock: Clock;
  refusals: Refusals;
  logger: Logger;
}
