// The operator, who approves, denies, cancels, pauses and reloads through whichever node answers.
import { LATEST_ARRIVAL_MS } from "./faults.js";
import { PAUSED_AGENT } from "./project.js";

const OPERATOR = { name: "operator", roles: ["approver"] };
const LOOK_EVERY_MS = 400;

export class Operator {
  /** Each approval for which a yes was sent. */
  approved = new Set();
  #world;
  #pausedAt;
  #isRested = true;

  constructor(world) {
    this.#world = world;
  }

  start() {
    void this.#answerApprovals();
    void this.#reload();
  }

  /** Pauses the agent for a while, unless the last pause is not yet over. */
  async pauseIfRested() {
    const { product, timeline, isCalm } = this.#world;
    if (!this.#isRested || isCalm) return;
    this.#isRested = false;
    await this.#world.insist(({ storage }) =>
      product.pauseAgent(storage, [PAUSED_AGENT], PAUSED_AGENT, OPERATOR.name),
    );
    this.#pausedAt = timeline.now;
    for (const node of this.#world.nodes) node.wake();
    void this.#resume();
  }

  /** When the pause that is known to stand was acknowledged. */
  pausedSince(agent) {
    return agent === PAUSED_AGENT ? this.#pausedAt : undefined;
  }

  cancel(job) {
    const { product, timeline } = this.#world;
    if (job.wasCancelled) return;
    job.wasCancelled = true;
    const cancel = ({ storage }) =>
      product.cancelRun(storage, job.key, { cause: "operator", by: OPERATOR.name });
    // A hook's caller may not have been told the key yet.
    void this.#world
      .insist(async (host) => job.key && cancel(host))
      .then(({ ok }) => {
        if (ok) job.cancelledAt = timeline.now;
      });
  }

  async #answerApprovals() {
    const { product, timeline, jobs } = this.#world;
    for (; ; await timeline.sleep(LOOK_EVERY_MS)) {
      const pending = this.#world.store.select("SELECT id, call FROM approvals WHERE state = 'pending'");
      for (const { id, call } of pending) {
        const job = jobs.get(JSON.parse(call).arguments.job);
        const { verdict } = job;
        if (job.cancel === "while it awaits approval") this.cancel(job);
        else if (verdict !== "expired") {
          if (verdict === "approved") this.approved.add(id);
          const decision = { id, verdict, written: {}, operator: OPERATOR };
          void this.#world.ask(({ storage }) => product.decideApproval(storage, undefined, decision));
        }
      }
    }
  }

  async #resume() {
    const { product, timeline, chance } = this.#world;
    await timeline.sleep(chance.between(0, 800));
    this.#pausedAt = undefined;
    // A request that was given up on may still arrive, and must not undo the next one.
    await timeline.sleep(LATEST_ARRIVAL_MS);
    await this.#world.insist(({ storage }) => product.resumeAgent(storage, [PAUSED_AGENT], PAUSED_AGENT));
    await timeline.sleep(LATEST_ARRIVAL_MS);
    this.#isRested = true;
  }

  async #reload() {
    const { timeline, chance } = this.#world;
    while (!this.#world.isCalm) {
      await timeline.sleep(chance.between(0, 2000));
      this.#world.version = this.#world.version === "strict" ? "lenient" : "strict";
      await this.#world.insist(({ storage }) => storage.store.requestReload());
    }
  }
}
