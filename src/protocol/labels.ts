// Labels are strings that a run gathers from what it has read.
import { z } from "zod";

const MAX_LABELS = 32;

export const labelsSchema = z
  .array(z.string().regex(/^[\w.:/-]{1,64}$/, "must be a label of up to 64 letters, digits and _ . : / -"))
  .max(MAX_LABELS);

/** What a hook adds unless it says otherwise. */
export const HOOK_LABELS: readonly string[] = ["untrusted"];

/** What a run begins with where its input names no labels. */
export function defaultLabels(origin: string): readonly string[] {
  return origin === "hook" ? HOOK_LABELS : [];
}
