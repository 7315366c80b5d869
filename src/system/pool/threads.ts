import { createRequire } from "node:module";
import type { Piscina } from "piscina";

export type Threads = Piscina;
type Options = NonNullable<ConstructorParameters<typeof Piscina>[0]>;

/** A pool that has no thread until it is given a task. An idle thread does not keep the process alive. */
export function createThreads(options: Options): Threads {
  // Required here, so that a process which needs no thread never loads the library.
  const require = createRequire(import.meta.url);
  const library: typeof import("piscina") = require("piscina");
  const threads = new library.Piscina({
    filename: require.resolve("#pool-worker"),
    minThreads: 0,
    recordTiming: false,
    // The flags of a host program, such as `--input-type`, may not suit a thread.
    execArgv: [],
    ...options,
  });
  // A thread that fails while it has no task is replaced by the next task.
  return threads.on("error", () => {});
}
