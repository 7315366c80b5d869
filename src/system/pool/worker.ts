// What each thread of a pool runs. A thread loads only the modules whose jobs it is given.
import { type ExportName, pack, type Task, unpack } from "./crossing.ts";

type Work = (...args: unknown[]) => unknown;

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
  return pack(await call(task));
}

/** For a function whose arguments and result are plain data already. */
export async function performPlain({ name, args }: Omit<Task, "recipes">): Promise<unknown> {
  return (loaded.get(name) ?? (await load(name)))(...args);
}
