import { loadProject } from "../project/load.ts";
import { openRuntime, type Runtime } from "../runtime.ts";
import { createLogger } from "../system/logger.ts";

/** Loads a whole project for one command that runs or queues an agent. */
export async function withRuntime<Result>(
  dir: string,
  work: (runtime: Runtime) => Promise<Result>,
): Promise<Result> {
  const project = await loadProject({ dir, env: process.env });
  const runtime = await openRuntime(project, { logger: createLogger(process.stderr, "warn") });
  try {
    return await work(runtime);
  } finally {
    await runtime.close();
  }
}
