// Measures what a run costs PostgreSQL, for docs/deployment.md. The run makes two model calls and one HTTP write.
// It needs Linux, a build, and Debian's postgresql.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { UNEDITED_COMMAND } from "../chaos/build.js";
import { createCluster } from "../chaos/cluster.js";
import { deliver, newJob } from "../chaos/jobs.js";
import { startWorld } from "../chaos/world.js";
import { createDatabase, query, startPostgresServer } from "../test/support/postgres-server.js";

const RUNS = 2000;
const CALLERS = 8;
const IDLE_MS = 20_000;
const MS_PER_TICK = 10;

const script = ({ turn, user }) =>
  turn === 0
    ? { calls: [{ name: "charge", input: { job: /[0-9a-f-]{36}/.exec(user)[0] } }] }
    : { text: "Done." };
const server = await startPostgresServer();
const world = await startWorld(() => true, script);

/** Of the server and all its processes, the ended ones included. */
function cpuMs(pid) {
  const ticks = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11, 15);
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").match(/\d+/g) ?? [];
  return [...ticks.map((count) => count * MS_PER_TICK), ...children.map(cpuMs)].reduce((sum, ms) => sum + ms);
}

async function totals(url) {
  // A connection reports its counts when it ends, which is a moment after its node does.
  await sleep(1000);
  const [row] = await query(
    url,
    `SELECT (SELECT xact_commit FROM pg_stat_database WHERE datname = current_database()) AS transactions,
       pg_current_wal_lsn() - '0/0' AS wal_bytes, sum(n_tup_ins - n_tup_del) AS rows,
       sum(pg_total_relation_size(relid)) AS stored_bytes FROM pg_stat_user_tables`,
  );
  return { ...row, cpu_ms: cpuMs(server.pid()) };
}

/** What `work` costs on a new database, once a node has made the schema. */
async function measure(work) {
  const storeUrl = await createDatabase(server.url);
  const cluster = createCluster({ world, storeUrl, leaseSeconds: 10 });
  await (await cluster.start(UNEDITED_COMMAND).started).end("SIGTERM");
  const before = await totals(storeUrl);
  const node = await cluster.start(UNEDITED_COMMAND).started;
  const startedAt = performance.now();
  await work(node, storeUrl);
  await node.end("SIGTERM");
  const seconds = (performance.now() - startedAt) / 1000;
  const after = await totals(storeUrl);
  await cluster.close({ keepFiles: false });
  return { seconds, spent: Object.keys(after).map((name) => [name, after[name] - before[name]]) };
}

async function runAll(kind, node, storeUrl) {
  let left = RUNS;
  const caller = async () => {
    while (left-- > 0) await deliver(newJob(kind), node);
  };
  await Promise.all(Array.from({ length: CALLERS }, caller));
  const count = async (condition) =>
    Number((await query(storeUrl, `SELECT count(*) FROM invocations WHERE ${condition}`))[0].count);
  while ((await count("settled_at IS NULL")) > 0) await sleep(1000);
  if ((await count("state = 'completed'")) !== RUNS) throw new Error(`Some ${kind} runs did not complete.`);
}

const table = {};
const per = (units, { spent }) =>
  Object.fromEntries(spent.map(([name, total]) => [name, Number((total / units).toFixed(1))]));
const idle = await measure(() => sleep(IDLE_MS));
table["idle node, a second"] = per(idle.seconds, idle);
for (const kind of ["waiting", "hook"])
  table[`${kind} run`] = per(RUNS, await measure((...args) => runAll(kind, ...args)));
console.table(table);
await world.close();
await server.close();
