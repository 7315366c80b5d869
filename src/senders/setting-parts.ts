import { z } from "zod";
import { compareNumbers } from "../protocol/decimal.ts";
import { ExactNumber } from "../protocol/json.ts";
import { headerName } from "../system/header-name.ts";
import { jsonPathFault } from "../system/json-path.ts";

/** One item or a list of them, parsed to a list. Unlike a union, it reports the item's own faults. */
export function oneOrMore<Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> {
  return z.preprocess(
    (written) => (Array.isArray(written) || written === undefined ? written : [written]),
    z
      .array(item, "This key is missing. Give it one value or a list.")
      .min(1, "The list is empty. Give it an item, or remove the key."),
  );
}

export const headerNameSchema = headerName('Write a header name, such as "X-Signature".');

export const jsonPathSchema = z.string().superRefine((text, context) => {
  const fault = jsonPathFault(text);
  if (fault) context.addIssue(`This is no valid JSONPath: ${fault}. Write one such as "$.issue.number".`);
});

export const httpUrlSchema = z.url({ protocol: /^https?$/, error: "Write a full http:// or https:// URL." });

const scalarSchema = z.preprocess(
  plainScalar,
  z.union([z.string(), z.number(), z.boolean()], "Write a string, a number or a boolean."),
);

/** A number that a double cannot hold becomes its digits, and a test takes text to equal what it spells. */
function plainScalar(written: unknown): unknown {
  if (typeof written === "bigint") return String(written);
  if (!(written instanceof ExactNumber)) return written;
  const rounded = Number(written.digits);
  return compareNumbers(written, rounded) === 0 ? rounded : written.digits;
}

export const eventTestSchema = z
  .strictObject({
    json_path: jsonPathSchema.optional(),
    equals: oneOrMore(scalarSchema).optional(),
    contains: oneOrMore(scalarSchema).optional(),
    exists: z.boolean().optional(),
    header_equals: z
      .tuple(
        [headerNameSchema, oneOrMore(z.string())],
        'Write a name and a value: ["X-GitHub-Event", "issues"].',
      )
      .optional(),
  })
  .superRefine(({ json_path, header_equals, equals, contains, exists }, context) => {
    const comparisons = [equals, contains, exists].filter((given) => given !== undefined).length;
    if ((json_path === undefined) === (header_equals === undefined)) {
      context.addIssue(
        "A test takes either json_path or header_equals. To require both, write a list of tests.",
      );
    } else if (header_equals && comparisons > 0) {
      context.addIssue("equals, contains and exists go with json_path, not with header_equals.");
    } else if (!header_equals && comparisons === 0) {
      context.addIssue("A json_path test needs equals, contains or exists.");
    } else if (exists === false && comparisons > 1) {
      context.addIssue("With exists = false, equals and contains can never hold. Remove one of them.");
    }
  });

export const factsSchema = z
  .record(
    z.string(),
    z.strictObject({
      json_path: oneOrMore(jsonPathSchema),
      type: z.enum(["string", "integer", "boolean"]),
      optional: z.boolean().default(false),
    }),
  )
  .superRefine((facts, context) => {
    for (const name of Object.keys(facts).filter((name) => !/^[A-Za-z]\w*$/.test(name))) {
      const message = "A fact's name starts with a letter and holds only letters, digits and underscores.";
      context.addIssue({ code: "custom", path: [name], message });
    }
  });

export type EventTest = z.output<typeof eventTestSchema>;
export type FactsSettings = z.output<typeof factsSchema>;
