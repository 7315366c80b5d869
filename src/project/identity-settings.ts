// The settings that name who may call and who may operate.
import { z } from "zod";
import { isSentInClear } from "../egress/addresses.ts";
import { labelsSchema } from "../protocol/labels-schema.ts";
import { httpUrlSchema } from "../senders/setting-parts.ts";

const WINDOW_SECONDS: Record<string, number> = { second: 1, minute: 60, hour: 3600, day: 86_400 };

const text = z.string().min(1);
/** Several during a rotation. */
const tokens = z.preprocess(
  (written) => (typeof written === "string" ? [written] : written),
  z.array(text).min(1),
);

export const rateLimitSchema = z
  .string()
  .regex(
    /^[1-9]\d{0,8} ?\/ ?(second|minute|hour|day)$/,
    'must be like "600/minute": per second, minute, hour or day',
  )
  .transform((value) => {
    const [requests = "", unit = ""] = value.split("/");
    return { requests: Number(requests), windowSeconds: WINDOW_SECONDS[unit.trim()] as number };
  });

/** An address whose answers decide who someone is, so that whoever could alter them could be anyone. */
export const trustedUrlSchema = httpUrlSchema.refine(
  (url) => !URL.canParse(url) || !isSentInClear(new URL(url)),
  "must start with https://, unless it is on this host",
);

export const callerSettingsSchema = z
  .strictObject({
    token: tokens.optional(),
    jwt: z
      .strictObject({
        jwks_url: trustedUrlSchema,
        issuer: text,
        audience: text,
        subjects: z.array(text).min(1).optional(),
      })
      .optional(),
    agents: z.array(text).min(1),
    rate_limit: rateLimitSchema.optional(),
    labels: labelsSchema.default([]),
  })
  .refine(({ token, jwt }) => token ?? jwt, "needs a token or a jwt");

export const operatorSettingsSchema = z
  .strictObject({
    token: tokens.optional(),
    email: z
      .string()
      .trim()
      .toLowerCase()
      .regex(/^[^@\s]+@[^@\s]+$/, "must be an email address")
      .optional(),
    slack: z
      .string()
      .regex(/^[UW][A-Z0-9]{2,}$/, 'must be a Slack member ID such as "U012AB3CD", and not a name')
      .optional(),
    roles: z.array(text).min(1),
  })
  .refine(({ token, email, slack }) => token ?? email ?? slack, "needs a token, an email or a slack ID");

const bareUrlSchema = trustedUrlSchema.refine(
  (url) => !/[?#]|^\w+:\/\/[^/]*@/.test(url),
  "must have no query, fragment or user name",
);

export const oidcSettingsSchema = z.strictObject({
  issuer: bareUrlSchema.refine(
    (url) => !url.includes("/.well-known/"),
    "must be the issuer itself: leave out /.well-known/ and what follows",
  ),
  client_id: text,
  client_secret: text,
  public_url: bareUrlSchema.transform((url) => new URL(url).href.replace(/\/?$/, "/")),
  roles: z.record(z.string(), z.array(text).min(1)).default({}),
  session_seconds: z.int().min(1).max(2_592_000).default(28_800),
});

/** `public_url` ends in a slash. */
export type OidcSettings = z.output<typeof oidcSettingsSchema>;
export type CallerSettings = z.output<typeof callerSettingsSchema>;
