import type { Span } from "./matcher.ts";
import { MIN_REDACTED_LENGTH, patternsOf } from "./redactor.ts";

/** A pattern is filed under the six characters that end this far before its own end. */
const ANCHOR_FROM_END = 10;
const SIEVE_SIZE = 1_048_573;

/**
 * Finds minted tokens in text. Adding one rebuilds nothing, and a search takes no longer for their number. The
 * anchor lies near a token's end, because JWTs all begin alike, and before any padding.
 */
export class TokenIndex {
  readonly #tokens = new Set<string>();
  readonly #byAnchor = new Map<number, string[]>();
  /** Rules out most anchors before the map is asked, which about halves the time of a search. */
  readonly #sieve = new Uint8Array(SIEVE_SIZE);
  /** The characters that it holds, in all spellings. */
  size = 0;

  get tokens(): Iterable<string> {
    return this.#tokens;
  }

  add(token: string): void {
    if (this.#tokens.has(token)) return;
    this.#tokens.add(token);
    for (const pattern of patternsOf([token])) {
      const end = anchorEndOf(pattern);
      let anchor = 0;
      for (let at = end - MIN_REDACTED_LENGTH; at < end; at++) anchor = roll(anchor, pattern.charCodeAt(at));
      const filed = this.#byAnchor.get(anchor);
      if (filed) filed.push(pattern);
      else this.#byAnchor.set(anchor, [pattern]);
      this.#sieve[anchor % SIEVE_SIZE] = 1;
      this.size += pattern.length;
    }
  }

  /** In no order, and they may overlap. */
  find(text: string): Span[] {
    const spans: Span[] = [];
    if (this.size === 0) return spans;
    let anchor = 0;
    for (let end = 1; end <= text.length; end++) {
      anchor = roll(anchor, text.charCodeAt(end - 1));
      if (!this.#sieve[anchor % SIEVE_SIZE]) continue;
      for (const pattern of this.#byAnchor.get(anchor) ?? []) {
        const start = end - anchorEndOf(pattern);
        if (start >= 0 && text.startsWith(pattern, start)) spans.push({ start, end: start + pattern.length });
      }
    }
    return spans;
  }
}

function anchorEndOf(pattern: string): number {
  return Math.max(MIN_REDACTED_LENGTH, pattern.length - ANCHOR_FROM_END);
}

/** A hash of the last six characters: each moves five bits up, until it leaves the thirty that are kept. */
function roll(hash: number, unit: number): number {
  return ((hash << 5) ^ unit) & 0x3fff_ffff;
}
