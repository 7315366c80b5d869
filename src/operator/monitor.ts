import { promisify } from "node:util";
import type { FastifyInstance } from "fastify";
import { PUBLISH } from "../gate/prepare.ts";
import { refusalOf, routeOf } from "../http/answered.ts";
import { toolUseOf } from "../journal/activity.ts";
import type { JournalEvent } from "../journal/events.ts";
import type { RunState } from "../journal/run-state.ts";
import type { Host } from "../lifecycle/host.ts";
import { UNKNOWN_TOOL } from "../protocol/activity.ts";
import { isSettled, TRANSITIONS } from "../protocol/states.ts";
import { within } from "./health.ts";
import { createMetrics } from "./metrics.ts";
import { SeriesRing, STEP_SECONDS } from "./series.ts";

type Listener = "ingress" | "api";

/** Counts what this process does, for Prometheus and for the console. No label comes from a caller or a model. */
export class Monitor {
  readonly series = new SeriesRing();
  readonly #host: Host;
  readonly #metrics = createMetrics();
  readonly #listeners = new Map<Listener, FastifyInstance>();

  constructor(host: Host, ingress: FastifyInstance, api: FastifyInstance) {
    this.#host = host;
    this.#watch("ingress", ingress);
    this.#watch("api", api);
    const { slots } = host.runner.executions;
    host.storage.store.events.on("transition", ({ transition, agent, reason }) => {
      const { to } = TRANSITIONS[transition];
      if (!isSettled(to) || to === "reconciled") return;
      this.#metrics.runs.inc({ agent, status: to });
      if (to === "failed") this.#metrics.failures.inc({ agent, reason: reason ?? "unknown" });
      this.series.countRun();
    });
    host.runner.lines.on("stored", ({ agent }, events, state) => {
      this.series.noteConcurrency(slots.used);
      for (const event of events) {
        this.#countEvent(agent, event);
        this.#countOutcome(agent, event, state);
      }
    });
    const timer = setInterval(async () => {
      this.series.endStep((await within(host.storage.store.queueDepth())) ?? null, slots.used);
    }, STEP_SECONDS * 1000).unref();
    api.addHook("onClose", async () => clearInterval(timer));
  }

  /** In Prometheus's text format. */
  async scrape(): Promise<string> {
    const { storage, runner, project } = this.#host;
    const { slots } = runner.executions;
    const { store } = storage;
    const metrics = this.#metrics;
    for (const [listener, { server }] of this.#listeners) {
      metrics.connections.set({ listener }, await promisify(server.getConnections).call(server));
    }
    const stored = await within(Promise.all([store.queueDepth(), store.countInbox(), store.readOutbox()]));
    metrics.storeUp.set(stored ? 1 : 0);
    // A figure that the store did not give is left out, where zero would say that all is well.
    metrics.queueDepth.remove({});
    for (const metric of [metrics.inbox, metrics.outbox, metrics.cpu]) metric.reset();
    if (stored) {
      const [queued, inbox, outbox] = stored;
      metrics.queueDepth.set(queued);
      for (const [kind, count] of Object.entries(inbox)) metrics.inbox.set({ kind }, count);
      for (const destination of project.destinations.keys()) metrics.outbox.set({ destination }, 0);
      for (const { destination, pending } of outbox) metrics.outbox.set({ destination }, pending);
    }
    const { user, system } = process.cpuUsage();
    metrics.cpu.inc((user + system) / 1e6);
    metrics.memory.set(process.memoryUsage.rss());
    metrics.startTime.set(performance.timeOrigin / 1000);
    metrics.concurrency.set(slots.used);
    metrics.concurrencyLimit.set(slots.capacity);
    return metrics.registry.metrics();
  }

  #watch(listener: Listener, app: FastifyInstance): void {
    this.#listeners.set(listener, app);
    const { requests, latency, errors, refusals } = this.#metrics;
    app.addHook("onResponse", (request, reply, done) => {
      const { statusCode: status, elapsedTime: ms, problemCode: code } = reply;
      const route = listener === "api" ? (request.routeOptions.url ?? "other") : routeOf(this.#host, reply);
      requests.inc({ listener, route, status });
      latency.observe({ listener, route }, ms / 1000);
      if (code) errors.inc({ listener, code });
      if (listener === "ingress") {
        // A poll of a run that is still going is an ordinary answer.
        this.series.countRequest(ms, code === "in_progress" ? undefined : code);
        if (refusalOf(reply)) refusals.inc({ route, code });
      }
      done();
    });
  }

  #countOutcome(agent: string, event: JournalEvent, { calls }: RunState): void {
    const isEnd = event.type === "outcome" || (event.type === "decided" && event.problem !== undefined);
    const call = isEnd && calls.get(event.call);
    if (!call) return;
    const { tool, outcome } = toolUseOf(event.type === "outcome" ? { ...call, outcome: event } : call);
    this.#metrics.toolOutcomes.inc({ agent, tool: this.#toolLabel(tool), outcome });
  }

  #toolLabel(tool: string): string {
    return tool === PUBLISH || this.#host.project.toolbox.tools.has(tool) ? tool : UNKNOWN_TOOL;
  }

  #countEvent(agent: string, event: JournalEvent): void {
    const { toolCalls, tokens, cachedTokens, cost, modelFailures } = this.#metrics;
    if (event.type === "decided") {
      toolCalls.inc({ agent, tool: this.#toolLabel(event.tool), decision: event.decision });
    } else if (event.type === "model_replied" || event.type === "model_failed") {
      if (event.type === "model_failed")
        modelFailures.inc({ provider: event.provider ?? "", kind: event.kind });
      const usage = event.type === "model_replied" ? event.reply.usage : event.usage;
      if (!usage) return;
      tokens.inc({ agent, kind: "prompt" }, usage.prompt_tokens);
      tokens.inc({ agent, kind: "completion" }, usage.completion_tokens);
      cachedTokens.inc({ agent }, usage.cached_tokens ?? 0);
      if (event.cost_usd !== undefined) cost.inc({ agent }, event.cost_usd);
      this.series.countTokens(usage.prompt_tokens + usage.completion_tokens);
    }
  }
}
