// Answers each list of jobs with the list of their results. An empty list says that it is ready.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { type Job, jobsWith, perform } from "./jobs.ts";

const port = parentPort as MessagePort;
const jobs = jobsWith(workerData);

port.on("message", (batch: Job[]) => {
  try {
    port.postMessage(batch.map((job) => perform(jobs, job)));
  } catch {
    // A preloaded handler of uncaught exceptions would keep the thread alive, with its answers out of step.
    process.exit(1);
  }
});
port.postMessage([]);
