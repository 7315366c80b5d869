import { mkdir, realpath, rm, writeFile } from "node:fs/promises";
import { dirname, join, relative, resolve, sep } from "node:path";
import type { Mount } from "../sandbox/sandbox.ts";
import { isWithin } from "../system/paths.ts";
import type { CommandPlan } from "../toolclad/command-line.ts";
import { placeholdersIn, render, type Template } from "../toolclad/template.ts";
import type { Call } from "./call.ts";
import { type Failure, failed } from "./report.ts";

interface FileGrants {
  mounts: Mount[];
  /** Removes the files that were created for a call that did not succeed, so that it can be tried again. */
  withdraw(): Promise<void>;
}

/** Where a sandboxed program starts, and so where it looks for a relative path. */
const WORKER_FOLDER = "/tmp";
/** Secrets and settings; hidden entries, such as the state folder and `.env`, are closed too. */
const NEVER_SHOWN = /^(secrets|[^/]*\.(toml|pem|key))(\/|$)/i;
/** A file created here would change what agents may do. */
const NEVER_CREATED = /^(agents|tools|policies|scope)(\/|$)/i;

/** Mounts the files that `[filesystem]` names, each where the program will look for it, and no others. */
export async function grantFiles(call: Call, plan: CommandPlan): Promise<FileGrants | Failure> {
  const mounts: Mount[] = [];
  const withdraw = async (): Promise<void> => {
    const created = mounts.filter((mount) => mount.writable);
    await Promise.allSettled(created.map(({ source }) => rm(source)));
  };
  for (const template of [...plan.reads, ...plan.creates]) {
    const path = render(template, call.order.call.arguments);
    if (path === "") continue;
    const writable = plan.creates.includes(template);
    const onHost = resolve(call.host.projectDir, path);
    const source = await grantable(call, template, onHost, writable).catch(() => undefined);
    if (!source) {
      await withdraw();
      return refusal(template, writable);
    }
    mounts.push({ source, target: resolve(WORKER_FOLDER, path), writable, isForOneCall: true });
  }
  return { mounts, withdraw };
}

/** The real path of a file that may be granted. One that is to be written is created, and must be new. */
async function grantable(
  call: Call,
  template: Template,
  onHost: string,
  writable: boolean,
): Promise<string | undefined> {
  const project = await realpath(call.host.projectDir);
  const source = await realPathOf(onHost);
  const inProject = relative(project, source);
  const [first] = template;
  const literalStart = typeof first === "string" ? first : "";
  const hasArguments = placeholdersIn([template]).length > 0;
  // A value, or a link that it names, may not lead out of the folder that the manifest wrote before it.
  const base = await realPathOf(resolve(call.host.projectDir, dirname(`${literalStart}x`)));
  if (hasArguments && (source === base || !isWithin(source, base))) return undefined;
  if (isWithin(project, source)) return undefined;
  if (isWithin(source, project)) {
    const isHidden = inProject.split(sep).some((name) => name.startsWith("."));
    if (isHidden || NEVER_SHOWN.test(inProject) || (writable && NEVER_CREATED.test(inProject)))
      return undefined;
  }
  if (!writable) return realpath(source);
  await mkdir(dirname(source), { recursive: true });
  await writeFile(source, "", { flag: "wx" });
  return source;
}

/** Follows links in as much of a path as exists. */
async function realPathOf(path: string): Promise<string> {
  const parent = dirname(path);
  return realpath(path).catch(async (error) => {
    if (error.code !== "ENOENT") throw error;
    return join(await realPathOf(parent), relative(parent, path));
  });
}

function refusal(template: Template, writable: boolean): Failure {
  const rule = writable
    ? "must name a file that does not exist yet, in a place that is open to tools"
    : "must name an existing file that is open to tools";
  const errors = placeholdersIn([template]).map(({ name }) => ({
    field: name,
    code: "file_unavailable",
    message: `${name} ${rule}.`,
    example: null,
  }));
  if (errors.length > 0)
    return failed("not_sent", "invalid_arguments", "A file cannot be given to the tool.", { errors });
  return failed("not_sent", "tool_misconfigured", `The [filesystem] entry "${template.join("")}" ${rule}.`);
}
