// One server process: the real runtime and outbox, wired as `startServer` wires them, with no listener.

const LONGEST_RESTART_MS = 60;
const AFTER_FAILED_START_MS = 500;

export class SimulatedNode {
  isDead = false;
  thawsAt = 0;
  /** Set once it takes requests. */
  host;
  hooks;
  #mcpCalls;
  /** Since when it has served the strict version, without a break. */
  strictSince = Number.POSITIVE_INFINITY;
  /** When it last heard the stored signals, and when the store had read those. */
  signals = { heardAt: 0, asOf: 0 };
  #world;
  #runtime;
  #storeEvents;
  #requests = new Set();

  /** A node that replaces another runs on the same machine, and so has its clock. */
  constructor(world, skewMs = 0, delayMs = 0) {
    this.#world = world;
    this.skewMs = skewMs;
    this.name = `node${world.counts.of("nodes", "started")}`;
    world.counts.add("nodes", "started");
    const start = () =>
      this.#start().catch((error) => {
        this.#failed(error);
        this.crash(AFTER_FAILED_START_MS);
      });
    world.timeline.after(delayMs + world.chance.between(0, LONGEST_RESTART_MS), start, this);
  }

  get isExecuting() {
    return this.#runtime?.host.runner.executions.size > 0;
  }

  get mcpCalls() {
    this.#mcpCalls ??= new this.#world.product.McpCalls(this.host);
    return this.#mcpCalls;
  }

  /** None of its timers fires and none of its calls is answered, so its code never runs again. */
  crash(downForMs) {
    const { nodes } = this.#world;
    this.isDead = true;
    for (const answer of this.#requests) answer(undefined);
    nodes[nodes.indexOf(this)] = new SimulatedNode(this.#world, this.skewMs, downForMs);
  }

  wake() {
    this.#world.timeline.after(1, () => this.#storeEvents?.emit("wake"), this);
  }

  heardSignals(asOf) {
    if (asOf > this.signals.asOf) this.signals = { heardAt: this.#world.timeline.now, asOf };
  }

  /** A request from outside. Gives nothing where the node crashed, or could not reach the store. */
  ask(work) {
    const { timeline } = this.#world;
    return new Promise((resolve) => {
      const answer = (reply) => this.#requests.delete(answer) && timeline.after(1, () => resolve(reply));
      this.#requests.add(answer);
      timeline.after(
        1,
        () => work(this.host, this).then(answer, (error) => answer(this.#failed(error))),
        this,
      );
    });
  }

  async #start() {
    const { product, timeline, store, service, counts } = this.#world;
    this.startedAt = timeline.now;
    const clock = {
      now: () => this.#world.timeWith(this.skewMs),
      monotonic: () => timeline.now,
      after: (ms, act) => timeline.after(ms, act, this),
    };
    const log = (fields, message) => {
      if (message.startsWith("lease lost")) counts.add("nodes", "found their lease lost");
      timeline.note(`${this.name} logs: ${message} ${fields.request_id ?? ""}`);
    };
    this.#runtime = await product.openRuntime(this.#readProject(), {
      clock,
      logger: { info() {}, warn: log, error: log },
      redactor: this.#world.redactor,
      egress: service.egressFor(this),
      connectStore: async (events) => {
        this.#storeEvents = events;
        return store.driverFor(this);
      },
    });
    const { host, intake } = this.#runtime;
    const reload = product.createReload(host, async () => {
      counts.add("nodes", "reloaded");
      return { project: this.#readProject(), diagnostics: [] };
    });
    await host.runner.signals.serveReloads(reload);
    for (const worker of [...intake, new product.Outbox(host)]) worker.start();
    this.hooks = new product.HookRoutes(host);
    this.host = host;
  }

  #readProject() {
    const { version, versions, timeline } = this.#world;
    this.strictSince =
      version === "strict" ? Math.min(this.strictSince, timeline.now) : Number.POSITIVE_INFINITY;
    return versions[version];
  }

  #failed(error) {
    if (!(error instanceof this.#world.product.StoreError))
      this.#world.report("state", `${this.name} threw ${error.stack}`);
  }
}
