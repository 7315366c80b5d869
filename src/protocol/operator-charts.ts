// What the operator API says of the runs that ended in a period.
import { z } from "zod";
import { PERIOD_NAMES } from "./periods.ts";

const counts = z.record(z.string(), z.int().min(0));

const runFiguresSchema = z.object({
  runs: counts.describe("By how they ended: completed, failed or unresolved."),
  reasons: counts.describe("The failed runs, by reason."),
  latency_ms: z
    .object({ p50: z.number(), p95: z.number(), p99: z.number() })
    .nullable()
    .describe("From a run's arrival to its end, waits included, to within 10%. Null where none ended."),
  tool_calls: counts.describe("By outcome."),
  approvals: counts.describe("By verdict: approved, denied or expired."),
  tokens: z.int().min(0),
  cost_usd: z.number().min(0).optional().describe("Of the runs whose cost is known. Absent where none is."),
});
export type RunFigures = z.infer<typeof runFiguresSchema>;

const refusals = counts.describe(
  "Requests that the ingress turned away, by code. `agent` does not narrow them.",
);

/** GET /api/v1/charts?period=&agent= */
export const chartsSchema = z.object({
  period: z.enum(PERIOD_NAMES),
  step_seconds: z.int(),
  complete: z.boolean().describe("False while stored runs are still being counted, as after an upgrade."),
  total: runFiguresSchema.extend({ refusals }),
  steps: z
    .array(runFiguresSchema.extend({ at: z.iso.datetime().describe("The start of the step."), refusals }))
    .describe("Oldest first. The last is still under way."),
  agents: z.array(runFiguresSchema.extend({ agent: z.string() })).describe("Each agent's total, by name."),
});
export type Charts = z.infer<typeof chartsSchema>;
