import type { FieldError } from "../problems/problem.ts";
import type { Json, JsonText } from "../protocol/json.ts";
import { MAX_JSON_DEPTH, parseJson } from "../protocol/parse-json.ts";
import { MAX_REPLY_VALUES } from "../providers/calls.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { JsonSchema } from "../system/json-schema/compile.ts";
import { closedBytes, closedIfLarge, opened } from "../system/large-json.ts";
import { heavyJob } from "../system/pool/heavy-job.ts";

type CheckedAnswer =
  | { kind: "fits"; value: Json | JsonText }
  | { kind: "misses"; errors: FieldError[] }
  | { kind: "not_json"; message: string };

export const checkAnswer = heavyJob(
  "run/check-answer#checkAnswer",
  (text: string, schema: JsonSchema, redactor: Redactor): CheckedAnswer => {
    const parsed = parseJson(text, MAX_JSON_DEPTH, MAX_REPLY_VALUES);
    if (!parsed.ok) return { kind: "not_json", message: parsed.message };
    // Escapes can spell a secret that the reply's text did not show.
    const value = redactor.json(parsed.value);
    const errors = schema.check(value);
    return errors.length > 0 ? { kind: "misses", errors } : { kind: "fits", value: closedIfLarge(value) };
  },
  (...[text]) => text.length,
);

export const checkValue = heavyJob(
  "run/check-answer#checkValue",
  (value: Json | JsonText, schema: JsonSchema): FieldError[] => schema.check(opened(value)),
  (...[value]) => closedBytes(value),
);
