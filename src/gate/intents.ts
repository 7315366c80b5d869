import type { Intent, Ruling } from "../journal/events.ts";
import type { CallRecord } from "../journal/run-state.ts";
import type { Agent } from "../project/agent.ts";
import type { Count } from "../store/operations/shared.ts";
import type { Decisions } from "./decisions.ts";
import type { ToolCall } from "./prepare.ts";
import type { RunLog } from "./run-log.ts";
import { isCounted, sumsOf } from "./tally.ts";

const DAY_MS = 86_400_000;

/** Stores the intents of admitted calls, and counts them in the totals that runs share. */
export class Intents {
  readonly #agent: Agent;
  readonly #log: RunLog;
  readonly #decisions: Decisions;

  constructor(agent: Agent, log: RunLog, decisions: Decisions) {
    this.#agent = agent;
    this.#log = log;
    this.#decisions = decisions;
  }

  /** Counts the call with its intent. False where it was decided again first, and refused. */
  async store(intent: Intent, stop: AbortSignal | undefined): Promise<boolean> {
    for (;;) {
      const admission = this.#decisions.admissionOf<ToolCall>(intent.call, "tool");
      const { call, premise, mayAsk } = admission;
      const count = isCounted(this.#log.state, intent.idempotency_key)
        ? undefined
        : { ...this.#counterOf(call.name), sums: sumsOf(call, "intent") };
      if (!premise) {
        this.#log.record(intent);
        if (count) this.#log.count(count);
        await this.#log.commit();
        return true;
      }
      const turn = await this.#log.inTurn(premise, (hasWaited) =>
        this.#storeChecked(intent, count, hasWaited, stop),
      );
      if (turn === "stored") return true;
      if (
        turn === "deny" ||
        (turn === "ask" && !(mayAsk && (await this.#decisions.admitIfApproved(admission))))
      )
        return false;
    }
  }

  /** A call's negative amounts count once it has succeeded, on the day of its intent. */
  countSuccess(id: string): void {
    const { decided, firstIntentAtMs = 0 } = this.#log.state.calls.get(id) as CallRecord;
    const tool = this.#agent.toolbox.tools.get(decided.tool);
    const sums = tool && sumsOf({ name: tool.name, tool, arguments: decided.arguments }, "success");
    if (sums?.size)
      this.#log.count({ ...this.#counterOf(decided.tool), day: Math.floor(firstIntentAtMs / DAY_MS), sums });
  }

  /**
   * Decides again for as long as the store finds the last decision outdated. It ends with `allow` where a reload has
   * left nothing to check.
   */
  async #storeChecked(
    intent: Intent,
    count: Count | undefined,
    hasWaited: boolean,
    stop: AbortSignal | undefined,
  ): Promise<"stored" | Ruling["decision"]> {
    for (let isOutdated = hasWaited; ; isOutdated = true) {
      stop?.throwIfAborted();
      if (isOutdated) {
        const earlier = this.#decisions.admissionOf(intent.call, "tool");
        const { decision } = await this.#decisions.decide(
          earlier,
          earlier.decided.context?.has_human_approval === true,
        );
        if (decision !== "allow") return decision;
      }
      const admission = this.#decisions.admissionOf(intent.call, "tool");
      if (!admission.premise) return "allow";
      if (!(await this.#log.commitIf(admission.premise, intent, count))) continue;
      // A resend is the same call, which is now counted.
      admission.premise = undefined;
      return "stored";
    }
  }

  #counterOf(tool: string): Omit<Count, "sums"> {
    return { agent: this.#agent.name, tool, session: this.#log.state.started?.session };
  }
}
