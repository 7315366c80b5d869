import { parseStoredJson } from "../protocol/parse-json.ts";
import type { Progress } from "../protocol/run-events.ts";
import { type Steps, withPauses } from "../system/steps.ts";
import type { JournalEvent, LinePayload } from "./events.ts";

// A refused call may name anything.
const LONGEST_TOOL_NAME = 64;

/**
 * A run's events for its caller, folded from its stored lines. An event's id is its position here, counted from 1,
 * so every node gives it the same one.
 */
export class RunProgress {
  readonly events: Progress[] = [];
  /** How many lines have been read. */
  lines = 0;
  readonly #toolNames = new Map<string, string>();

  constructor(run: { detached: 0 | 1; thread: string | null; created_at: number }) {
    if (run.detached || run.thread)
      this.events.push({ event: "queued", data: { timestamp: new Date(run.created_at).toISOString() } });
  }

  /** Takes whole lines that follow those already read. */
  read(text: string): Promise<void> {
    return withPauses(this.#readInSteps(text));
  }

  *#readInSteps(text: string): Steps<void> {
    for (const line of text.split("\n").slice(0, -1)) {
      this.lines++;
      try {
        const { timestamp, events } = parseStoredJson<{ payload: LinePayload }>(line).payload;
        this.events.push(...events.flatMap((event) => this.#progressOf(event, timestamp) ?? []));
      } catch {
        // The `settled` event comes from the verified journal, and reports the damage.
      }
      yield line.length;
    }
  }

  #progressOf(event: JournalEvent, timestamp: string): Progress | undefined {
    const about = (call: string): { timestamp: string; call: string; name: string } => ({
      timestamp,
      call,
      name: this.#toolNames.get(call) ?? "",
    });
    switch (event.type) {
      case "started":
        return event.thread && !event.detached ? undefined : { event: "started", data: { timestamp } };
      case "turn_taken":
        return { event: "started", data: { timestamp } };
      case "model_replied":
        return { event: "model", data: { timestamp, turn: event.turn } };
      case "decided":
        this.#toolNames.set(event.call, event.tool.slice(0, LONGEST_TOOL_NAME));
        return event.problem && { event: "tool", data: { ...about(event.call), outcome: "refused" } };
      case "outcome": {
        const outcome = event.result === "ok" ? "success" : event.result;
        return { event: "tool", data: { ...about(event.call), outcome } };
      }
      case "approval_requested":
        return { event: "approval", data: { ...about(event.call), state: "pending" } };
      case "approval_decided":
        return { event: "approval", data: { ...about(event.call), state: event.verdict } };
      default:
        return undefined;
    }
  }
}
