// Preloaded into a server. From SIGUSR2 on, it notes the most CPU time that the main thread spends between two turns
// of its event loop. Unlike wall time, that does not grow with the machine's other work.
const { readFileSync, writeFileSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");

const cpuMs = () => Number(readFileSync("/proc/thread-self/schedstat", "utf8").split(" ")[0]) / 1e6;

function watch() {
  let [before, longest] = [cpuMs(), 0];
  setInterval(() => {
    const now = cpuMs();
    if (now - before > longest) {
      longest = now - before;
      writeFileSync(process.env.STALL_FILE, String(longest));
    }
    before = now;
  }, 2).unref();
}

if (isMainThread) process.once("SIGUSR2", watch);
