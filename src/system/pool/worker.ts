// What each thread of a pool runs. A thread loads only the modules whose jobs it is given.
import { getHeapStatistics } from "node:v8";
import { type ExportName, pack, type Task, unpack } from "./crossing.ts";

type Work = (...args: unknown[]) => unknown;

const SWOLLEN_HEAP_BYTES = 100e6;
const loaded = new Map<ExportName, Work>();

async function load(name: ExportName): Promise<Work> {
  const [path, member] = name.split("#") as [string, string];
  const exported = (await import(`../../${path}.js`))[member];
  const work: Work = exported.work ?? exported;
  loaded.set(name, work);
  return work;
}

async function call({ name, args, recipes }: Task): Promise<unknown> {
  const work = loaded.get(name) ?? (await load(name));
  return work(...(await Promise.all(args.map((arg, at) => (recipes[at] ? call(recipes[at]) : unpack(arg))))));
}

export async function perform(task: Task): Promise<unknown> {
  const result = pack(await call(task));
  if (getHeapStatistics().used_heap_size > SWOLLEN_HEAP_BYTES) await collectGarbage();
  return result;
}

/** An idle thread would keep what a large job left, while the main thread needs memory for the same input. */
async function collectGarbage(): Promise<void> {
  if (!process.features.inspector) return;
  const session = new (await import("node:inspector/promises")).Session();
  session.connect();
  await session.post("HeapProfiler.collectGarbage").finally(() => session.disconnect());
}

/** For a function whose arguments and result are plain data already. */
export async function performPlain({ name, args }: Omit<Task, "recipes">): Promise<unknown> {
  return (loaded.get(name) ?? (await load(name)))(...args);
}
