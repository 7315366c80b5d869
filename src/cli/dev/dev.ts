import { join } from "node:path";
import { existingProjectFolder } from "../../project/files.ts";
import { examineProject, type ProjectOptions } from "../../project/load.ts";
import type { Project } from "../../project/project.ts";
import { formatDiagnostic } from "../../protocol/diagnostic.ts";
import { SECRETS_FILE } from "../../secrets/file-store.ts";
import { startServer } from "../../server.ts";
import type { Logger } from "../../system/logger.ts";
import { tuneEngineForLoading } from "../engine.ts";
import { counted } from "../output.ts";
import { nextStopSignal } from "../signals.ts";
import { loadingOf, type UpOptions } from "../up.ts";
import { narrateRuns, say } from "./narrate.ts";
import { Watcher } from "./watch.ts";

type Fields = Record<string, unknown>;

/** The narration says these better. */
const NARRATED = /^(run |model call failed|call waits|answer missed)/;

export async function dev(options: UpOptions): Promise<number> {
  tuneEngineForLoading();
  const watcher = new Watcher();
  watcher.note(join(existingProjectFolder(options.project), SECRETS_FILE));
  const loading = { ...loadingOf(options), onRead: watcher.note };
  const stop = new AbortController();
  void nextStopSignal().then(() => stop.abort());

  const project = await firstGoodProject(loading, () => watcher.nextChange(stop.signal));
  if (!project) return 1;
  const server = await startServer(project, {
    logger: quietLogger(),
    operatorApi: true,
    loading,
    observe: narrateRuns,
  });
  say(
    `Serving ${counted(project.agents.size, "agent")} at ${server.url}. The console is at ${server.apiUrl}.`,
  );
  say("Saved edits are loaded at once. Ctrl-C stops the server.");
  while (await watcher.nextChange(stop.signal)) await server.reload();
  await server.close();
  return 0;
}

async function firstGoodProject(
  loading: ProjectOptions,
  nextChange: () => Promise<boolean>,
): Promise<Project | undefined> {
  do {
    const { project, diagnostics } = await examineProject(loading);
    if (project) return project;
    for (const each of diagnostics.filter(({ severity }) => severity === "error"))
      say(formatDiagnostic(each));
    say("The project has errors. It starts once you have saved it without them.");
  } while (await nextChange());
  return undefined;
}

function quietLogger(): Logger {
  const complain = (fields: object, message: string): void => {
    const { problems, file, line, request_id: _, ...rest } = fields as Fields;
    if (NARRATED.test(message)) return;
    if (Array.isArray(problems)) {
      for (const problem of problems) say(problem);
      say("The edit was not loaded. The last good project keeps serving.");
    } else say(file ? `${file}:${line}: ${message}` : `${message} ${JSON.stringify(rest)}`);
  };
  return {
    warn: complain,
    error: complain,
    info(fields, message) {
      const { method, path, status, code, text } = fields as Fields;
      if (message === "reloaded") say("Reloaded.");
      else if (message === "script log") say(`            the script logs ${JSON.stringify(text)}`);
      else if (message === "request" && code && code !== "in_progress")
        say(`${method} ${path} got ${status} ${code}`);
    },
  };
}
