import { readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, relative, resolve } from "node:path";
import { isWithin } from "../system/paths.ts";
import { SetupError } from "../system/setup-error.ts";
import { realPath } from "./host.ts";
import type { Mount } from "./sandbox.ts";

/** One step in building a worker's file system. `hide` covers a folder with an empty one. */
export type ViewEntry = ({ kind: "bind" } & Mount) | { kind: "hide"; target: string };

const SYSTEM_FOLDERS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const inEtc = (names: string): string[] => names.split(" ").map((name) => `/etc/${name}`);
const SYSTEM_FILES = inEtc("alternatives ld.so.cache localtime passwd group nsswitch.conf ssl/openssl.cnf");
const NETWORK_FILES = [
  ...inEtc("resolv.conf hosts services protocols gai.conf"),
  ...inEtc(
    "ssl/certs ssl/cert.pem ca-certificates pki/tls/certs pki/tls/cert.pem pki/ca-trust crypto-policies",
  ),
];
/** The settings files are here because they may hold literal tokens. */
const SECRET_NAMES = [
  ".sekisho",
  ".env",
  "secrets",
  "sekisho.toml",
  "symbiont.toml",
  "symbi.toml",
  "mcp-config.toml",
];
const KERNEL_FOLDERS = ["/proc", "/sys", "/dev"];

/** The server's own Node comes last, so that `node` is found where a version manager installed it. */
export const HOST_PATH = `/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin:${dirname(process.execPath)}`;

/** Decides what a worker sees of the host. */
export class ViewPlanner {
  readonly #projectDir: string;
  readonly #stateDir: string;
  /** Only the sources that settings and manifests name, which are few. */
  readonly #firstSeen = new Map<string, string>();
  readonly #system = systemMounts([...SYSTEM_FOLDERS, ...SYSTEM_FILES, ...ownNode()]);

  constructor(projectDir: string, stateDir: string) {
    this.#projectDir = projectDir;
    this.#stateDir = stateDir;
  }

  /** Entries come in the order in which to mount them. Throws a SetupError for a mount that cannot be given. */
  plan(mounts: readonly Mount[], needs: { system: boolean; network: boolean }): ViewEntry[] {
    const project = realPath(this.#projectDir) ?? this.#projectDir;
    const secretPaths = [
      this.#stateDir,
      ...[...SECRET_NAMES, "secrets/secrets.json"].map((name) => join(project, name)),
    ];
    const secrets = secretPaths.flatMap((path) => realPath(path) ?? []);
    const hidden = [...new Set([project, realPath(homedir()) ?? project, ...secrets])];

    const system = needs.system ? [...this.#system, ...systemMounts(needs.network ? NETWORK_FILES : [])] : [];
    const configured = mounts
      .map((mount) => this.#checked(mount, secrets))
      .flatMap((mount) => (mount.source === project ? projectContents(mount, secrets) : [mount]));
    const entries = [...system, ...configured].flatMap((mount) => [bind(mount), ...covers(mount, hidden)]);
    // A later entry replaces an earlier one at the same place, and a parent is mounted before its children.
    const byTarget = new Map(entries.map((entry) => [entry.target, entry]));
    const asked = new Map(configured.map((mount) => [mount.target, mount]));
    for (const mount of asked.values()) byTarget.set(mount.target, bind(mount));
    return [...byTarget.values()].sort((left, right) => left.target.length - right.target.length);
  }

  #checked(mount: Mount, secrets: readonly string[]): Mount {
    const refuse = (cause: string): SetupError =>
      new SetupError(`The sandbox mount ${mount.source} ${cause}`);
    const source = realPath(mount.source);
    const target = resolve("/", mount.target);
    if (!source) throw refuse("does not exist. Create it, or remove the mount.");
    // A worker with a writable mount could otherwise swap a link in for the source of another.
    const expected = mount.isForOneCall ? mount.source : (this.#firstSeen.get(mount.source) ?? source);
    if (expected !== source) {
      throw refuse("now leads somewhere else. Check its symbolic links, then restart.");
    }
    if (!mount.isForOneCall) this.#firstSeen.set(mount.source, source);
    if (secrets.some((secret) => isWithin(source, secret))) {
      throw refuse("holds the project's state or secrets, which no worker may see. Remove the mount.");
    }
    if (
      [source, target].some((path) => path === "/" || KERNEL_FOLDERS.some((folder) => isWithin(path, folder)))
    ) {
      throw refuse("uses /, /proc, /sys or /dev as its source or target. Choose an ordinary folder.");
    }
    if (target === "/tmp") throw refuse("would replace the worker's own /tmp. Give it another target.");
    return { source, target, writable: mount.writable };
  }
}

function ownNode(): string[] {
  return SYSTEM_FOLDERS.some((folder) => isWithin(process.execPath, folder)) ? [] : [process.execPath];
}

function systemMounts(paths: readonly string[]): Mount[] {
  return paths.flatMap((target) => {
    const source = realPath(target);
    return source ? [{ source, target, writable: false }] : [];
  });
}

/** The project is mounted entry by entry, so a secret file that is created or replaced later stays unseen too. */
function projectContents({ source, target, writable }: Mount, secrets: readonly string[]): Mount[] {
  if (writable) {
    throw new SetupError(
      "A writable mount of the project would let a command rewrite its own policies. Mount a subfolder.",
    );
  }
  return readdirSync(source, { withFileTypes: true })
    .filter((entry) => entry.isFile() || entry.isDirectory())
    .filter(({ name }) => !SECRET_NAMES.includes(name) && !name.startsWith(".env."))
    .map(({ name }) => ({ source: join(source, name), target: join(target, name), writable }))
    .filter((mount) => !secrets.includes(mount.source));
}

/** Hides each of `hidden` that lies below the mount's source. */
function covers({ source, target, writable }: Mount, hidden: readonly string[]): ViewEntry[] {
  const inside = hidden.filter((path) => path !== source && isWithin(path, source));
  const outermost = inside.filter((path) => !inside.some((other) => other !== path && isWithin(path, other)));
  const placeOf = (path: string): string => join(target, relative(source, path));
  return outermost.flatMap((path) => {
    const entries: ViewEntry[] = statSync(path).isDirectory()
      ? [{ kind: "hide", target: placeOf(path) }]
      : [bind({ source: "/dev/null", target: placeOf(path), writable: false })];
    // A mount point cannot be renamed, so this keeps a worker from moving the path out from under its cover.
    for (let parent = dirname(path); writable && parent !== source; parent = dirname(parent)) {
      entries.push(bind({ source: parent, target: placeOf(parent), writable }));
    }
    return entries;
  });
}

function bind(mount: Mount): ViewEntry {
  return { kind: "bind", ...mount };
}
