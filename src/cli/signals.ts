const STOP_SIGNALS = ["SIGINT", "SIGTERM"] as const;
const PARENT_POLL_MS = 200;
const firstParent = process.ppid;

/** Resolves on the first request to stop. A second one ends the process, as it would by default. */
export function nextStopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const stop = (signal: NodeJS.Signals): void => {
      for (const each of STOP_SIGNALS) process.off(each, stop);
      clearInterval(watch);
      resolve(signal);
    };
    // npx passes a signal on only to the shell that it puts between us, so that shell's end stands for one.
    const { npm_lifecycle_event: event, npm_lifecycle_script: script = "" } = process.env;
    const watch =
      event === "npx" && script.includes("sekisho")
        ? setInterval(() => process.ppid !== firstParent && stop("SIGTERM"), PARENT_POLL_MS).unref()
        : undefined;
    for (const each of STOP_SIGNALS) process.on(each, stop);
  });
}
