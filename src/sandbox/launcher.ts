import type { WorkerGroups } from "./cgroups.ts";
import type { Launch } from "./driver.ts";

/** The server holds the other end of this pipe, so it closes however the server dies. */
export const LIFELINE = 3;

/**
 * The script for `sh -c` that starts a worker. It leaves a watcher behind to clean up after the server's death,
 * joins the control groups before anything can fork, and becomes the launch's command. That command arrives
 * as "$@", so the shell never reads a word of it.
 */
export function launcherScript(launch: Launch, groups: WorkerGroups): string {
  const joins = groups.joinFiles.map((file) => `echo 0 >${quote(file)} || { echo >&${LIFELINE}; exit 1; }`);
  const extraPipes = Array.from(
    { length: launch.extraPipes ?? 0 },
    (_, index) => `${LIFELINE + 1 + index}>&-`,
  );
  const watcher = [
    `exec </dev/null >/dev/null 2>&1 ${extraPipes.join(" ")}`,
    "trap '' HUP INT TERM",
    `read -r line <&${LIFELINE}`,
    "PATH=$PATH:/usr/bin:/bin",
    ...cleanupSteps(launch, groups),
    "kill -KILL 0",
  ];
  return [`(\n${watcher.join("\n")}\n) &`, ...joins, `exec "$@" ${LIFELINE}>&-`].join("\n");
}

function cleanupSteps({ removeCommand, folder }: Launch, groups: WorkerGroups): string[] {
  const remove = removeCommand?.map(quote).join(" ");
  const repeat = (step: string): string => `for try in 1 2 3 4 5 6 7 8 9 10; do ${step}; sleep 0.2; done`;
  return [
    // An engine that is still creating its container must finish before the container can be removed.
    ...(remove ? [repeat(`${remove}; kill -0 $$ || break`)] : []),
    "kill -KILL $$",
    ...(remove ? [remove] : []),
    ...groups.folders
      .map(quote)
      .map((group) => repeat(`kill -KILL $(cat ${group}/cgroup.procs); rmdir ${group} && break`)),
    ...(folder ? [`rm -rf ${quote(folder)}`] : []),
  ];
}

function quote(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}
