import { pauseAgent, resumeAgent } from "../admin/pause.ts";
import { reloadServers } from "../admin/reload-servers.ts";
import { examineProject } from "../project/load.ts";
import type { PauseState } from "../protocol/operator-status.ts";
import { visible } from "../system/visible.ts";
import { asLocalUser } from "./as-local-user.ts";
import { type CommonOptions, counted, printJson } from "./output.ts";
import { withStorage } from "./with-storage.ts";

/** Other errors in the project do not matter here: an agent must be stoppable while it is being mended. */
async function agentsOf({ project }: CommonOptions): Promise<string[]> {
  return (await examineProject({ dir: project, env: process.env })).agents;
}

export async function pause(options: CommonOptions, name: string): Promise<number> {
  const agents = await agentsOf(options);
  const paused = await withStorage(options.project, (storage) =>
    asLocalUser(storage, { action: "pause", subject: name }, (by) => pauseAgent(storage, agents, name, by)),
  );
  return show(options, paused);
}

export async function resume(options: CommonOptions, name: string): Promise<number> {
  const agents = await agentsOf(options);
  return show(
    options,
    await withStorage(options.project, (storage) =>
      asLocalUser(storage, { action: "resume", subject: name }, () => resumeAgent(storage, agents, name)),
    ),
  );
}

function show({ json }: CommonOptions, state: PauseState): number {
  const { agent, paused } = state;
  if (json) printJson(state);
  else
    console.log(
      visible(paused ? `${agent} is paused, by ${paused.by} at ${paused.at}.` : `${agent} is running.`),
    );
  return 0;
}

export async function reload(options: CommonOptions): Promise<number> {
  const reloaded = await withStorage(options.project, (storage) =>
    asLocalUser(storage, { action: "reload" }, () => reloadServers(storage)),
  );
  if (options.json) printJson(reloaded);
  else {
    for (const { file, line, message } of reloaded.warnings)
      console.error(visible(`${file}:${line}: ${message}`));
    console.log(
      `Reloaded ${counted(reloaded.servers, "server")}, with ${counted(reloaded.agents.length, "agent")}.`,
    );
  }
  return 0;
}
