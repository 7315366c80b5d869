const STOP_SIGNALS = ["SIGINT", "SIGTERM"] as const;

/** Resolves on the first request to stop. A second one ends the process, as it would by default. */
export function nextStopSignal(): Promise<NodeJS.Signals> {
  return new Promise((resolve) => {
    const stop = (signal: NodeJS.Signals): void => {
      for (const each of STOP_SIGNALS) process.off(each, stop);
      resolve(signal);
    };
    for (const each of STOP_SIGNALS) process.on(each, stop);
  });
}
