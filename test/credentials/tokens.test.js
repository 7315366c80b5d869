import { createPrivateKey, randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Tokens } from "../../src/credentials/tokens.ts";
import { createEgress } from "../../src/egress/create-egress.ts";
import { examineProject } from "../../src/project/load.ts";
import { createGrowingRedactor } from "../../src/secrets/growing-redactor.ts";
import { spellingsOf } from "../../src/secrets/spellings.ts";
import { onCleanup } from "../support/cleanup.js";
import { CLIENT, startGitHub, startOAuthServer } from "../support/issuers.js";
import { createProject } from "../support/project.js";

function tokensOf(credential, allowPrivate = ["127.0.0.1"]) {
  const egress = createEgress({ allowPrivate });
  onCleanup(egress.close);
  const clock = { seconds: 0, now: () => clock.seconds * 1000 };
  const redactor = createGrowingRedactor([]);
  const tokens = new Tokens({ credentials: new Map([["it", credential]]), egress, redactor, clock });
  const at = async (seconds, facts = {}) => {
    clock.seconds = seconds;
    return (await tokens.borrow("it", facts)).token;
  };
  return { tokens, at };
}

const client = ({ url }, more) => ({
  type: "oauth2",
  token_url: `${url}/token`,
  scopes: [],
  ...CLIENT,
  ...more,
});
const grant = (more) => ({ body: { access_token: "a-good-token", token_type: "bearer", ...more } });

test("a token is renewed before it expires, and outlasts an outage only until then", async () => {
  const issuer = await startOAuthServer();
  const { at } = tokensOf(client(issuer, { client_auth: "post", audience: "crm" }));
  expect([await at(0), await at(3299), await at(3300)]).toEqual([0, 0, 1].map((n) => issuer.issued[n]));
  expect(issuer.requests[0].body).toContain("audience=crm");
  issuer.before = () => ({ status: 503 });
  expect([await at(6600), await at(6601), await at(6899)]).toEqual(Array(3).fill(issuer.issued[1]));
  expect(issuer.requests).toHaveLength(4);
  await expect(at(6900)).rejects.toMatchObject({ code: "tool_unavailable" });
  issuer.before = () => grant({ expires_in: "10", id_token: "not.for.us" });
  expect([await at(7000), await at(7007)]).toEqual(Array(2).fill("a-good-token"));
  issuer.before = undefined;
  expect(await at(7008)).toBe(issuer.issued[2]);
});

test("a late refusal of the old token does not discard the new one", async () => {
  const issuer = await startOAuthServer();
  const { tokens, at } = tokensOf(client(issuer));
  const [early, late] = await Promise.all([tokens.borrow("it", {}), tokens.borrow("it", {})]);
  early.reject();
  const renewed = await at(0);
  late.reject();
  expect(await at(0)).toBe(renewed);
  expect(issuer.issued).toEqual([early.token, renewed]);
});

test("each failure of a token endpoint has its code and its fix, in our own words", async () => {
  const issuer = await startOAuthServer();
  for (const [settings, reply, code, cause] of [
    [{ secret: "s3cret-wrong" }, undefined, "tool_unauthorized", "invalid_client. Check client_id"],
    [{ scopes: ["orders.read", "all"] }, undefined, "tool_unauthorized", "Check scopes"],
    [{ token_url: issuer.url }, undefined, "tool_misconfigured", "HTTP 404. Check token_url"],
    [{}, { status: 429 }, "tool_rate_limited", "too many"],
    [{}, "drop", "tool_unavailable", "without a valid answer"],
    [{}, { status: 307, headers: { location: "/token" } }, "tool_misconfigured", "redirect"],
    [{}, { body: "<p>s3cret" }, "tool_misconfigured", "no valid bearer token"],
    [{}, grant({ token_type: "DPoP" }), "tool_misconfigured", "no valid bearer token"],
    [{}, grant({ access_token: "s3cret\r\nx: y" }), "tool_misconfigured", "visible ASCII"],
  ]) {
    issuer.before = () => reply;
    const error = await tokensOf(client(issuer, settings))
      .at(0)
      .catch((thrown) => thrown);
    expect(error).toMatchObject({ code, message: expect.stringContaining(cause) });
    expect(error.message).not.toContain("s3cret");
  }
  await expect(tokensOf(client(issuer), []).at(0)).rejects.toMatchObject({ code: "egress_denied" });
});

test("a GitHub App asks only for a numbered installation, and reads GitHub's refusals", async () => {
  const github = await startGitHub();
  const key = createPrivateKey(github.pem);
  const app = { type: "github_app", app_id: 123, key, api_url: `${github.url}/api/v3/` };
  const { at } = tokensOf({ ...app, installation: { fact: "id" } });
  for (const id of [undefined, "1/../2", -1, { unusable_fact: "x" }])
    await expect(at(0, { id })).rejects.toThrow('the fact "id"');
  expect(github.requests).toEqual([]);
  await expect(at(0, { id: 3 })).rejects.toThrow("has that installation");
  await expect(tokensOf({ ...app, app_id: 9, installation: 1 }).at(0)).rejects.toThrow("Check app_id");
  const tokens = [await at(0, { id: 1 }), await at(3000, { id: "1" }), await at(3400, { id: 1 })];
  expect(tokens).toEqual([0, 0, 1].map((n) => github.issued[n]));
  github.before = () => ({ status: 403, headers: { "retry-after": "7" } });
  await expect(at(0, { id: 2 })).rejects.toMatchObject({ code: "tool_rate_limited", retryAfterSeconds: 7 });
  github.before = () => ({
    status: 403,
    headers: { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "30" },
  });
  await expect(at(0, { id: 2 })).rejects.toMatchObject({ code: "tool_rate_limited", retryAfterSeconds: 30 });
});

test("the redactor forgets old tokens, but never one in use, nor a lasting secret", () => {
  const redactor = createGrowingRedactor(["a-lasting-secret"]);
  const mint = () => `eyJhbGciOiJSUzI1NiJ9.${randomBytes(6000).toString("base64")}`;
  const [inUse, released, ...later] = Array.from({ length: 100 }, mint);
  redactor.holdToken(inUse);
  for (const token of [released, ...later, "short1"]) redactor.holdToken(token)();
  for (const token of [inUse, later.at(-1), later.at(-10), "short1", "a-lasting-secret"]) {
    for (const spelling of new Set(spellingsOf(token)))
      expect(redactor.json({ said: `<${spelling}>` })).toEqual({ said: "<[REDACTED]>" });
  }
  expect(redactor.text(released)).toBe(released);
});

test("faults in the settings are found at load", async () => {
  const oauth2 = {
    type: "oauth2",
    token_url: "https://id.example.com",
    client_id: "a",
    client_secret: "s3cret-1",
  };
  const app = {
    type: "github_app",
    app_id: 1,
    private_key: "/keys/s3cret.pem",
    installation: { fact: "id" },
  };
  const faultsOf = async (credentials) => {
    const { dir } = await createProject({ settings: { credentials, agents: { clerk: { mode: "script" } } } });
    const { diagnostics } = await examineProject({ dir, env: { HTTPS_PROXY: "socks5://me:s3cret@proxy" } });
    const text = diagnostics.map(({ message }) => message).join("\n");
    expect(text).not.toContain("s3cret");
    return text;
  };
  const shapes = await faultsOf({ a: { ...oauth2, scopes: ["a b"], token_url: "id" }, b: { type: "saml" } });
  for (const cause of ["must be one scope", "token_url must be", "credentials.b.type", "HTTPS_PROXY must be"])
    expect(shapes).toContain(cause);
  const values = await faultsOf({
    app,
    a: { ...oauth2, token_url: "http://id", client_secret: "env://GONE" },
  });
  for (const cause of ["not its path", 'fact named "id"', "GONE is not set", "unencrypted. Use https"])
    expect(values).toContain(cause);
});
