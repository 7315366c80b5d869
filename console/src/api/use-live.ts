import { useEffect, useState } from "preact/hooks";
import { Cell } from "../cell.ts";
import { type Reply, request, type Trouble } from "./request.ts";

/** With both a `value` and `trouble`, the value is out of date: it is what was true at `freshAtMs`. */
export interface Live<Value> {
  value?: Value;
  nextCursor?: string | null;
  trouble?: Trouble;
  freshAtMs?: number;
}

export const POLL_MS = 2000;
const SLOW_POLL_MS = 30_000;
// A wrong link stays wrong, and the server logs each refusal.
const LASTING: Trouble["code"][] = ["not_found", "validation_failed"];

const refreshes = new Cell(undefined);

/** Has everything on the page read its data again now. */
export function refreshAll(): void {
  refreshes.set(undefined);
}

document.addEventListener("visibilitychange", () => document.hidden || refreshAll());

/** Reads `path` for as long as the component is shown, pausing `pauseMs` of the latest value between reads. */
export function useLive<Value>(path: string, pauseMs: (value: Value) => number = () => POLL_MS): Live<Value> {
  const [state, setState] = useState<Live<Value> & { path: string }>();
  useEffect(() => {
    let live: Live<Value> = {};
    let previous: Reply<Value> | undefined;
    let timer: number | undefined;
    let reading: AbortController | undefined;
    const stop = (): void => {
      clearTimeout(timer);
      reading?.abort();
    };
    const read = async (): Promise<void> => {
      stop();
      reading = new AbortController();
      const { signal } = reading;
      const reply = await request<Value>(path, { signal, previous });
      if (signal.aborted) return;
      previous = reply;
      live = reply.ok
        ? { value: reply.value, nextCursor: reply.nextCursor, freshAtMs: Date.now() }
        : { ...live, trouble: reply.trouble };
      setState({ ...live, path });
      const pause = reply.ok ? pauseMs(reply.value) : POLL_MS;
      const isSlow = document.hidden || (!reply.ok && LASTING.includes(reply.trouble.code));
      timer = setTimeout(read, isSlow ? SLOW_POLL_MS : pause);
    };
    const unsubscribe = refreshes.subscribe(read);
    void read();
    return () => {
      unsubscribe();
      stop();
    };
  }, [path]);
  return state?.path === path ? state : {};
}
