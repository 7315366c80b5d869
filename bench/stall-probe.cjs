// Preloaded into a server. From each SIGUSR2 on, it notes the most CPU time that the main thread spends between two
// turns of its event loop. Unlike wall time, that hardly grows with the machine's other work.
const { readFileSync, renameSync, writeFileSync } = require("node:fs");
const { isMainThread } = require("node:worker_threads");

const cpuMs = () => Number(readFileSync("/proc/thread-self/schedstat", "utf8").split(" ")[0]) / 1e6;

/** The benchmark must never read half a file, which would pass for no stall. */
function note(ms) {
  writeFileSync(`${process.env.STALL_FILE}.new`, String(ms));
  renameSync(`${process.env.STALL_FILE}.new`, process.env.STALL_FILE);
}

let timer;

function watch() {
  let [before, longest] = [cpuMs(), 0];
  clearInterval(timer);
  timer = setInterval(() => {
    const now = cpuMs();
    if (now - before > longest) {
      longest = now - before;
      note(longest);
    }
    before = now;
  }, 2).unref();
}

if (isMainThread) process.on("SIGUSR2", watch);
