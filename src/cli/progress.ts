const TERMINAL_INTERVAL_MS = 100;
const LOG_INTERVAL_MS = 2000;
const CLEAR_LINE = "\r\u001b[K";

/** Shows on stderr how far a long command is: one line that changes on a terminal, and otherwise a line now and then. */
export class Progress {
  #shownAt = performance.now();
  #onScreen = false;

  show(text: string): void {
    const { stderr } = process;
    if (performance.now() - this.#shownAt < (stderr.isTTY ? TERMINAL_INTERVAL_MS : LOG_INTERVAL_MS)) return;
    this.#shownAt = performance.now();
    this.#onScreen = stderr.isTTY;
    stderr.write(stderr.isTTY ? CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1) : `${text}\n`);
  }

  /** Call this before printing anything else. */
  clear(): void {
    if (this.#onScreen) process.stderr.write(CLEAR_LINE);
    this.#onScreen = false;
  }
}
