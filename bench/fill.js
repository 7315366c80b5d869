// A store after a busy month. `node bench/fill.js [--postgres] [--runs N] [--approvals N]` serves one, to look at.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { Signer } from "../dist/journal/keys.js";
import { openStore } from "../dist/store/open.js";
import { query, startPostgresServer } from "../test/support/postgres-server.js";
import { copyRun, readSample } from "./busy/copy-run.js";
import { addCosts, addRefusals } from "./busy/month.js";
import { runSamples, runSession, startShopServices, writeShop } from "./busy/shop.js";
import { openTables } from "./busy/tables.js";
import { endAll, onEnd } from "./processes.js";
import { API_TOKEN } from "./project.js";
import { startSekisho } from "./systems.js";

const DAY_MS = 86_400_000;
const CUSTOMERS = 5000;
const RUNS_AT_ONCE = 2048;
/** Signing all would take minutes. The parked runs and this many of the newest have journals; the rest show a fault. */
const SIGNED_RUNS = 1000;
const REPLACED_TABLES =
  "invocations lines payloads approvals deliveries run_tags run_times chart_steps daily_costs".split(" ");

/**
 * Makes a project with `runs` varied runs over 30 days, of which `approvals` are parked, by copying real runs of each
 * kind. Run n is about the order `o-n`. Gives its folder, and the way to start its server.
 */
export async function fillStore({ runs = 100_000, approvals = 2000, isPostgres = false } = {}) {
  const postgres = isPostgres ? await startPostgresServer() : undefined;
  if (postgres) onEnd(postgres.close);
  const servicesUrl = await startShopServices();
  const dir = writeShop(servicesUrl, postgres?.url);
  const start = () => startSekisho(dir, servicesUrl, { CHAT_MODEL: "gpt-4o-mini" });
  const server = await start();
  const kinds = await runSamples(server);
  await server.stop();

  const stateDir = join(dir, ".sekisho");
  const signer = new Signer(readFileSync(join(stateDir, "signing.key"), "utf8").trim());
  const tables = await openTables(dir, postgres?.url);
  for (const kind of kinds) kind.sample = await readSample(tables, kind.key);
  for (const table of REPLACED_TABLES) await tables.query(`DELETE FROM ${table}`);
  const copies = copiesOf(kinds, { runs, approvals, signer });
  for (let batch = take(copies); batch.length > 0; batch = take(copies)) {
    for (const table of Object.keys(batch[0]))
      await tables.insert(
        table,
        batch.flatMap((copy) => copy[table]),
      );
  }
  await addRefusals(tables);
  await addCosts(tables);
  const unsettled = "FROM invocations WHERE route = routes.route AND settled_at IS NULL";
  await tables.query(`UPDATE routes SET backlog = (SELECT count(*) ${unsettled}),
    backlog_bytes = (SELECT coalesce(sum(input_bytes), 0) ${unsettled})`);
  await tables.query(`UPDATE invocations SET dismissed_at = settled_at
    WHERE state = 'failed' AND detached = 1 AND settled_at < ${Date.now() - 7 * DAY_MS}`);
  await tables.close();

  const store = await openStore(stateDir, postgres?.url);
  // The product's own indexing makes the tags and the charts.
  while ((await store.tagRuns(RUNS_AT_ONCE)) > 0);
  await store.close();
  // Autovacuum would have done this during the month.
  if (postgres) await query(postgres.url, "VACUUM ANALYZE");
  return { dir, storeUrl: postgres?.url, start };
}

function take(copies) {
  return Array.from({ length: RUNS_AT_ONCE }, () => copies.next().value).filter(Boolean);
}

function* copiesOf(kinds, { runs, approvals, signer }) {
  const parking = kinds.filter(({ parks }) => parks);
  const deck = kinds.flatMap((kind) => Array(kind.share).fill(kind));
  const endMs = Date.now() - 60_000;
  // Among the newest fifth at most, since an approval expires after a week.
  const parkEvery = Math.max(1, Math.min(8, Math.floor(runs / 5 / approvals)));
  for (let id = 1; id <= runs; id++) {
    const age = runs - id;
    const parks = age % parkEvery === 0 && age < approvals * parkEvery;
    // Strides that share no factor with the lengths spread each kind over the month, the same way every time.
    const { sample } = parks ? parking[(age / parkEvery) % parking.length] : deck[(id * 7919) % deck.length];
    yield copyRun(sample, {
      id,
      atMs: Math.round(endMs - (age / runs) * 30 * DAY_MS),
      tookMs: Math.round(400 * 1.004 ** ((id * 613) % 1000)),
      order: `o-${id}`,
      customer: `c-${(id * 31) % CUSTOMERS}`,
      signer: parks || age < SIGNED_RUNS ? signer : undefined,
    });
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const options = { postgres: { type: "boolean" }, runs: { type: "string" }, approvals: { type: "string" } };
  const { postgres, runs = 100_000, approvals = 2000 } = parseArgs({ options }).values;
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => endAll().then(() => process.exit()));
  try {
    const filled = await fillStore({
      runs: Number(runs),
      approvals: Number(approvals),
      isPostgres: postgres,
    });
    const server = await filled.start();
    await runSession(server);
    console.log(`${filled.dir} is served at ${server.apiUrl}, with the token ${API_TOKEN}`);
  } catch (error) {
    await endAll();
    throw error;
  }
}
