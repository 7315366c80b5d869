import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { PERIOD_NAMES } from "../../dist/protocol/periods.js";
import { runSession } from "../busy/shop.js";
import { fillStore } from "../fill.js";
import { drive } from "../load.js";
import { endAll } from "../processes.js";
import { API_TOKEN } from "../project.js";
import { atMost } from "../report.js";

const REPEATS = 20;
const headers = { authorization: `Bearer ${API_TOKEN}` };

const NOTHING = /^\[\]$/;

/** Everything that the console asks of the whole store, other than lists of runs, with a text that it must hold. */
const OTHER_PATHS = [
  ["inbox", "tool_credential"],
  ["inbox?limit=5", "tool_credential"],
  ["inbox/approvals", "expires_at"],
  ["inbox/approvals?agent=absent", NOTHING],
  ["inbox/approvals?q=refund", "expires_at"],
  // A search that finds nothing reads every approval that waits.
  ["inbox/approvals?q=absent", NOTHING],
  ["inbox/approvals?q=returned+absent", NOTHING],
  [`inbox/approvals?q=${encodeURIComponent("注文")}`, NOTHING],
  ["inbox/runs?list=failed", "invocation_id"],
  ["inbox/runs?list=failed&reason=absent", NOTHING],
  ["inbox/runs?list=unresolved", "invocation_id"],
  ["inbox/runs?list=approved_then_failed", "invocation_id"],
  ["inbox/runs?list=approved_then_failed&agent=absent", NOTHING],
  ["approvals", "expires_at"],
  ["deliveries", "accepted"],
  ["deliveries?status=refused", "invalid_signature"],
  ["deliveries?status=refused&route=hook:github", "invalid_signature"],
  ["deliveries?status=ignored", NOTHING],
  ["deliveries?q=absent", NOTHING],
  ["costs?days=90", "triage"],
  ...PERIOD_NAMES.flatMap((period) => [
    [`charts?period=${period}`, '"complete":true'],
    [`charts?period=${period}&agent=clerk`, '"agent":"clerk"'],
  ]),
];

const FILTERS_WITH_RUNS = [
  "",
  "cursor=500",
  "state=completed",
  "state=unresolved",
  "agent=triage&state=failed",
  "outcome=has_effects",
  "outcome=denied",
  "outcome=approved_then_failed",
  "outcome=credential_refused&agent=support",
  "outcome=tool_failed&tool=refund&caller=caller:billing",
  "tool=lookup",
  "tool=refund&state=parked",
  "tool=notify&cursor=5000",
  "policy=refund_limit",
  "caller=caller:portal",
  "outcome=has_effects&tool=refund&policy=staff&caller=caller:billing&until=29d",
  "tool=lookup&policy=staff&caller=caller:portal&until=15d",
  "since=1h",
  "until=29d",
  "tool=lookup&until=22d",
  "since=20d&until=19d&outcome=approved",
];
// The costly ones are those whose parts are each common, and never meet.
const FILTERS_WITH_NONE = [
  "agent=absent",
  "route=hook:absent",
  "tool=absent",
  "policy=absent",
  "caller=absent",
  "thread=absent",
  "until=40d",
  "outcome=denied&tool=lookup",
  "outcome=has_effects&state=failed",
  "tool=lookup&agent=absent",
  "caller=caller:billing&agent=triage",
  "caller=caller:billing&tool=lookup&policy=absent",
  "outcome=has_effects&policy=refund_limit",
  "tool=lookup&policy=staff&until=40d",
  "outcome=has_effects&caller=caller:billing&policy=refund_limit",
  "tool=lookup&policy=staff&caller=caller:billing&state=parked",
  "tool=lookup&caller=caller:billing&policy=staff&agent=triage",
  "state=failed&policy=staff&caller=hook:github",
  "state=unresolved&agent=clerk&route=hook:github&tool=lookup&until=1d",
  "q=absent",
  "q=00000000-0000",
  `q=${randomUUID()}`,
];

/** Each path with a text that its answer must hold. */
async function pathsToMeasure(apiUrl) {
  const read = async (path) => (await fetch(`${apiUrl}/api/v1/${path}`, { headers })).json();
  const [old] = await read("invocations?route=hook:github&outcome=approved&until=15d&limit=1");
  const [parked] = await read("invocations?route=hook:github&state=parked&limit=1");
  const [threaded] = await read("invocations?agent=support&until=15d&limit=1");
  const [{ session }] = await read("invocations?agent=desk&limit=1");
  const [refused] = await read("deliveries?status=refused&limit=1");
  const { approvals, deliveries } = await read(`invocations/${old.invocation_id}`);
  const orderOf = ({ summary }) => /o-\d+/.exec(summary)[0];
  const terms = [
    old.invocation_id,
    old.invocation_id.slice(0, 8),
    old.run_id,
    `urn:sekisho:request:${old.request_id}`,
    approvals[0].id,
    deliveries[0].delivery_id,
    orderOf(old),
  ];
  return [
    ...OTHER_PATHS,
    ...FILTERS_WITH_RUNS.map((query) => [`invocations?${query}`, "invocation_id"]),
    ...FILTERS_WITH_NONE.map((query) => [`invocations?${query}`, NOTHING]),
    ...terms.map((term) => [`invocations?q=${term}`, old.invocation_id]),
    [`invocations?q=${orderOf(parked)}`, parked.invocation_id],
    [`invocations?thread=${threaded.thread}`, threaded.invocation_id],
    [`deliveries?q=${deliveries[0].delivery_id}`, old.invocation_id],
    [`deliveries?q=${refused.delivery_id}`, refused.request_id],
    [`requests/${refused.request_id}`, '"outcome":"refused"'],
    [`sessions/${session}`, "lookup"],
    [`threads/${threaded.thread}`, threaded.invocation_id],
    [`invocations/${parked.invocation_id}`, '"verified":true'],
  ];
}

/** A quick chart of too few runs would show nothing. A chart's first day starts at midnight, so it may lack one. */
async function checkCharts(apiUrl) {
  const { total } = await (await fetch(`${apiUrl}/api/v1/charts?period=30d`, { headers })).json();
  const counted = Object.values(total.runs).reduce((sum, runs) => sum + runs, 0);
  if (counted < 94_000 || counted > 98_000)
    throw new Error(`The charts count ${counted} of 98,000 ended runs.`);
}

/** A server that has just begun to listen is still compiling in other threads. This sends it no request. */
async function untilIdle({ cpuSeconds }) {
  for (let seconds = 0; seconds < 30; seconds++) {
    const before = cpuSeconds();
    await sleep(1000);
    if (cpuSeconds() - before < 0.1) return;
  }
  throw new Error("The server kept working for 30 seconds, with nothing asked of it.");
}

async function slowestOn(store) {
  const { dir, start } = await fillStore({ isPostgres: store === "PostgreSQL" });
  // Otherwise the filling would still be on its way to the disk while the server is measured.
  execFileSync("sync", ["--file-system", dir]);
  const server = await start();
  const { apiUrl } = server;
  await untilIdle(server);
  await checkCharts(apiUrl);
  await runSession(server);
  const times = [];
  for (const [path, expected] of await pathsToMeasure(apiUrl)) {
    const next = () => ({ method: "GET", path: `/api/v1/${path}`, headers });
    times.push({ path, ...(await drive(apiUrl, { connections: 1, count: REPEATS, next, expected })) });
  }
  await endAll();
  times.sort((left, right) => right.p99 - left.p99);
  for (const { path, p50, p99 } of times.slice(0, 5))
    console.error(`  ${store} ${path}: median ${p50.toFixed(1)} ms, slowest ${p99.toFixed(1)} ms`);
  const measure = `Slowest of ${times.length * REPEATS} lists, searches and charts, at 100,000 runs on ${store}`;
  return atMost(measure, times[0].p99, 100, " ms");
}

export async function search() {
  return [await slowestOn("SQLite"), await slowestOn("PostgreSQL")];
}
