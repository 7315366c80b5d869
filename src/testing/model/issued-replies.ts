import { demand, type FilledStep, type ReadRequest } from "./fake-api.ts";

/**
 * Remembers the replies that bind later requests: those with an opaque field, and pauses. Conversations have
 * no id, so a reply is known by its user message, turn and calls, and any reply that matches will do.
 */
export class IssuedReplies {
  readonly #opaque = new Map<string, Set<string | undefined>>();
  readonly #paused = new Set<string>();

  note(user: string, { turn, calls, opaque, stop }: FilledStep): void {
    if (opaque === undefined && stop !== "pause_turn" && this.#opaque.size === 0) return;
    const key = keyOf(user, turn, calls);
    if (stop === "pause_turn") this.#paused.add(key);
    const issued = this.#opaque.get(key);
    if (issued) issued.add(opaque);
    else if (opaque !== undefined) this.#opaque.set(key, new Set([opaque]));
  }

  check({ user, replies, continuesReply }: ReadRequest): void {
    if (continuesReply) {
      const wasPaused = this.#paused.has(keyOf(user, replies.length - 1, []));
      demand(wasPaused, "The conversation must end with a user message.");
    }
    if (this.#opaque.size === 0) return;
    for (const [turn, { calls, opaque }] of replies.entries()) {
      const isEchoed = this.#opaque.get(keyOf(user, turn, calls))?.has(opaque) ?? true;
      demand(isEchoed, `The reasoning data of turn ${turn} is missing or was changed.`);
    }
  }
}

function keyOf(user: string, turn: number, calls: { id: string; name: string }[]): string {
  return JSON.stringify([user, turn, calls.map(({ id, name }) => [id, name])]);
}
