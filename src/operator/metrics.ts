import { createRequire } from "node:module";
import type * as Prometheus from "prom-client";

const LATENCY_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300];

const COUNTERS = {
  requests: ["sekisho_http_requests_total", "Requests that were answered.", "listener", "route", "status"],
  errors: ["sekisho_http_errors_total", "Requests that were answered with an error.", "listener", "code"],
  refusals: ["sekisho_refusals_total", "Requests that the ingress turned away.", "route", "code"],
  runs: ["sekisho_runs_total", "Runs that this process ended.", "agent", "status"],
  toolCalls: ["sekisho_tool_calls_total", "The gate's decisions on tool calls.", "agent", "tool", "decision"],
  failures: ["sekisho_run_failures_total", "Runs that this process ended as failed.", "agent", "reason"],
  toolOutcomes: ["sekisho_tool_outcomes_total", "What became of tool calls.", "agent", "tool", "outcome"],
  tokens: ["sekisho_tokens_total", "Tokens that the provider reported.", "agent", "kind"],
  cachedTokens: [
    "sekisho_cached_tokens_total",
    "Prompt tokens that the provider read from its cache.",
    "agent",
  ],
  cost: ["sekisho_cost_usd_total", "Dollars for the model calls whose price is known.", "agent"],
  modelFailures: ["sekisho_model_failures_total", "Model calls that failed.", "provider", "kind"],
  cpu: ["process_cpu_seconds_total", "CPU time that this process has used."],
} as const;

const GAUGES = {
  connections: ["sekisho_open_connections", "Open client connections.", "listener"],
  concurrency: ["sekisho_concurrency_used", "Runs that are executing in this process."],
  concurrencyLimit: ["sekisho_concurrency_limit", "Runs that may execute at once in this process."],
  storeUp: ["sekisho_store_up", "1 where the store answered this scrape, and 0 where it did not."],
  queueDepth: ["sekisho_queue_depth", "Queued runs in the whole store."],
  inbox: ["sekisho_inbox_items", "Work that waits for a person, in the whole store.", "kind"],
  outbox: ["sekisho_outbox_pending", "Messages that wait to be sent, in the whole store.", "destination"],
  memory: ["process_resident_memory_bytes", "This process's resident memory."],
  startTime: ["process_start_time_seconds", "When this process started, since the epoch."],
} as const;

type Metrics = Record<keyof typeof COUNTERS, Prometheus.Counter> &
  Record<keyof typeof GAUGES, Prometheus.Gauge> & {
    latency: Prometheus.Histogram;
    registry: Prometheus.Registry;
  };

/** Each server has a registry of its own, so that several can share a process. */
export function createMetrics(): Metrics {
  // Loaded here, so that a server without the operator API does not pay for it.
  const { Counter, Gauge, Histogram, Registry }: typeof Prometheus = createRequire(import.meta.url)(
    "prom-client",
  );
  const registry = new Registry();
  const make = (
    Kind: typeof Counter | typeof Gauge,
    table: Record<string, readonly [string, string, ...string[]]>,
  ): object =>
    Object.fromEntries(
      Object.entries(table).map(([key, [name, help, ...labelNames]]) => [
        key,
        new Kind({ name, help, labelNames, registers: [registry] }),
      ]),
    );
  const latency = new Histogram({
    name: "sekisho_http_request_duration_seconds",
    help: "The time from a request's arrival to the end of its reply.",
    labelNames: ["listener", "route"],
    buckets: LATENCY_SECONDS,
    registers: [registry],
  });
  return { ...make(Counter, COUNTERS), ...make(Gauge, GAUGES), latency, registry } as Metrics;
}
