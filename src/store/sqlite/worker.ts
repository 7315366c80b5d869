// The store's thread. Waiting here for a sync or for another process's lock leaves the server's event loop free.
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { SetupError } from "../../system/setup-error.ts";
import { isRead, startOperation } from "../operations.ts";
import { Database, isBusy } from "./database.ts";
import type { FromWorker, Request, Response, ToWorker } from "./messages.ts";

const port = parentPort as MessagePort;

function send(message: FromWorker): void {
  port.postMessage(message);
}

/** Runs requests in one transaction. If that fails, each gets its own, so that one fault fails one request. */
function answer(database: Database, mode: "DEFERRED" | "IMMEDIATE", requests: Request[]): Response[] {
  try {
    return database.transaction(mode, () =>
      requests.map(({ id, name, args }) => ({ id, value: database.drive(startOperation(name, args)) })),
    );
  } catch (error) {
    if (requests.length > 1 && !isBusy(error))
      return requests.flatMap((request) => answer(database, mode, [request]));
    return requests.map(({ id }) => ({ id, error: (error as Error).message }));
  }
}

/** Group commit: all that arrived during the last sync shares the next one. */
function serve(database: Database, firstMessage: ToWorker): void {
  const messages = [firstMessage];
  for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port))
    messages.push(next.message);
  const requests = messages.filter((message) => message !== "close").flat();
  const reads = requests.filter(({ name }) => isRead(name));
  const writes = requests.filter(({ name }) => !isRead(name));
  if (reads.length > 0) send({ answers: answer(database, "DEFERRED", reads), wake: false });
  if (writes.length > 0) {
    database.wakeWanted = false;
    send({ answers: answer(database, "IMMEDIATE", writes), wake: database.wakeWanted });
  }
  if (messages.includes("close")) {
    database.close();
    port.close();
  }
}

try {
  Database.createPrivateFile(workerData);
  const database = await Database.open(workerData, "serving");
  port.on("message", (message: ToWorker) => serve(database, message));
  send({ opened: true });
} catch (error) {
  send({ openError: (error as Error).message, namesTheFix: error instanceof SetupError });
}
