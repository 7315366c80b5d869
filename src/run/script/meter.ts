import { setImmediate } from "node:timers/promises";
import { ScriptFault } from "./faults.ts";

const MIB = 1024 * 1024;

/** Every limit counts work and none reads a clock, so a resumed script stops exactly where the first did. */
export const LIMITS = {
  steps: { most: 1_000_000, of: "steps" },
  characters: { most: 64 * MIB, of: "characters read or written in all" },
  hostCalls: { most: 1000, of: "calls to tools, publish, reason and now" },
  callDepth: { most: 64, of: "nested function calls" },
  text: { most: 8 * MIB, of: "characters in one text" },
  entries: { most: 100_000, of: "entries in one list or record" },
  nesting: { most: 128, of: "levels in one value (does it contain itself?)" },
  outgoing: { most: MIB, of: "characters in a value that leaves the script" },
};

const STEPS_BETWEEN_PAUSES = 4096;
const CHARACTERS_PER_STEP = 64;

export function within(limit: keyof typeof LIMITS, amount: number): void {
  const { most, of } = LIMITS[limit];
  if (amount > most)
    throw new ScriptFault(
      `the script passed its limit of ${most.toLocaleString("en")} ${of}`,
      "script_limit",
    );
}

/** Whatever makes or visits an entry is a step, and whatever reads a text is charged, so both bound memory too. */
export class Meter {
  readonly #signal: AbortSignal;
  #steps = 0;
  #characters = 0;
  #hostCalls = 0;
  #workAtPause = 0;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  step(count = 1): void {
    this.#steps += count;
    within("steps", this.#steps);
  }

  characters(count: number): void {
    this.#characters += count;
    within("characters", this.#characters);
  }

  hostCall(): void {
    this.#signal.throwIfAborted();
    within("hostCalls", ++this.#hostCalls);
  }

  get needsPause(): boolean {
    return this.#work() - this.#workAtPause >= STEPS_BETWEEN_PAUSES;
  }

  /** Lets other requests run, and a timeout or a cancellation arrive. */
  async pause(): Promise<void> {
    this.#workAtPause = this.#work();
    await setImmediate();
    this.#signal.throwIfAborted();
  }

  #work(): number {
    return this.#steps + this.#characters / CHARACTERS_PER_STEP;
  }
}
