import { vi } from "vitest";

/** Resolves with the first truthy value of `probe`. */
export function until(probe, timeout = 30_000) {
  return vi.waitUntil(probe, { timeout, interval: 25 });
}
