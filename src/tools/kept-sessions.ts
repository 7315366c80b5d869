import type { Sandbox } from "../sandbox/sandbox.ts";
import type { McpSession } from "./mcp-session.ts";

const MAX_IDLE_SESSIONS = 64;

/** Which calls may share a session, and on what terms it is kept. */
export interface Keeping {
  key: string;
  /** How many calls of this key may be under way at once, each on its own session. */
  maxSessions: number;
  idleMs: number;
  holdsWorker: boolean;
}

/** The MCP sessions that wait for their next call. A session serves one call at a time, so ending it harms no other. */
export class KeptSessions {
  readonly #sandbox: Sandbox;
  /** The longest idle comes first. */
  readonly #idle = new Map<McpSession, { key: string; stopWaiting: (() => void)[] }>();
  readonly #turns = new Map<string, { taken: number; waiting: Set<() => void> }>();
  readonly #ending = new Set<Promise<unknown>>();
  #isKeeping = true;

  constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** Does the work once fewer than `maxSessions` calls of its key are under way. Undefined where `signal` aborts first. */
  async inTurn<Result>(
    { key, maxSessions }: Keeping,
    signal: AbortSignal,
    work: () => Promise<Result>,
  ): Promise<Result | undefined> {
    const turns = this.#turns.get(key) ?? { taken: 0, waiting: new Set() };
    this.#turns.set(key, turns);
    if (turns.taken < maxSessions) turns.taken++;
    else if (!(await handedOver(turns.waiting, signal))) return undefined;
    try {
      return await work();
    } finally {
      const [next] = turns.waiting;
      if (next) next();
      else if (--turns.taken === 0) this.#turns.delete(key);
    }
  }

  /** The session of this key that was used last, which is then the caller's to keep or close. */
  take(key: string): McpSession | undefined {
    for (const [session, idle] of [...this.#idle].reverse()) {
      if (!session.isOpen) void this.#end(session);
      else if (idle.key === key) {
        this.#forget(session);
        return session;
      }
    }
    return undefined;
  }

  keep(session: McpSession, { key, idleMs, holdsWorker }: Keeping): void {
    const end = (): Promise<unknown> => this.#end(session);
    const timer = setTimeout(end, idleMs).unref();
    const stopWaiting = [() => clearTimeout(timer)];
    this.#idle.set(session, { key, stopWaiting });
    if (!this.#isKeeping) void end();
    else if (holdsWorker) stopWaiting.push(this.#sandbox.offerPlace(end));
    const [oldest] = this.#idle.keys();
    if (oldest && this.#idle.size > MAX_IDLE_SESSIONS) void this.#end(oldest);
  }

  /** Ends the idle sessions, and from now on every other after its call. */
  async close(): Promise<void> {
    this.#isKeeping = false;
    for (const session of this.#idle.keys()) void this.#end(session);
    await Promise.all(this.#ending);
  }

  #forget(session: McpSession): void {
    for (const stop of this.#idle.get(session)?.stopWaiting ?? []) stop();
    this.#idle.delete(session);
  }

  #end(session: McpSession): Promise<unknown> {
    this.#forget(session);
    const ending: Promise<unknown> = session.close().finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
    return ending;
  }
}

function handedOver(waiting: Set<() => void>, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const wake = (): void => {
      waiting.delete(wake);
      signal.removeEventListener("abort", wake);
      resolve(!signal.aborted);
    };
    waiting.add(wake);
    signal.addEventListener("abort", wake);
    if (signal.aborted) wake();
  });
}
