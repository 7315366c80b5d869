// A real PostgreSQL on loopback. It needs no test runner, so that scripts can use it too.
import { execFile, execFileSync, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import pg from "pg";

const DEBIAN_ROOT = "/usr/lib/postgresql";

/** Where Debian keeps the server's programs, newest release first. */
export const POSTGRES_FOLDERS = (existsSync(DEBIAN_ROOT) ? readdirSync(DEBIAN_ROOT) : [])
  .sort((left, right) => right - left)
  .map((release) => join(DEBIAN_ROOT, release, "bin"));

/** Runs `sql` on a connection of its own, and gives the rows. */
export async function query(url, sql, values) {
  const client = new pg.Client(url).on("error", () => {});
  await client.connect();
  try {
    return (await client.query(sql, values)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new, empty database. */
export async function createDatabase(serverUrl, options = "") {
  const name = `sekisho_${randomUUID().replaceAll("-", "")}`;
  await query(serverUrl, `CREATE DATABASE ${name} ${options}`);
  return new URL(name, serverUrl).href;
}

/** PostgreSQL refuses to run as root. */
function unprivilegedUser() {
  if (process.getuid() !== 0) return {};
  const entries = execFileSync("getent", ["passwd"], { encoding: "utf8" }).split("\n");
  const entryOf = (name) => entries.find((entry) => entry.startsWith(`${name}:`));
  const [, , uid, gid] = (entryOf("postgres") ?? entryOf("nobody")).split(":");
  return { uid: Number(uid), gid: Number(gid) };
}

/** For a program that cannot be given port 0. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** Starts a server in a temporary folder. It can `stop`, `crash` and `start` again; `close` removes it. */
export async function startPostgresServer() {
  const bin = [...POSTGRES_FOLDERS, ...process.env.PATH.split(delimiter)].find((folder) =>
    existsSync(join(folder, "initdb")),
  );
  if (!bin) throw new Error("initdb is absent; install it with: apt-get install postgresql");
  const dir = mkdtempSync(join(tmpdir(), "sekisho-postgres-"));
  const as = { ...unprivilegedUser(), cwd: dir, env: { LC_ALL: "C" } };
  if (as.uid) chownSync(dir, as.uid, as.gid);
  const initdb = ["-D", dir, "-U", "postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"];
  await promisify(execFile)(join(bin, "initdb"), initdb, as);

  const port = await freePort();
  const flags = ["-D", dir, "-h", "127.0.0.1", "-p", String(port), "-k", "", "-N", "300"];
  const log = [];
  let child;
  let exited;
  const quit = () => child.kill("SIGQUIT");
  async function start() {
    child = spawn(join(bin, "postgres"), flags, { ...as, stdio: ["ignore", "ignore", "pipe"] });
    exited = once(child, "close");
    await new Promise((resolve, reject) => {
      createInterface({ input: child.stderr }).on("line", (line) => {
        log.push(line);
        if (line.includes("ready to accept connections")) resolve();
      });
      exited.then(() => reject(new Error(`PostgreSQL exited:\n${log.join("\n")}`)), reject);
    });
  }
  const endWith = (signal) => async () => {
    child.kill(signal);
    await exited;
  };
  const crash = endWith("SIGQUIT");
  await start();
  process.on("exit", quit);
  return {
    url: `postgres://postgres@127.0.0.1:${port}/postgres`,
    log,
    pid: () => child.pid,
    start,
    stop: endWith("SIGINT"),
    crash,
    async close() {
      process.off("exit", quit);
      await crash();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
