import { z } from "zod";
import { credentialsSettingsSchema } from "../credentials/settings.ts";
import { allowPrivateProblem } from "../egress/allow-list.ts";
import { RAW_KEY_PATTERN } from "../journal/keys.ts";
import { providerSettingsSchema } from "../providers/settings.ts";
import { sandboxSettingsSchema } from "../sandbox/settings.ts";
import { headerNameSchema, httpUrlSchema } from "../senders/setting-parts.ts";
import { hookSettingsSchema, webhookVerifySettingsSchema } from "../senders/settings.ts";
import { bindSchema } from "./bindings.ts";
import {
  callerSettingsSchema,
  oidcSettingsSchema,
  operatorSettingsSchema,
  rateLimitSchema,
  trustedUrlSchema,
} from "./identity-settings.ts";

const DAY_SECONDS = 86_400;

const text = z.string().min(1);
const positive = z.int().positive();
const seconds = z.number().positive().max(DAY_SECONDS);
const port = z.int().min(0).max(65_535);
const path = z
  .string()
  .regex(/^\/[\w.~/-]*$/, 'must be a path such as "/webhook", of letters, digits and - _ . ~ /');
const projectFile = z
  .string()
  .regex(/^(?!\/)[^\n\0]{1,255}$/, "must be the path of a file, relative to the project's folder");
const destination = z.strictObject({ url: httpUrlSchema, secret: text });

const slackApprovals = z.strictObject({
  path: path.default("/slack/approvals"),
  channel: z.string().regex(/^[CGD][A-Z0-9]{2,}$/, 'must be a channel ID such as "C0123456", and not a name'),
  bot_token: text,
  signing_secret: text,
  api_url: trustedUrlSchema.default("https://slack.com/api"),
});

const origin = z
  .string()
  .refine((value) => value !== "*", {
    error: 'must not be "*", which would let any site call this server. List each origin',
    abort: true,
  })
  .refine(
    (value) => URL.canParse(value) && new URL(value).origin === value,
    'must be an origin as browsers send it, such as "https://app.example.com": lower case, with no path or final slash',
  );

const routingRule = z
  .strictObject({
    path_prefix: path.optional(),
    header_equals: z.tuple([headerNameSchema, z.string()]).optional(),
    json_field_equals: z.tuple([text, z.union([z.string(), z.number(), z.boolean()])]).optional(),
    agent: text,
  })
  .refine(
    (rule) => [rule.path_prefix, rule.header_equals, rule.json_field_equals].filter(Boolean).length === 1,
    "needs exactly one of path_prefix, header_equals and json_field_equals",
  );

const responseControl = z.strictObject({
  default_status: z.int().min(200).max(299).default(200),
  agent_output_to_json: z.boolean().default(true),
  error_status: z.int().min(400).max(599).default(500),
  echo_input_on_error: z.boolean().default(false),
});

const httpKeys = z.strictObject({
  bind_address: text.default("127.0.0.1"),
  port: port.default(8081),
  path: path.default("/webhook"),
  agent: text.optional(),
  auth_header: text.optional(),
  jwt_public_key_path: text.optional(),
  jwt_issuer: text.optional(),
  jwt_audience: text.optional(),
  max_body_bytes: positive.max(64 * 1024 * 1024).default(65_536),
  concurrency: positive.default(10),
  rate_limit: rateLimitSchema.optional(),
  forward_headers: z.array(headerNameSchema).default([]),
  cors_origins: z.array(origin).default([]),
  audit_enabled: z.boolean().default(true),
  read_timeout_seconds: seconds.default(10),
  shutdown_grace_seconds: seconds.default(30),
  routing_rules: z.array(routingRule).default([]),
  response_control: responseControl.prefault({}),
  webhook_verify: webhookVerifySettingsSchema.optional(),
});
export const HTTP_KEYS = Object.keys(httpKeys.shape);

const JWT_KEYS = ["jwt_public_key_path", "jwt_issuer", "jwt_audience"] as const;
const http = httpKeys.superRefine((settings, context) => {
  const missing = JWT_KEYS.filter((key) => settings[key] === undefined);
  if (missing.length === JWT_KEYS.length) return;
  for (const key of missing) {
    context.addIssue({
      code: "custom",
      path: [key],
      message: `is missing: ${JWT_KEYS.join(", ")} go together`,
    });
  }
});

export const agentSettingsSchema = z.strictObject({
  mode: z.enum(["reason", "script", "gateway"]).default("reason"),
  instructions: projectFile.optional(),
  input_schema: projectFile.optional(),
  output_schema: projectFile.optional(),
  tools: z.array(text).optional(),
  bind: bindSchema.optional(),
  model: text.optional(),
  providers: z
    .array(text)
    .min(1)
    .refine((names) => new Set(names).size === names.length, "must name each provider once")
    .optional(),
  max_iterations: positive.max(1000).default(15),
  timeout_seconds: seconds.default(300),
  tool_timeout_seconds: seconds.default(120),
  max_result_bytes: positive.default(16_384),
  context_tokens: positive.min(512).optional(),
  max_output_tokens: positive.default(16_384),
  max_total_tokens: positive.default(500_000),
  daily_tokens: positive.optional(),
  daily_usd: z.number().positive().max(1_000_000).optional(),
  concurrency: positive.optional(),
  // With a default here, every agent's stored source would change.
  max_history_bytes: z.int().min(0).optional(),
  accept_unenforced: z.boolean().default(false),
});

const privateAddress = z.string().superRefine((entry, context) => {
  const problem = allowPrivateProblem(entry);
  if (problem) context.addIssue(problem);
});

export const settingsSchema = z.strictObject({
  http: http.prefault({}),
  api: z
    .strictObject({
      bind_address: text.default("127.0.0.1"),
      port: port.default(8080),
      oidc: oidcSettingsSchema.optional(),
      public_url: httpUrlSchema.regex(/^[^?#]*$/, "must have no query and no fragment").optional(),
      token: text.optional(),
    })
    .prefault({}),
  providers: z.record(z.string(), providerSettingsSchema).default({}),
  agents: z.record(z.string(), agentSettingsSchema).default({}),
  callers: z.record(z.string(), callerSettingsSchema).default({}),
  operators: z.record(z.string(), operatorSettingsSchema).default({}),
  hooks: z.array(hookSettingsSchema).default([]),
  topics: z.record(z.string(), z.strictObject({ deliver_to: destination.optional() })).default({}),
  approvals: z
    .strictObject({
      notify: destination.optional(),
      slack: slackApprovals.optional(),
      wait_seconds: seconds.default(120),
      park_seconds: z
        .number()
        .positive()
        .max(30 * DAY_SECONDS)
        .default(DAY_SECONDS),
    })
    .prefault({}),
  mcp: z
    .strictObject({
      agents: z.array(text).default([]),
      wait_seconds: seconds.default(25),
      repeat_seconds: seconds.default(120),
      session_idle_seconds: z
        .number()
        .positive()
        .max(30 * DAY_SECONDS)
        .default(3600),
      public_url: httpUrlSchema.regex(/^[^?#]*$/, "must have no query and no fragment").optional(),
    })
    .prefault({}),
  queue: z
    .strictObject({ max_runs: positive.default(10_000), max_bytes: positive.default(2 ** 30) })
    .prefault({}),
  sandbox: sandboxSettingsSchema.prefault({}),
  audit: z
    .strictObject({
      signing_key: text.optional(),
      previous_public_keys: z.array(z.string().regex(RAW_KEY_PATTERN, "must be 64 hex digits")).default([]),
    })
    .prefault({}),
  credentials: credentialsSettingsSchema.default({}),
  egress: z.strictObject({ allow_private: z.array(privateAddress).default([]) }).prefault({}),
  secrets: z.strictObject({ vault_mount: text.default("secret") }).prefault({}),
  store: z
    .strictObject({
      url: text.optional(),
      // A lost waiting call must answer within 15 s.
      lease_seconds: z.number().min(1).max(12).default(10),
      retention_days: z.number().positive().default(90),
    })
    .prefault({}),
});

export type Settings = z.output<typeof settingsSchema>;
export type SettingsInput = z.input<typeof settingsSchema>;
export type HttpSettings = Settings["http"];
export type AgentSettings = z.output<typeof agentSettingsSchema>;
