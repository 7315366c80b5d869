// The operator, who approves, cancels, pauses and resumes through the API, each at a fixed place in a job.
import { setTimeout as sleep } from "node:timers/promises";
import { api, POLL_MS } from "./jobs.js";

/** The model's turns that propose the write, and the message after it. */
const TURNS = { write: 1, publish: 2 };

export class Operator {
  /** Each approval for which a yes was sent. */
  approved = new Set();
  #stage;
  #isRunning = true;
  #approving;

  constructor(stage) {
    this.#stage = stage;
    this.#approving = this.#answerApprovals();
  }

  stop() {
    this.#isRunning = false;
    return this.#approving;
  }

  /** Holds the model's reply back while the job is being paused, and for good where it is cancelled. */
  async beforeReply(id, turn) {
    const job = this.#jobOf(id);
    if (job.pause && turn === TURNS.write) {
      job.pausing ??= this.#pause(job);
      await job.pausing;
    } else if (job.cancel && turn === TURNS.publish) {
      this.#cancel(job);
      await new Promise(() => {});
    }
  }

  #jobOf(id) {
    return this.#stage.jobs.findLast((job) => job.id === id);
  }

  #cancel(job) {
    if (job.wasCancelled) return;
    job.wasCancelled = true;
    void this.#insist(
      `invocations/${job.id}/cancel`,
      "POST",
      ({ status }) => status === 202 || status === 409,
    );
  }

  /** Resolves once every node that could have the run has heard, so that the run must park before its write. */
  async #pause(job) {
    await this.#insist(`agents/${job.agent}/pause`, "POST");
    for (const node of [...this.#stage.cluster.nodes])
      await this.#until(() => node.ending || node.frozen || node.pausedAgents.includes(job.agent));
    void this.#resumeOnceStopped(job);
  }

  async #resumeOnceStopped(job) {
    await this.#insist(
      `invocations/${job.id}`,
      "GET",
      ({ status, body }) => status === 200 && body.state !== "running",
    );
    job.wroteWhilePaused = this.#stage.world.effectsOf(job.id).some(({ tool }) => tool === job.write);
    await this.#insist(`agents/${job.agent}/resume`, "POST");
  }

  /** Asks until the reply is the one wanted. Only a node that has died or is frozen is given up on. */
  async #insist(path, method, isWanted = ({ status }) => status === 200) {
    for (; this.#isRunning; await sleep(POLL_MS)) {
      const node = this.#stage.pickNode();
      let replies;
      api(node, path, method)?.then((reply) => {
        replies = reply ? [reply] : [];
      });
      await this.#until(() => !node || node.frozen || replies);
      if (replies?.some(isWanted)) return;
    }
  }

  async #until(condition) {
    while (this.#isRunning && !condition()) await sleep(10);
  }

  async #answerApprovals() {
    // Once for each node unless it fails, or a list that is a moment old would add a point to the run.
    const sent = new Set();
    const answer = async (node, { id, invocation_id }) => {
      const job = this.#jobOf(invocation_id);
      if (job.cancel) return this.#cancel(job);
      const attempt = `${node.child.pid} ${id}`;
      if (sent.has(attempt)) return;
      sent.add(attempt);
      this.approved.add(id);
      if ((await api(node, `approvals/${id}/approve`, "POST"))?.status !== 200) sent.delete(attempt);
    };
    for (; this.#isRunning; await sleep(POLL_MS)) {
      const node = this.#stage.pickNode();
      api(node, "approvals")?.then((listed) => {
        for (const approval of listed?.status === 200 ? listed.body : []) void answer(node, approval);
      });
    }
  }
}
