import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { SetupError } from "../../system/setup-error.ts";
import type { OperationName, Performed } from "../operations.ts";
import { createStore, type Driver, type Store, StoreError } from "../store.ts";
import type { FromWorker, Request, Response, ToWorker } from "./messages.ts";

export function openSqliteStore(path: string): Promise<Store> {
  return createStore(async (events) => {
    const worker = new Worker(createRequire(import.meta.url).resolve("#sqlite-worker"), {
      workerData: path,
      // Nothing in the thread outlives a batch, so a larger nursery would only hold memory.
      resourceLimits: { maxYoungGenerationSizeMb: 6 },
      // The built-in SQLite of newer Node releases announces itself as experimental.
      execArgv: ["--disable-warning=ExperimentalWarning"],
    });
    const [greeting] = (await once(worker, "message")) as [FromWorker];
    if ("openError" in greeting) {
      // On Node 20 the file stays locked until the thread ends, which would refuse a move that follows at once.
      await worker.terminate();
      if (greeting.namesTheFix) throw new SetupError(greeting.openError);
      throw new SetupError(
        `The store ${path} cannot be opened: ${greeting.openError.replace(/\.$/, "")}. Check that its folder is writable, that its disk has room, and that it is this release's database.`,
      );
    }
    return new SqliteDriver(worker, () => events.emit("wake"));
  });
}

class SqliteDriver implements Driver {
  readonly #worker: Worker;
  readonly #exited: Promise<void>;
  readonly #waiting = new Map<number, (answer: Response) => void>();
  #unsent: Request[] = [];
  #nextId = 0;
  #stopped: string | undefined;

  constructor(worker: Worker, wake: () => void) {
    this.#worker = worker;
    worker.on("message", (message: FromWorker) => {
      if (!("answers" in message)) return;
      for (const answer of message.answers) this.#deliver(answer);
      if (message.wake) wake();
    });
    worker.on("error", (error: Error) => {
      this.#stopped = `its thread failed: ${error.message}`;
    });
    this.#exited = new Promise((resolve) => {
      worker.on("exit", () => {
        this.#stopped ??= "its thread ended";
        for (const id of this.#waiting.keys()) this.#deliver({ id, error: this.#stopped });
        resolve();
      });
    });
  }

  perform(name: OperationName, args: unknown[]): Promise<Performed> {
    return new Promise((resolve, reject) => {
      const fail = (cause: string): void => reject(new StoreError(`SQLite could not ${name}: ${cause}`));
      if (this.#stopped) return fail(this.#stopped);
      const id = this.#nextId++;
      this.#waiting.set(id, (answer) =>
        "error" in answer ? fail(answer.error) : resolve(answer.value as Performed),
      );
      if (this.#unsent.push({ id, name, args }) === 1) setImmediate(() => this.#send());
    });
  }

  close(): Promise<void> {
    this.#stopped ??= "it is closed";
    this.#send();
    this.#worker.postMessage("close" satisfies ToWorker);
    return this.#exited;
  }

  #send(): void {
    if (this.#unsent.length > 0) this.#worker.postMessage(this.#unsent satisfies ToWorker);
    this.#unsent = [];
  }

  #deliver(answer: Response): void {
    this.#waiting.get(answer.id)?.(answer);
    this.#waiting.delete(answer.id);
  }
}
