// The real SQLite schema and operations, in memory, on the virtual clock.

/** A node makes these as it starts, or all the time. */
const POLLS = new Set([
  "heldRuns",
  "join",
  "readRun",
  "readSignals",
  "reap",
  "registerOwner",
  "renewOwner",
  "reportReload",
  "settledAmong",
  "takeCancelledRun",
  "takeMessages",
  "takeRuns",
]);

/** When a run was stored and when it settled, and how it then stood. */
const newHistory = (storedAt) => ({ storedAt, takes: 0, settledAt: undefined, ending: undefined });

export class SimulatedStore {
  skewMs = 0;
  /** By key. */
  histories = new Map();
  #world;
  #database;

  static async open(world) {
    const store = new SimulatedStore();
    store.#world = world;
    store.#database = await world.product.Database.open(":memory:", "serving", () => store.now());
    return store;
  }

  now() {
    return this.#world.timeWith(this.skewMs);
  }

  close() {
    this.#database.close();
  }

  /** Reads past the nodes, with no fault. */
  select(sql, ...values) {
    return this.#database.drive(
      (function* () {
        return yield { sql, values };
      })(),
    );
  }

  driverFor(node) {
    const { faults, product, timeline } = this.#world;
    const perform = async (name, args) => {
      const serve = () => ({ asOf: timeline.now, performed: this.#perform(node, name, args) });
      const { answer, failure } = await faults.call(
        node,
        { place: "store call", name, isPoll: POLLS.has(name) },
        serve,
      );
      if (!answer?.performed) throw new product.StoreError(`The store could not ${name}: ${failure}`);
      if (name === "readSignals") node.heardSignals(answer.asOf);
      return answer.performed;
    };
    return { perform, close: async () => {} };
  }

  #perform(node, name, args) {
    const { product, nodes, chance } = this.#world;
    const database = this.#database;
    database.wakeWanted = false;
    try {
      const drive = () => database.drive(product.startOperation(name, args));
      const performed = product.isRead(name) ? drive() : database.transaction("IMMEDIATE", drive);
      for (const change of performed.changes) this.#observe(change);
      // As on PostgreSQL, other nodes may hear of it too.
      if (database.wakeWanted)
        for (const each of nodes) if (each === node || chance.happens(0.1)) each.wake();
      return performed;
    } catch (error) {
      this.#world.report("state", `The store's ${name} failed by itself: ${error.message}`);
      return undefined;
    }
  }

  #observe({ transition, key }) {
    const { timeline, product } = this.#world;
    timeline.note(`run ${key} ${transition}`);
    if (!this.histories.has(key)) this.histories.set(key, newHistory(timeline.now));
    const history = this.histories.get(key);
    if (transition === "take" || transition === "start") history.takes++;
    const state = product.TRANSITIONS[transition].to;
    if (!product.isSettled(state) || history.ending) return;
    const lines = this.select(
      "SELECT line FROM lines JOIN invocations ON id = invocation WHERE key = ? ORDER BY sequence",
      key,
    );
    history.settledAt = timeline.now;
    history.ending = { state, journal: lines.map(({ line }) => line).join("") };
  }
}
