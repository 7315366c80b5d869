export interface Span {
  start: number;
  end: number;
}

interface State {
  next: Map<number, State>;
  /** The state of the longest proper suffix that begins some pattern. Only the root has none. */
  fallback?: State;
  /** The length of the longest pattern that ends here, or 0. */
  matchLength: number;
}

/** An Aho-Corasick search: one pass finds all that the patterns cover, with overlapping matches merged. */
export function compileMatcher(patterns: Iterable<string>): (text: string) => Span[] {
  const root = buildAutomaton(patterns);
  return (text) => {
    const spans: Span[] = [];
    let state = root;
    for (let end = 1; end <= text.length; end++) {
      state = advance(state, text.charCodeAt(end - 1)) ?? root;
      if (state.matchLength === 0) continue;
      let start = end - state.matchLength;
      for (let last = spans.at(-1); last && last.end > start; last = spans.at(-1)) {
        start = Math.min(start, last.start);
        spans.pop();
      }
      spans.push({ start, end });
    }
    return spans;
  };
}

function advance(from: State | undefined, unit: number): State | undefined {
  for (let state = from; state; state = state.fallback) {
    const next = state.next.get(unit);
    if (next) return next;
  }
  return undefined;
}

function buildAutomaton(patterns: Iterable<string>): State {
  const root: State = { next: new Map(), matchLength: 0 };
  for (const pattern of patterns) {
    let state = root;
    for (let index = 0; index < pattern.length; index++) {
      const unit = pattern.charCodeAt(index);
      const next = state.next.get(unit) ?? { next: new Map(), matchLength: 0 };
      state.next.set(unit, next);
      state = next;
    }
    state.matchLength = pattern.length;
  }
  const breadthFirst = [root];
  for (const state of breadthFirst) {
    for (const [unit, next] of state.next) {
      next.fallback = advance(state.fallback, unit) ?? root;
      next.matchLength ||= next.fallback.matchLength;
      breadthFirst.push(next);
    }
  }
  return root;
}
