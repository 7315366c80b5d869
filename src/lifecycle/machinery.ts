import type { EventEmitter } from "node:events";
import type { JournalEvent, Started } from "../journal/events.ts";
import type { RunState } from "../journal/run-state.ts";
import type { RunServices } from "../run/context.ts";
import type { Tracer } from "../run/trace.ts";
import type { Clock } from "../system/clock.ts";
import type { Logger } from "../system/logger.ts";
import type { Counters } from "./counters.ts";
import type { Deployments } from "./deployments.ts";
import type { Executions } from "./executions.ts";
import type { Lease } from "./lease.ts";
import type { Signals } from "./signals.ts";
import type { SmallJobs } from "./small-jobs.ts";
import type { Storage } from "./storage.ts";

/** Tells of each journal line once it is durable. */
export type LineEvents = EventEmitter<{ stored: [Started, readonly JournalEvent[], RunState] }>;

/** What the runner works with. Nothing outside `lifecycle/` sees it whole. */
export interface Machinery {
  storage: Storage;
  deployments: Deployments;
  lease: Lease;
  executions: Executions;
  signals: Signals;
  smallJobs: SmallJobs;
  counters: Counters;
  services: RunServices;
  lines: LineEvents;
  /** Absent where tracing is off. */
  tracer?: Tracer;
  clock: Clock;
  logger: Logger;
}
