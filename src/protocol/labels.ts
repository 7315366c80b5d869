// Labels are strings that a run gathers from what it has read.

/** What a hook adds unless it says otherwise. */
export const HOOK_LABELS: readonly string[] = ["untrusted"];

/** What a run begins with where its input names no labels. */
export function defaultLabels(origin: string): readonly string[] {
  return origin === "hook" ? HOOK_LABELS : [];
}
