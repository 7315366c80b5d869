// Every call that leaves a node passes through `Faults.call`, which may harm it or its node.
import { LEASE_MS } from "./project.js";

/** The chance of each at one call, in an average episode. */
const RATES = {
  crash: 0.22,
  freeze: 0.003,
  "lost acknowledgement": 0.02,
  "lost request": 0.01,
  "late request": 0.005,
  outage: 0.001,
  "clock jump": 0.002,
};
export const FAULTS = Object.keys(RATES);

/** Polls are most of the calls, and would otherwise meet most of the faults. */
const POLL_EXPOSURE = { executing: 0.25, idle: 0.01 };

/** Other calls are far fewer than the store's, so each is this many times as likely to meet a lesser fault. */
const AWAY_FROM_THE_STORE = 3;

/** The longest that a call takes each way, in milliseconds. */
const LATENCIES = { "store call": 3, "tool call": 20, "model call": 40, message: 20 };
export const PLACES = Object.keys(LATENCIES);

/** How long after its sender has given up on it a late request may arrive. */
export const LATEST_ARRIVAL_MS = 500;
export const LONGEST_JUMP_MS = 4000;

export class Faults {
  #world;
  #rates;
  /** For each place, or each node that is cut off from the store, when its outage ends. */
  #awayUntil = new Map();

  /** Each episode has its own mix, since a fault that is always there can hide what another would show. */
  constructor(world) {
    this.#world = world;
    const scale = (fault) => world.chance.oneOf(fault === "crash" ? [0.6, 1, 1, 1, 1.3, 1.3] : [0, 1, 1, 3]);
    this.#rates = FAULTS.map((fault) => [fault, RATES[fault] * scale(fault)]);
  }

  stop() {
    this.#rates = [];
  }

  /**
   * Takes a call from `node` to `serve`, and the answer back. Resolves with `{ answer }`, or with a `failure` that is
   * `not_sent` or `lost`. `isPoll` marks a call that a node makes with or without work. With `mayHang`, a loss may be silent until
   * `signal` aborts.
   */
  call(node, call, serve) {
    const { place, name, signal, mayHang } = call;
    const { chance, timeline } = this.#world;
    return new Promise((resolve) => {
      if (node.isDead) return;
      if (signal?.aborted) return resolve({ failure: "not_sent" });
      const latency = () => chance.between(0.1, LATENCIES[place]);
      const hangUp = () => resolve({ failure: "lost" });
      signal?.addEventListener("abort", hangUp);
      const reply = (result) => {
        if (result.failure === "lost" && mayHang && chance.happens(0.2)) return;
        const deliver = () => {
          signal?.removeEventListener("abort", hangUp);
          resolve(result);
        };
        timeline.after(latency(), deliver, node);
      };

      const fault = this.#choose(
        place,
        call.isPoll ? POLL_EXPOSURE[node.isExecuting ? "executing" : "idle"] : 1,
      );
      const moment = fault && chance.oneOf(["before", "during", "after"]);
      const strikeIf = (now) => moment === now && this.#strike(node, fault, call, moment);
      const arrive = () => {
        timeline.note(`${node.name} ${place} ${name}`);
        strikeIf("during");
        if (this.#isAway(node, place)) reply({ failure: "not_sent" });
        else if (fault === "lost request") reply({ failure: "lost" });
        else if (fault === "late request") {
          reply({ failure: "lost" });
          timeline.after(chance.between(0, LATEST_ARRIVAL_MS), serve);
        } else {
          const answer = serve();
          reply(fault === "lost acknowledgement" ? { failure: "lost" } : { answer });
        }
        strikeIf("after");
      };
      strikeIf("before");
      // Until it has left, a call shares its node's fate.
      timeline.after(latency(), arrive, moment === "before" ? node : undefined);
    });
  }

  #choose(place, exposure) {
    let roll = this.#world.chance.next() / exposure;
    for (const [fault, rate] of this.#rates) {
      roll -= fault === "crash" || place === "store call" ? rate : rate * AWAY_FROM_THE_STORE;
      if (roll < 0) return fault;
    }
    return undefined;
  }

  #isAway(node, place) {
    const { now } = this.#world.timeline;
    return this.#awayUntil.get(place) > now || (place === "store call" && this.#awayUntil.get(node) > now);
  }

  #strike(node, fault, { place, name, isPoll }, moment) {
    const { chance, timeline, store, counts } = this.#world;
    if (node.isDead) return;
    timeline.note(`${node.name} FAULT ${fault}, ${moment} ${name}`);
    const hasWork = node.isExecuting || !isPoll;
    if (fault !== "crash" || hasWork) counts.add("faults", `${fault} at a ${place}`);
    if (fault === "crash") {
      counts.add("crashes", hasWork ? "with work under way" : "of an idle node, not counted");
      if (place === "store call") counts.add("store operations crashed at", name);
      node.crash();
    } else if (fault === "freeze") {
      node.thawsAt = Math.max(node.thawsAt, timeline.now + chance.between(0, 3 * LEASE_MS));
    } else if (fault === "outage") {
      const cutOff = place === "store call" && chance.happens(0.7) ? node : place;
      this.#awayUntil.set(cutOff, timeline.now + chance.between(0, 3 * LEASE_MS));
    } else if (fault === "clock jump") {
      chance.oneOf([node, store]).skewMs = chance.between(-LONGEST_JUMP_MS, LONGEST_JUMP_MS);
    }
  }
}
