import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const POLL_MS = 100;

/**
 * Watches exactly the paths that loading looked at, absent ones included. Polling sees an editor's rename and a
 * container's mount, which the system's own notices can miss, and never descends into the state folder.
 */
export class Watcher {
  #stamps = new Map<string, string>();

  /** Call it before the path is read, so that an edit during loading is not missed. */
  readonly note = (path: string): void => {
    if (!this.#stamps.has(path)) this.#stamps.set(path, stampOf(path));
  };

  /** Resolves with true once something has changed and has then been still for a moment, or with false at a stop. */
  async nextChange(stop: AbortSignal): Promise<boolean> {
    for (let hasChanged = false; !stop.aborted; await sleep(POLL_MS)) {
      const changed = [...this.#stamps].filter(([path, stamp]) => stampOf(path) !== stamp);
      if (hasChanged && changed.length === 0) return true;
      for (const [path] of changed) this.#stamps.set(path, stampOf(path));
      hasChanged = changed.length > 0;
    }
    return false;
  }
}

function stampOf(path: string): string {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(path);
    return [ino, size, mtimeMs, ctimeMs].join();
  } catch {
    return "unreadable";
  }
}
