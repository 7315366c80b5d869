// The shape of a file in tests/.
import { z } from "zod";
import { EFFECTS } from "../problems/problem.ts";
import { TOOL_PROBLEMS, type ToolProblemCode } from "../problems/tool-problems.ts";
import { isJsonObject, type Json } from "../protocol/json.ts";
import { labelsSchema } from "../protocol/labels-schema.ts";
import { parseJson } from "../protocol/parse-json.ts";
import { jsonFromToml } from "../system/toml-json.ts";

const name = z.string().min(1);
const headers = z.record(name, z.string());
const code = z.enum(Object.keys(TOOL_PROBLEMS) as ToolProblemCode[]);

const value = z.unknown().transform((written, context): Json => {
  const json = jsonFromToml(written);
  if (json === undefined) context.addIssue("must hold no inf or nan, which JSON lacks");
  return json ?? null;
});

const valueOrJson = value.transform((written, context): Json => {
  if (typeof written !== "string") return written;
  const parsed = parseJson(written);
  if (!parsed.ok) context.addIssue(`must be a table, or JSON in a string (${parsed.message})`);
  return parsed.ok ? parsed.value : null;
});

const table = valueOrJson.refine(isJsonObject, "must be a table");
const person = z.union([
  name,
  z.strictObject({ name, roles: z.array(name), email: name.optional(), slack: name.optional() }),
]);
const tallies = z.record(
  name,
  z.strictObject({
    calls: z.int().min(0).default(0),
    totals: z.record(name, z.union([z.int(), z.bigint()])).default({}),
  }),
);
const time = z.date("must be a time with no quotes, such as 2026-03-01T09:00:00Z");

/** Reports the keys that contradict each other, or that would do nothing. */
function rulesFor(written: Record<string, unknown>, context: z.RefinementCtx) {
  const has = (key: string): boolean => written[key] !== undefined;
  const refuse = (key: string, message: string): void =>
    context.addIssue({ code: "custom", path: [key], message });
  return {
    needs(key: string, other: string): void {
      if (has(key) && !has(other)) refuse(key, `needs ${other}. Add that, or remove this`);
    },
    excludes(key: string, others: string[]): void {
      for (const other of has(key) ? others.filter(has) : [])
        refuse(other, `cannot stand beside ${key}. Keep one`);
    },
  };
}

const callKeys = {
  call: name.optional(),
  // A string is passed on as a model's would be, so it may be broken on purpose.
  arguments: value.optional(),
  same_turn: z.literal(true).optional(),
  decision: z.enum(["allow", "deny", "ask"]).optional(),
  policy: name.optional(),
  code: code.optional(),
  expect_arguments: table.optional(),
  verdict: z.enum(["approved", "denied", "expired"]).optional(),
  approver: person.optional(),
  may_not_approve: z.array(person).optional(),
  reason: z.string().optional(),
  result: value.optional(),
  status: z.int().min(200).max(599).optional(),
  headers: headers.optional(),
  error: code.optional(),
  effects: z.enum(EFFECTS).optional(),
  lost: z.literal(true).optional(),
  output: valueOrJson.optional(),
};

const stepSchema = z.strictObject({ ...callKeys, answer: value.optional() }).superRefine((step, context) => {
  const { needs, excludes } = rulesFor(step, context);
  if (step.call === undefined && step.answer === undefined) context.addIssue("needs a call or an answer");
  excludes("answer", Object.keys(callKeys));
  for (const key of ["approver", "may_not_approve", "reason"]) needs(key, "verdict");
  needs("effects", "error");
  excludes("output", ["result", "status", "headers", "error", "lost"]);
  excludes("lost", ["result", "status", "headers", "error"]);
  excludes("error", ["status", "headers"]);
  if (step.verdict === "expired") excludes("verdict", ["approver", "reason"]);
});

export const testSchema = z
  .strictObject({
    agent: name.optional(),
    input: valueOrJson.optional(),
    caller: name.optional(),
    hook: name.optional(),
    payload: value.optional(),
    payload_file: name.optional(),
    headers: headers.optional(),
    facts: table.optional(),
    origin: z.enum(["direct", "mcp", "cli", "schedule"]).optional(),
    now: z.union([time, z.array(time).min(1)]).optional(),
    earlier: z
      .strictObject({
        labels: labelsSchema.optional(),
        day: tallies.optional(),
        session: tallies.optional(),
        in_doubt: z.array(name).optional(),
      })
      .default({}),
    steps: z.array(stepSchema).default([]),
    expect: z
      .strictObject({
        ending: z.enum(["completed", "failed", "unresolved", "ignored", "refused"]).optional(),
        reason: name.optional(),
        response: value.optional(),
        response_contains: name.optional(),
        facts: table.optional(),
        thread: z.string().optional(),
        labels: z.array(name).optional(),
      })
      .default({}),
  })
  .superRefine((test, context) => {
    const { needs, excludes } = rulesFor(test, context);
    for (const key of ["payload", "payload_file", "facts"]) needs(key, "hook");
    excludes("hook", ["caller", "origin"]);
    excludes("payload", ["payload_file", "input", "facts"]);
    excludes("payload_file", ["input", "facts"]);
  });

export type Test = z.output<typeof testSchema>;
export type Step = Test["steps"][number];
export type Earlier = Test["earlier"];
export type Person = z.output<typeof person>;
