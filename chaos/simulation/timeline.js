// Virtual time. One event happens at a time, and all that follows from it is over before the next.
import { createHash } from "node:crypto";
import { setImmediate } from "node:timers/promises";

const isBefore = (left, right) => (left.at === right.at ? left.order < right.order : left.at < right.at);

export class Timeline {
  /** Milliseconds since the episode began. No clock jump changes it. */
  now = 0;
  /** The node whose code is running, if any is. */
  node;
  /** A binary heap, with the next event first. */
  #events = [];
  #order = 0;
  #trace = createHash("sha256");
  #show;

  /** `show` is given each line of the trace. */
  constructor(show) {
    this.#show = show;
  }

  /** A node's events wait while it is frozen, and never happen once it has crashed. Gives the way to call it off. */
  after(ms, act, node) {
    const event = { at: this.now + Math.max(0, ms), order: this.#order++, act, node };
    this.#add(event);
    return () => {
      event.act = undefined;
    };
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve));
  }

  note(text) {
    const line = `${this.now.toFixed(3)} ${text}`;
    this.#trace.update(line);
    this.#show?.(line);
  }

  /** The hash of all that was noted. */
  get trace() {
    return this.#trace.copy().digest("hex");
  }

  /** Lets time pass until `work` is over. */
  async runUntil(work) {
    let isOver = false;
    const end = () => {
      isOver = true;
    };
    work.then(end, end);
    while (!isOver) {
      const event = this.#takeNext();
      const { at, act, node } = event;
      if (!act || node?.isDead) continue;
      if (node?.thawsAt > at) {
        this.#add(Object.assign(event, { at: node.thawsAt }));
        continue;
      }
      this.now = at;
      this.node = node;
      act();
      await setImmediate();
    }
    return work;
  }

  #add(event) {
    const events = this.#events;
    let place = events.length;
    for (; place > 0 && isBefore(event, events[(place - 1) >> 1]); place = (place - 1) >> 1)
      events[place] = events[(place - 1) >> 1];
    events[place] = event;
  }

  #takeNext() {
    const events = this.#events;
    const [next] = events;
    const last = events.pop();
    if (last === next) return next;
    let place = 0;
    for (let child = 1; child < events.length; place = child, child = place * 2 + 1) {
      if (child + 1 < events.length && isBefore(events[child + 1], events[child])) child++;
      if (!isBefore(events[child], last)) break;
      events[place] = events[child];
    }
    events[place] = last;
    return next;
  }
}
