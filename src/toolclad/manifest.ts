import { z } from "zod";
import { labelsSchema } from "../protocol/labels-schema.ts";
import { headerName } from "../system/header-name.ts";
import { STYLES } from "./styles.ts";

const MAX_TIMEOUT_SECONDS = 86_400;
const LARGEST_OUTPUT_BYTES = 64 * 1024 * 1024;

const int64 = z.union([z.int(), z.bigint()]);
const scalar = z.union([z.string(), z.number(), z.bigint(), z.boolean()]);
const count = z.int().min(1);
const statuses = z.array(z.int().min(200).max(599));

export const headerNameSchema = headerName("is not a header name");
export const variableNameSchema = z.string().regex(/^[A-Za-z_]\w*$/, "is not a variable name");

/** The keys that an argument and a custom type share. */
export const constraintsSchema = z.strictObject({
  description: z.string().optional(),
  allowed: z.array(z.string()).min(1).optional(),
  pattern: z.string().optional(),
  min: z.union([z.number(), z.bigint()]).optional(),
  max: z.union([z.number(), z.bigint()]).optional(),
  min_float: z.number().optional(),
  max_float: z.number().optional(),
  clamp: z.boolean().optional(),
  schemes: z.array(z.string().toLowerCase()).min(1).optional(),
  scope_check: z.boolean().optional(),
  block_internal: z.boolean().optional(),
  allow_whitespace: z.boolean().optional(),
  allow_leading_dash: z.boolean().optional(),
  schema: z.union([z.string(), z.record(z.string(), z.unknown())]).optional(),
  style: z.enum(STYLES).optional(),
  sanitize: z.array(z.literal("injection")).optional(),
});

const argumentSchema = constraintsSchema.extend({
  type: z.string(),
  position: int64.optional(),
  required: z.boolean().default(false),
  default: z.unknown().optional(),
  feeds_decision: z.boolean().optional(),
});

const toolSchema = z.strictObject({
  name: z
    .string()
    .regex(
      /^[A-Za-z_][\w-]{0,63}$/,
      "must be up to 64 letters, digits, _ or -, and start with a letter, so that every provider accepts it",
    ),
  version: z.string().min(1),
  description: z.string().min(1),
  binary: z.string().optional(),
  timeout_seconds: z.number().positive().max(MAX_TIMEOUT_SECONDS).optional(),
  risk_tier: z.enum(["info", "low", "medium", "high", "critical"]).default("low"),
  human_approval: z.boolean().default(false),
  effect: z.enum(["read", "idempotent", "write"]).optional(),
  idempotency_seconds: z.number().positive().optional(),
  returns: labelsSchema.default([]),
  outbound: z.boolean().optional(),
  dispatch: z.enum(["exec", "callback"]).optional(),
  mode: z.literal("oneshot").optional(),
  network_egress: z.boolean().optional(),
  allow_interpreter: z.boolean().optional(),
  cedar: z.strictObject({ resource: z.string().min(1), action: z.string().min(1) }).optional(),
  evidence: z
    .strictObject({
      output_dir: z.string().optional(),
      capture: z.boolean().default(true),
      hash: z.literal("sha256").optional(),
      screenshots: z.boolean().optional(),
    })
    .optional(),
  limits: z
    .strictObject({
      nproc: count.optional(),
      nofile: count.optional(),
      fsize_bytes: count.optional(),
      address_space_bytes: count.optional(),
      cpu_seconds: count.optional(),
    })
    .optional(),
});

const commandSchema = z.strictObject({
  exec: z.array(z.string()).min(1).optional(),
  template: z.string().optional(),
  executor: z.string().min(1).optional(),
  defaults: z.record(z.string(), scalar).default({}),
  mappings: z.record(z.string(), z.record(z.string(), z.string())).default({}),
  conditionals: z.record(z.string(), z.strictObject({ when: z.string(), template: z.string() })).default({}),
  end_of_options: z.literal("--").optional(),
  env: z.record(variableNameSchema, z.string()).default({}),
});

const httpSchema = z.strictObject({
  method: z
    .string()
    .toUpperCase()
    .pipe(z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]))
    .default("GET"),
  url: z.string(),
  headers: z.record(headerNameSchema, z.string()).default({}),
  body_template: z.string().optional(),
  send_omitted: z.boolean().default(false),
  success_status: statuses.default([]),
  error_status: statuses.default([]),
  success_when: z.strictObject({ json_path: z.string(), equals: scalar }).optional(),
  response_headers: z.array(headerNameSchema).default([]),
  capability: z.string().optional(),
});

const outputSchema = z.strictObject({
  format: z.enum(["text", "json", "jsonl", "csv", "xml"]).optional(),
  parser: z.string().min(1).optional(),
  envelope: z.boolean().default(true),
  schema: z.record(z.string(), z.unknown()).optional(),
  max_bytes: count.max(LARGEST_OUTPUT_BYTES).default(8 * 1024 * 1024),
});

const textOrTexts = z.union([z.string(), z.array(z.string()).min(1)], "must be text, or a list of texts");

const confirmSchema = z.strictObject({
  tool: z.string().min(1),
  arguments: z.record(z.string(), z.unknown()).default({}),
  found_when: z.strictObject({
    json_path: z.string(),
    equals: textOrTexts.exactOptional(),
    contains: textOrTexts.exactOptional(),
  }),
});

const argumentNameSchema = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, "must be named with up to 64 letters, digits, _ or -, a letter first");

export const manifestSchema = z.strictObject({
  tool: toolSchema,
  args: z.record(argumentNameSchema, argumentSchema).default({}),
  command: commandSchema.optional(),
  http: httpSchema.optional(),
  mcp: z
    .strictObject({
      server: z.string().min(1),
      tool: z.string().min(1),
      pin: z
        .string()
        .regex(/^sha256:[0-9a-f]{64}$/, "must be the hash that sekisho tools import mcp writes")
        .optional(),
      field_map: z.record(z.string(), z.string().min(1)).default({}),
    })
    .optional(),
  filesystem: z
    .strictObject({
      read: z.array(z.string().min(1)).default([]),
      create: z.array(z.string().min(1)).default([]),
      max_file_bytes: count.optional(),
    })
    .optional(),
  output: outputSchema.prefault({}),
  confirm: confirmSchema.optional(),
});

export type Manifest = z.infer<typeof manifestSchema>;
export type Constraints = z.infer<typeof constraintsSchema>;
export type ArgumentTable = z.infer<typeof argumentSchema>;
export type CommandTable = z.infer<typeof commandSchema>;
export type ConfirmTable = z.infer<typeof confirmSchema>;
export type HttpTable = z.infer<typeof httpSchema>;
