import { type Json, type JsonObject, type JsonText, memberOf } from "../protocol/json.ts";
import { costOfPaths } from "../system/json-path.ts";
import { closedIfLarge, opened, roughBytes } from "../system/large-json.ts";
import { heavyJob } from "../system/pool/heavy-job.ts";
import { type FoundWhen, findRecord } from "../toolclad/confirm-plan.ts";

interface Search {
  foundWhen: FoundWhen;
  /** Whether the confirming read's results are inside an envelope. */
  isEnveloped: boolean;
  /** What goes around the record that is found, where the write's own results have an envelope. */
  envelope?: JsonObject;
}

/** What a write in doubt is recorded to have given, where a confirming read's output shows its effect. */
export const findEffect = heavyJob(
  "run/find-effect#findEffect",
  (output: Json | JsonText, { foundWhen, isEnveloped, envelope }: Search): Json | JsonText | undefined => {
    const results = isEnveloped ? memberOf(opened(output), "results") : opened(output);
    const found = results === undefined ? undefined : findRecord(results, foundWhen);
    if (found === undefined) return undefined;
    return closedIfLarge(envelope ? { ...envelope, results: found } : found);
  },
  (output, { foundWhen }) => roughBytes(output) * costOfPaths([foundWhen.json_path]),
);
