import type { ServerResponse } from "node:http";

/**
 * Tells when a client stops waiting for a call, so that the result does not count as sent to it. A client of
 * 2026-07-28 hangs up. One of 2025 leaves its connection open, and names the call in `notifications/cancelled`.
 */
export class McpWaits {
  /** Two clients with one credential can have the same name for their calls. Each is then told to call again. */
  readonly #byName = new Map<string, Set<AbortController>>();

  /** The signal aborts if the client gives up before `response` is finished. */
  begin(name: string, response: ServerResponse): AbortSignal {
    if (response.destroyed) return AbortSignal.abort();
    const wait = new AbortController();
    const waits = this.#byName.get(name) ?? new Set();
    this.#byName.set(name, waits.add(wait));
    response.once("close", () => {
      if (!response.writableFinished) wait.abort();
      waits.delete(wait);
      if (waits.size === 0) this.#byName.delete(name);
    });
    return wait.signal;
  }

  cancel(name: string): void {
    for (const wait of this.#byName.get(name) ?? []) wait.abort();
  }
}
