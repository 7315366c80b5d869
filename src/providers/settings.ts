import { z } from "zod";

const text = z.string().min(1);
const dollars = z.number().min(0).max(1_000_000);

/** Dollars for a million tokens. Tokens that are read from or written to a cache cost `input` by default. */
const priceSchema = z.strictObject({
  input: dollars,
  cached_input: dollars.optional(),
  cache_write: dollars.optional(),
  output: dollars,
});
export type Price = z.output<typeof priceSchema>;

export function isBaseUrl(written: string): boolean {
  const url = URL.parse(written);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password;
}

export const providerSettingsSchema = z.strictObject({
  api: z.enum(["anthropic", "responses", "chat"]),
  base_url: z
    .string()
    .refine(isBaseUrl, "must be an http or https URL with no user name or password")
    .optional(),
  api_key: text.optional(),
  model: text,
  price: priceSchema.optional(),
  timeout_seconds: z.number().positive().max(86_400).optional(),
});
export type ProviderSettings = z.output<typeof providerSettingsSchema>;
export type Api = ProviderSettings["api"];
