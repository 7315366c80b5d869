import { RunProgress } from "../journal/progress.ts";
import type { Host } from "../lifecycle/host.ts";
import type { StoredRun } from "../store/operations/runs.ts";
import type { InvocationRow } from "../store/records.ts";
import { Pump } from "../system/pump.ts";
import { type RunReply, replyToSpentKey } from "./reply.ts";

// Just under the pump's period, so that each of its ticks asks about every run.
const SWEEP_MS = 200;

/** What has happened in one run. All of its readers share it, and each keeps its own place. */
export interface Feed {
  progress: RunProgress;
  /** What a poll gives, once the run has settled. */
  ending?: RunReply;
}

interface Followed extends Feed {
  id: number;
  key: string;
  readers: Set<() => void>;
  /** This process has stored something of the run since it was last read. */
  isStale: boolean;
}

/** The feed of a run that has settled. */
export async function settledFeed({ storage }: Host, run: StoredRun): Promise<Feed> {
  const progress = new RunProgress(run.invocation);
  await progress.read(run.journal);
  return { progress, ending: await replyToSpentKey(storage, run, { callerId: run.invocation.caller_id }) };
}

/**
 * Follows unsettled runs in the store, with one read for all of them. A run never hears of its readers, so none
 * can hold it up.
 */
export class Feeds {
  readonly pump: Pump;
  readonly #host: Host;
  readonly #followed = new Map<string, Followed>();
  #sweptAt = Number.NEGATIVE_INFINITY;

  constructor(host: Host) {
    this.#host = host;
    this.pump = new Pump("following of runs", host, () => this.#refresh());
    host.runner.lines.on("stored", ({ invocation_id }) => this.#stir(invocation_id));
  }

  /** Calls `onNews` whenever the feed has grown, until `leave` is called. */
  follow(run: InvocationRow, onNews: () => void): { feed: Feed; leave(): void } {
    const { id, key } = run;
    const feed = this.#followed.get(key) ?? {
      id,
      key,
      progress: new RunProgress(run),
      readers: new Set(),
      isStale: false,
    };
    this.#followed.set(key, feed);
    feed.readers.add(onNews);
    if (feed.readers.size === 1) this.#stir(key);
    const leave = (): void => {
      if (feed.readers.delete(onNews) && feed.readers.size === 0) this.#followed.delete(key);
    };
    return { feed, leave };
  }

  #stir(key: string): void {
    const feed = this.#followed.get(key);
    if (!feed) return;
    feed.isStale = true;
    this.pump.nudge();
  }

  async #refresh(): Promise<void> {
    const { storage, clock } = this.#host;
    const isSweep = clock.monotonic() - this.#sweptAt >= SWEEP_MS;
    if (isSweep) this.#sweptAt = clock.monotonic();
    const due = new Map<number, Followed>();
    for (const feed of this.#followed.values()) {
      if (!feed.ending && (isSweep || feed.isStale)) due.set(feed.id, feed);
      feed.isStale = false;
    }
    if (due.size === 0) return;
    const news = await storage.store.readNews(
      new Map(Array.from(due, ([id, feed]) => [id, feed.progress.lines])),
    );
    for (const { id, lines, isSettled } of news) {
      const feed = due.get(id) as Followed;
      await feed.progress.read(lines);
      const run = isSettled && (await storage.store.readRun(feed.key));
      if (run) feed.ending = await replyToSpentKey(storage, run, { callerId: run.invocation.caller_id });
      for (const onNews of feed.readers) onNews();
    }
  }
}
