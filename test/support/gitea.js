import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { onCleanup } from "./cleanup.js";
import { freePort } from "./postgres-server.js";
import { temporaryFolder, writeFiles } from "./project.js";
import { until } from "./until.js";

export const GITEA = { gitea: "micromamba create -p DIR -c conda-forge gitea, then add DIR/bin to PATH" };

const settingsFor = (port, dir) => `
WORK_PATH = ${dir}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[webhook]
ALLOWED_HOST_LIST = loopback
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[oauth2]
JWT_SIGNING_ALGORITHM = RS256
[log]
LEVEL = Warn
`;

/**
 * A real Gitea on loopback, offline, until the test or the file ends. `call` uses the API as `admin`, whose
 * `token` has every scope. `addUser` gives another such account, with a `call` of its own.
 */
export async function startGitea() {
  const dir = temporaryFolder();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  writeFiles(dir, { "app.ini": settingsFor(port, dir) });
  // Without the last, Gitea refuses to run as root, as CI does.
  const env = { PATH: process.env.PATH, HOME: dir, GITEA_I_AM_BEING_UNSAFE_RUNNING_AS_ROOT: "true" };
  const config = ["--config", join(dir, "app.ini")];
  const child = spawn("gitea", ["web", ...config], { env, cwd: dir });
  const exited = once(child, "exit");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output += chunk;
    });
  }
  onCleanup(() => {
    child.kill("SIGKILL");
    return exited;
  });
  const isUp = () =>
    fetch(`${url}/api/healthz`).then(
      ({ ok }) => ok,
      () => false,
    );
  await until(() => child.exitCode !== null || isUp(), 90_000);
  if (child.exitCode !== null) throw new Error(`Gitea did not start: ${output}`);

  async function addUser(username, flags = []) {
    const password = `${username}-password-for-tests`;
    const email = `${username}@example.com`;
    const details = ["--username", username, "--password", password, "--email", email];
    const usable = ["--must-change-password=false", "--access-token", "--access-token-scopes", "all"];
    const command = ["admin", "user", "create", ...config, ...details, ...usable, ...flags];
    const { stdout } = await promisify(execFile)("gitea", command, { env, cwd: dir });
    const [token] = /\b[\da-f]{40}\b/.exec(stdout);
    return { username, password, email, token, call: callerAs(url, token) };
  }
  const admin = await addUser("operator", ["--admin"]);
  return { url, admin, call: admin.call, addUser };
}

function callerAs(url, token) {
  return async (method, path, body) => {
    const headers = { authorization: `token ${token}`, "content-type": "application/json" };
    const response = await fetch(`${url}/api/v1${path}`, {
      method,
      headers,
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`Gitea answered ${response.status} to ${method} ${path}: ${text}`);
    return text && JSON.parse(text);
  };
}
