// Answers each list of jobs with the list of their results. An empty list says that it is ready.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { type Job, jobsWith, perform } from "./jobs.ts";

const port = parentPort as MessagePort;
const jobs = jobsWith(workerData);

port.on("message", (batch: Job[]) => port.postMessage(batch.map((job) => perform(jobs, job))));
port.postMessage([]);
