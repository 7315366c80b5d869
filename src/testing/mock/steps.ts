import { CATALOGUE, type CatalogueEntry, PROBLEM_CODES, type ProblemCode } from "../../problems/catalogue.ts";
import { FAILURE_REASONS, type FailureReason } from "../../problems/failure-reasons.ts";
import { EFFECTS, type Effects } from "../../problems/problem.ts";
import type { Json } from "../../protocol/json.ts";
import { didYouMean } from "../../protocol/suggest.ts";

/** The replies that are in no catalogue. */
export const OTHER_REPLIES = {
  completed: "200, a completed run",
  accepted: "202, a queued run",
  cancelling: "202, a stored cancel",
  html: "502, a proxy's HTML page",
  empty: "500, an empty body",
  broken_json: "500, a problem that is cut short",
  vague: '400, {"error":"invalid input"}',
  drop: "no reply: the connection is closed",
};
export type MockReplyName = ProblemCode | keyof typeof OTHER_REPLIES;

export interface MockReply {
  reply: MockReplyName;
  /** For a retryable code. */
  retry_after_seconds?: number;
  /** For any code. */
  effects?: Effects;
  /** For `failed`. */
  reason?: FailureReason;
  /** For `completed`. */
  response?: Json;
  /** For `html`, `empty`, `broken_json` and `vague`. */
  status?: number;
}

/** A reply's name, with options as in a URL (`rate_limited?retry_after_seconds=3`), or an object. */
export type MockStep = MockReplyName | `${MockReplyName}?${string}` | MockReply;

type Parsed = { ok: true; step: MockReply } | { ok: false; message: string };

const NAMES: string[] = [...PROBLEM_CODES, ...Object.keys(OTHER_REPLIES)];
const NUMERIC = ["retry_after_seconds", "status"];
const between = (least: number, most: number): Rule => ({
  wanted: `a whole number from ${least} to ${most}`,
  holds: (value) => Number.isInteger(value) && Number(value) >= least && Number(value) <= most,
});
const oneOf = (values: readonly unknown[]): Rule => ({
  wanted: `one of ${values.join(", ")}`,
  holds: (value) => values.includes(value),
});

interface Rule {
  wanted: string;
  holds(value: unknown): boolean;
}

export function parseStep(given: string | MockReply): Parsed {
  const step = typeof given === "string" ? fromText(given) : given;
  const { reply, ...options } = step;
  if (!NAMES.includes(reply)) {
    const message = `The mock has no reply of that name.${didYouMean(String(reply), NAMES)} sekisho mock --list shows them all.`;
    return { ok: false, message };
  }
  const rules = rulesOf(reply);
  for (const [name, value] of Object.entries(options)) {
    const rule = rules.get(name);
    if (value === undefined || rule?.holds(value)) continue;
    const taken = rules.size > 0 ? `only ${[...rules.keys()].join(" and ")}` : "no options";
    const message = rule
      ? `For ${reply}, ${name} must be ${rule.wanted}.`
      : `The reply ${reply} takes ${taken}.`;
    return { ok: false, message };
  }
  return { ok: true, step };
}

function fromText(text: string): MockReply {
  const [reply = ""] = text.split("?", 1);
  const options = Array.from(new URLSearchParams(text.slice(reply.length)), ([name, value]) => [
    name,
    NUMERIC.includes(name) ? Number(value) : value,
  ]);
  return { ...Object.fromEntries(options), reply };
}

function rulesOf(reply: MockReplyName): Map<string, Rule> {
  if (reply === "completed") return new Map([["response", { wanted: "JSON", holds: () => true }]]);
  if (reply === "accepted" || reply === "cancelling" || reply === "drop") return new Map();
  if (Object.hasOwn(OTHER_REPLIES, reply)) return new Map([["status", between(200, 599)]]);
  const entry: CatalogueEntry = CATALOGUE[reply as ProblemCode];
  const rules = new Map([["effects", oneOf(EFFECTS)]]);
  if (entry.waitSeconds) rules.set("retry_after_seconds", between(1, 86_400));
  if (reply === "failed") rules.set("reason", oneOf(Object.keys(FAILURE_REASONS)));
  return rules;
}
