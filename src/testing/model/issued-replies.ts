import { sha256 } from "../../system/hash.ts";
import { demand, type FilledStep, type PastReply, type ReadRequest } from "./fake-api.ts";

/**
 * Remembers the replies that bind later requests: those with an opaque field, and pauses. Conversations have
 * no id, so a reply is known by its user message, turn and calls, and any reply that matches will do.
 */
export class IssuedReplies {
  readonly #opaque = new Map<string, Set<string | undefined>>();
  /** The results that signed reasoning came after. */
  readonly #signedOver = new Set<string>();
  readonly #paused = new Set<string>();

  note({ user, replies, signsHistory }: ReadRequest, { turn, calls, opaque, stop }: FilledStep): void {
    if (opaque === undefined && stop !== "pause_turn" && this.#opaque.size === 0) return;
    const key = keyOf(user, turn, calls);
    if (stop === "pause_turn") this.#paused.add(key);
    if (signsHistory && opaque !== undefined) this.#signedOver.add(withResults(key, replies));
    const issued = this.#opaque.get(key);
    if (issued) issued.add(opaque);
    else if (opaque !== undefined) this.#opaque.set(key, new Set([opaque]));
  }

  check({ user, replies, continuesReply, signsHistory }: ReadRequest): void {
    if (continuesReply) {
      const wasPaused = this.#paused.has(keyOf(user, replies.length - 1, []));
      demand(wasPaused, "The conversation must end with a user message.");
    }
    if (this.#opaque.size === 0) return;
    for (const [turn, { calls, opaque }] of replies.entries()) {
      const key = keyOf(user, turn, calls);
      const isStale =
        signsHistory &&
        opaque === undefined &&
        !this.#signedOver.has(withResults(key, replies.slice(0, turn)));
      const isEchoed = isStale || (this.#opaque.get(key)?.has(opaque) ?? true);
      demand(isEchoed, `The reasoning data of turn ${turn} is missing or was changed.`);
    }
  }
}

function keyOf(user: string, turn: number, calls: { id: string; name: string }[]): string {
  return JSON.stringify([user, turn, calls.map(({ id, name }) => [id, name])]);
}

function withResults(key: string, earlier: PastReply[]): string {
  return sha256(JSON.stringify([key, earlier.map(({ calls }) => calls.map(({ result }) => result))]));
}
