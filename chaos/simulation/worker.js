// A thread that runs one episode for each seed that it is sent.
import { writeSync } from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { runEpisode } from "./episode.js";
import { loadProduct } from "./product.js";

const { dist, dir, traceTo } = workerData;
const product = await loadProduct(dist, dir);
const show = traceTo === undefined ? undefined : (line) => writeSync(traceTo, `${line}\n`);
parentPort.on("message", async (seed) => parentPort.postMessage(await runEpisode(product, seed, show)));
