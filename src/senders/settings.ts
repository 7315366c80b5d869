import { z } from "zod";
import { HOOK_LABELS } from "../protocol/labels.ts";
import { labelsSchema } from "../protocol/labels-schema.ts";
import { durationSchema } from "./duration.ts";
import {
  eventTestSchema,
  factsSchema,
  headerNameSchema,
  httpUrlSchema,
  jsonPathSchema,
  oneOrMore,
} from "./setting-parts.ts";

export const PROVIDER_NAMES = [
  "github",
  "stripe",
  "slack",
  "twilio",
  "standard",
  "shopify",
  "gitlab",
  "pagerduty",
  "linear",
  "sentry",
  "grafana",
  "alertmanager",
  "custom",
] as const;
export type ProviderName = (typeof PROVIDER_NAMES)[number];

const DEFAULT_MAX_BODY_BYTES = 5 * 1024 * 1024;

const secretSchema = z.string().min(1, "The secret is empty.");

const signatureSchema = z.strictObject({
  provider: z.enum(PROVIDER_NAMES),
  secret: oneOrMore(secretSchema),
  tolerance: durationSchema.optional(),
  public_url: httpUrlSchema
    .refine(
      (url) => !/[?#]|^[^/]*\/\/[^/]*@/.test(url),
      "Leave out the query, the fragment and any credentials.",
    )
    .optional(),
  signature_header: headerNameSchema.optional(),
  signature_prefix: z.string().optional(),
  signature_encoding: z.enum(["hex", "base64"]).optional(),
  signature_algorithm: z.enum(["sha1", "sha256", "sha512"]).optional(),
  timestamp_header: headerNameSchema.optional(),
  id_header: headerNameSchema.optional(),
  signed_content: z.string().optional(),
});

const hookSchema = signatureSchema.extend({
  name: z.string().min(1).max(200).optional(),
  path: z
    .string()
    .regex(/^\/[\w.~/-]*$/, 'Write a path such as "/hooks/github": letters, digits and - _ . ~ / only.'),
  agent: z.string().min(1).optional(),
  filter: oneOrMore(eventTestSchema).optional(),
  ignore: oneOrMore(eventTestSchema).optional(),
  facts: factsSchema.default({}),
  labels: labelsSchema.default([...HOOK_LABELS]),
  dedupe: z.enum(["id", "id_and_body"]).optional(),
  dedupe_key: oneOrMore(jsonPathSchema).optional(),
  dedupe_window: durationSchema.optional(),
  coalesce: z.strictObject({ key: oneOrMore(jsonPathSchema), window: durationSchema }).optional(),
  thread: z
    .strictObject({
      key: oneOrMore(oneOrMore(jsonPathSchema)),
      history: z.boolean().default(false),
      when_busy: z.enum(["queue", "supersede"]).default("queue"),
    })
    .optional(),
  payload_fields: oneOrMore(jsonPathSchema).optional(),
  max_body_bytes: z.int().positive().default(DEFAULT_MAX_BODY_BYTES),
  deliver_to: z.strictObject({ url: httpUrlSchema, secret: secretSchema }).optional(),
});

/** One `[[hooks]]` entry. Once parsed, durations are milliseconds and every "one or a list" is a list. */
export const hookSettingsSchema = hookSchema
  .superRefine((settings, context) => report(context, signatureFaults(settings), dedupeFaults(settings)))
  .transform((settings) => ({ ...settings, name: settings.name ?? settings.path }));

/** `[http.webhook_verify]`. */
export const webhookVerifySettingsSchema = signatureSchema.superRefine((settings, context) =>
  report(context, signatureFaults(settings), verifyOnlyFaults(settings)),
);

export type HookSettings = z.output<typeof hookSettingsSchema>;
export type SignatureSettings = z.output<typeof signatureSchema>;

type Fault = [key: string, message: string];

const READ_BY: [keyof SignatureSettings, ProviderName[]][] = [
  ["tolerance", ["stripe", "slack", "standard", "gitlab", "linear", "grafana", "custom"]],
  ["public_url", ["twilio"]],
  ["signature_header", ["grafana", "custom"]],
  ["timestamp_header", ["grafana", "custom"]],
  ["signature_prefix", ["custom"]],
  ["signature_encoding", ["custom"]],
  ["signature_algorithm", ["custom"]],
  ["id_header", ["custom"]],
  ["signed_content", ["custom"]],
];
const UNSIGNED_ID: ProviderName[] = ["github", "twilio", "shopify", "linear"];
const MAY_LACK_ID: ProviderName[] = ["slack", "gitlab", "sentry", "grafana", "alertmanager"];

function report(context: z.RefinementCtx, ...sources: Iterable<Fault>[]): void {
  for (const [key, message] of sources.flatMap((faults) => [...faults])) {
    context.addIssue({ code: "custom", path: [key], message });
  }
}

function* signatureFaults(settings: SignatureSettings): Iterable<Fault> {
  const { provider } = settings;
  for (const [key, readers] of READ_BY) {
    if (settings[key] === undefined || readers.includes(provider)) continue;
    yield [
      key,
      `${key} has no effect with provider "${provider}"; it is for ${readers.join(", ")}. Remove it.`,
    ];
  }
  if (provider === "twilio" && !settings.public_url) {
    yield ["public_url", "Twilio signs the URL that it calls. Set public_url to the URL entered at Twilio."];
  }
  if ((provider === "grafana" || provider === "custom") && settings.tolerance && !settings.timestamp_header) {
    yield ["tolerance", "tolerance has no effect without timestamp_header. Set that, or remove tolerance."];
  }
  if (provider === "custom" && settings.signed_content !== undefined) {
    yield* templateFaults(settings.signed_content, settings);
  }
}

function* templateFaults(template: string, settings: SignatureSettings): Iterable<Fault> {
  const key = "signed_content";
  const used: string[] = template.match(/\{\w*\}/g) ?? [];
  if (used.some((name) => !["{id}", "{timestamp}", "{body}"].includes(name))) {
    yield [key, "signed_content knows only {id}, {timestamp} and {body}."];
  }
  if (!used.includes("{body}"))
    yield [key, "signed_content must hold {body}, or anyone could change the body."];
  if (used.includes("{timestamp}") !== (settings.timestamp_header !== undefined)) {
    yield [key, "{timestamp} and timestamp_header go together: an unsigned timestamp proves nothing."];
  }
  if (used.includes("{id}") && !settings.id_header)
    yield [key, "{id} needs id_header, to say where the id is."];
}

function* dedupeFaults(settings: z.output<typeof hookSchema>): Iterable<Fault> {
  const { provider, id_header } = settings;
  const isCustom = provider === "custom";
  const hasUnsignedId = isCustom ? id_header && !signsId(settings) : UNSIGNED_ID.includes(provider);
  if (settings.dedupe && !hasUnsignedId) {
    yield ["dedupe", "dedupe has an effect only where a signed body comes with an unsigned id. Remove it."];
  }
  const mayLackId = isCustom ? !id_header : MAY_LACK_ID.includes(provider);
  if (settings.dedupe_window && !mayLackId && !settings.dedupe_key) {
    yield [
      "dedupe_window",
      "dedupe_window has no effect here: each delivery has an id, which is kept. Remove it.",
    ];
  }
}

function* verifyOnlyFaults(settings: SignatureSettings): Iterable<Fault> {
  if (settings.provider === "alertmanager") {
    yield ["provider", "Alertmanager signs nothing, so there is nothing to verify. Declare a hook for it."];
  }
  if (settings.provider === "custom" && settings.id_header && !signsId(settings)) {
    yield ["id_header", "id_header has no effect here unless signed_content holds {id}. Remove it."];
  }
}

export function signsId(settings: SignatureSettings): boolean {
  return settings.signed_content?.includes("{id}") ?? false;
}
