import type { JournalEvent, Started } from "../journal/events.ts";
import type { Project } from "../project/project.ts";
import type { RunServices } from "../run/context.ts";
import type { Logger } from "../system/logger.ts";
import type { Lease } from "./lease.ts";
import type { Precedence } from "./precedence.ts";
import type { SideThread } from "./side-thread/side-thread.ts";
import type { Slots } from "./slots.ts";
import type { Storage } from "./storage.ts";

/** Told of each journal line once it is durable. */
export type LineObserver = (started: Started, events: readonly JournalEvent[]) => void;

/** What a process has for running invocations. */
export interface Host {
  project: Project;
  storage: Storage;
  lease: Lease;
  slots: Slots;
  sideThread: SideThread;
  precedence: Precedence;
  services: RunServices;
  logger: Logger;
  observers: LineObserver[];
  /** The hashes of the shared sources that the store is known to have. */
  storedSources: Set<string>;
}
