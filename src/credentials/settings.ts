import { z } from "zod";

const text = z.string().min(1);
const id = z.int().positive();

const endpoint = z.string().refine((written) => {
  const url = URL.parse(written);
  return url !== null && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.hash;
}, "must be an http or https URL, with no user name, password or fragment");

const oauth2 = z.strictObject({
  type: z.literal("oauth2"),
  token_url: endpoint,
  client_id: text,
  client_secret: text,
  // The characters of RFC 6749, section 3.3.
  scopes: z
    .array(
      z.string().regex(/^[!#-[\]-~]+$/, "must be one scope, with no space or quote. List each by itself"),
    )
    .default([]),
  audience: text.optional(),
  client_auth: z.enum(["basic", "post"]).default("basic"),
});

const githubApp = z.strictObject({
  type: z.literal("github_app"),
  app_id: z.union([id, z.string().regex(/^[\w.]+$/, "must be the app's ID or its client ID")]),
  private_key: text,
  installation: z.union([id, z.strictObject({ fact: text })]),
  api_url: endpoint
    .refine((url) => !url.includes("?"), "must have no query")
    .default("https://api.github.com"),
});

export const credentialsSettingsSchema = z.record(
  z.string().regex(/^[\w-]+$/, "must be named with letters, digits, _ and -"),
  z.discriminatedUnion("type", [oauth2, githubApp]),
);

export type OAuth2Settings = z.output<typeof oauth2>;
export type GitHubAppSettings = z.output<typeof githubApp>;
export type CredentialSettings = OAuth2Settings | GitHubAppSettings;
