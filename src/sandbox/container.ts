import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SetupError } from "../system/setup-error.ts";
import type { Controller } from "./cgroups.ts";
import { type Driver, type ExitCause, type Job, type Launch, missingProgram } from "./driver.ts";
import { findRunsc, hostTasksUnderGvisor } from "./gvisor.ts";
import { findProgram, runHelper, summaryOf } from "./host.ts";
import { inheritedRlimits, rlimitsOf } from "./rlimits.ts";

type EngineName = "podman" | "docker";

interface Engine {
  name: EngineName;
  program: string;
  /** The client's own environment, none of which reaches a container. */
  env: NodeJS.ProcessEnv;
  image: string;
  /** Set for tier 2. */
  runtime: string | undefined;
  /** What `INFO_FORMAT` printed. */
  traits: ReadonlySet<string>;
}

const CLIENT_VARIABLE = /^(PATH$|HOME$|TMPDIR$|XDG_|DBUS_|DOCKER_|CONTAINERS?_|LD_)/;
const SETTING_OF = { memory: "memory_mb", cpu: "cpus", pids: "processes" } as const;
/** Prints the controllers that the engine can use, and "rootless" where it is. */
const INFO_FORMAT = {
  podman:
    '{{if .Host.Security.Rootless}}rootless {{end}}{{if or (not .Host.Security.Rootless) (eq .Host.CgroupsVersion "v2")}}{{.Host.CgroupControllers}}{{end}}',
  docker:
    "{{if .MemoryLimit}}memory {{end}}{{if .CPUCfsQuota}}cpu {{end}}{{if .PidsLimit}}pids {{end}}{{.SecurityOptions}}",
};

/** Podman or Docker, for either tier. */
export async function openContainers(
  image: string,
  chosen: EngineName | undefined,
  gvisor: boolean,
): Promise<Driver> {
  const name = chosen ?? (findProgram("podman") ? "podman" : "docker");
  const program = findProgram(name);
  if (!program) {
    throw new SetupError(
      `[sandbox] image needs ${chosen ?? "podman or docker"} on PATH. Install it (apt-get install ${chosen === "docker" ? "docker.io" : "podman"}), or remove the image.`,
    );
  }
  // Docker knows a runtime by the name under which its daemon registered it.
  const runtime = gvisor ? (name === "podman" ? findRunsc() : "runsc") : undefined;
  const env = Object.fromEntries(
    Object.entries(process.env).filter(([variable]) => CLIENT_VARIABLE.test(variable)),
  );
  const [info, found] = [
    await runHelper([program, "info", "--format", INFO_FORMAT[name]], env),
    await runHelper([program, "image", "inspect", "--format", "{{.Id}}", image], env),
  ];
  if (!info.ok)
    throw new SetupError(
      `${name} does not work: ${summaryOf(info.output)}. Make "${name} info" succeed for this user.`,
    );
  if (!found.ok)
    throw new SetupError(`${name} does not have the image ${image}. Build it, or run: ${name} pull ${image}`);
  const engine: Engine = { name, program, env, image, runtime, traits: new Set(info.output.match(/\w+/g)) };
  return {
    root: "image",
    unenforced: (Object.keys(SETTING_OF) as Controller[])
      .filter((controller) => !engine.traits.has(controller))
      .map(
        (controller) =>
          `${SETTING_OF[controller]} is not enforced. Give ${name} the ${controller} controller of cgroup v2.`,
      ),
    advice: `Make "${name} run ${runtime ? `--runtime ${runtime} ` : ""}${image}" work for this user.`,
    prepare: (job) => prepare(job, engine),
  };
}

function prepare(job: Job, engine: Engine): Launch {
  const name = `sekisho-${job.id}`;
  const flags = [...isolationFlags(job, engine), ...limitFlags(job, engine), ...mountFlags(job, engine)];
  // Values stay off the command line. An env file cannot hold a line break, so such a value goes through the client.
  const variables = Object.entries(job.env);
  const multiline = variables.filter(([, value]) => /[\r\n]/.test(value));
  const clash = multiline.find(([variable]) => CLIENT_VARIABLE.test(variable));
  if (clash)
    throw new SetupError(`The variable ${clash[0]} cannot hold a line break in a container. Remove it.`);
  const lines = variables.map((pair) => (multiline.includes(pair) ? pair[0] : pair.join("=")));
  const envFile = join(job.folder, "env");
  mkdirSync(job.folder, { recursive: true, mode: 0o700 });
  writeFileSync(envFile, lines.join("\n"), { mode: 0o600 });

  const client = [engine.program];
  if (engine.name === "podman" && engine.runtime) {
    client.push(`--runtime=${engine.runtime}`, ...(job.network ? [] : ["--runtime-flag=network=none"]));
  }
  return {
    argv: [...client, "run", `--name=${name}`, `--env-file=${envFile}`, ...flags, engine.image, ...job.argv],
    env: { ...engine.env, ...Object.fromEntries(multiline) },
    folder: job.folder,
    removeCommand: [
      ...client,
      "rm",
      "--force",
      "--volumes",
      ...(engine.name === "podman" ? ["--time=0", "--ignore"] : []),
      name,
    ],
    async judge(code, errorOutput): Promise<ExitCause> {
      if (code < 125) return {};
      // The exit code and the output could be the program's own. The engine's record cannot.
      const format = "{{.State.OOMKilled}} {{.State.StartedAt}}";
      const state = await runHelper(
        [...client, "container", "inspect", "--format", format, name],
        engine.env,
      );
      const neverRan = state.ok
        ? state.output.includes(" 0001-01-01")
        : code === 125 && /no such/i.test(state.output);
      if (!neverRan) return { outOfMemory: state.output.startsWith("true") };
      const complaint = await errorOutput();
      const missing = /exec: "|error finding executable|failed to load|executable file/.test(complaint);
      return {
        notStarted: missing
          ? missingProgram(job.argv[0])
          : `The container did not start: ${summaryOf(complaint)}.`,
      };
    },
  };
}

function isolationFlags(job: Job, { name, runtime, traits }: Engine): string[] {
  // A rootless engine maps its root to the server's user, so either way mounted files keep their owner.
  const user = traits.has("rootless") ? "0:0" : `${process.getuid?.()}:${process.getgid?.()}`;
  return [
    ...["--interactive", "--pull=never", "--entrypoint=", "--no-healthcheck", "--log-driver=none"],
    ...[
      "--read-only",
      "--cap-drop=ALL",
      "--security-opt=no-new-privileges",
      `--user=${user}`,
      "--workdir=/tmp",
    ],
    ...(job.network ? [] : ["--network=none"]),
    ...(name === "podman"
      ? ["--http-proxy=false", "--read-only-tmpfs=false", "--image-volume=ignore", "--detach-keys="]
      : []),
    ...(name === "docker" && runtime ? [`--runtime=${runtime}`] : []),
  ];
}

function limitFlags({ limits }: Job, { name: engine, runtime, traits }: Engine): string[] {
  if (limits.addressSpaceBytes !== undefined) {
    throw new SetupError(
      "A container cannot limit address space. Remove that limit and rely on the memory limit.",
    );
  }
  const rlimits = rlimitsOf(limits);
  // One --ulimit makes Podman drop its configured defaults, and ask for more than the server itself may have.
  if (engine === "podman" && rlimits.length > 0) rlimits.push(...inheritedRlimits(rlimits));
  return [
    ...(traits.has("memory") ? [`--memory=${limits.memoryMb}m`, `--memory-swap=${limits.memoryMb}m`] : []),
    ...(traits.has("cpu") ? [`--cpus=${limits.cpus}`] : []),
    ...(traits.has("pids")
      ? [`--pids-limit=${runtime ? hostTasksUnderGvisor(limits) : limits.processes}`]
      : []),
    ...rlimits.map(({ name, soft, hard }) => `--ulimit=${name}=${soft}:${hard}`),
  ];
}

function mountFlags({ view, limits }: Job, { name }: Engine): string[] {
  // Podman would otherwise fill a tmpfs with the very files that it is there to hide.
  const empty = name === "podman" ? ",notmpcopyup" : "";
  const mounts = view.map((entry) => {
    const paths = entry.kind === "bind" ? [entry.source, entry.target] : [entry.target];
    const awkward = paths.find((path) => path.includes(":"));
    if (awkward)
      throw new SetupError(`A container cannot mount ${awkward}, because of its colon. Rename it.`);
    return entry.kind === "hide"
      ? `--tmpfs=${entry.target}:size=4k${empty}`
      : `--volume=${paths.join(":")}:${entry.writable ? "rw" : "ro"}`;
  });
  return [
    `--tmpfs=/tmp:exec,mode=1777,size=${limits.tmpMb}m${empty}`,
    `--shm-size=${limits.tmpMb}m`,
    ...mounts,
  ];
}
