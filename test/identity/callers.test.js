import { randomUUID } from "node:crypto";
import { beforeAll, expect, test } from "vitest";
import { startModel } from "../support/peers.js";
import { createProject, PLAIN_AGENT } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";
import { startIssuer } from "./issuer.js";

let issuer;
let model;
let project;
let server;
let firstKey;

const as = (token, options) =>
  server.call(undefined, { ...options, headers: { authorization: `Bearer ${token}` } });
const reload = async (change = {}) => {
  project.deploy(change);
  expect((await server.api("/api/v1/reload", { method: "POST" })).status).toBe(200);
};

beforeAll(async () => {
  [issuer, model] = [await startIssuer(), await startModel([{ text: "Done." }])];
  firstKey = await issuer.addKey("RS256");
  project = await createProject({
    settings: {
      http: { routing_rules: [{ path_prefix: "/other", agent: "other" }] },
      callers: {
        billing: { token: "billing-first", agents: ["clerk"] },
        slow: { token: "slow-callers-token", agents: ["clerk"], rate_limit: "1/hour" },
        banned: { token: "banned-callers-token", agents: ["clerk"] },
        ci: { jwt: { ...issuer.settings, subjects: ["deploy", "lint"] }, agents: ["clerk"] },
      },
    },
    files: {
      "agents/clerk.symbi": PLAIN_AGENT,
      "agents/other.symbi": PLAIN_AGENT.replace("clerk", "other"),
      "policies/main.cedar":
        'forbid (principal, action, resource) when { context.caller == "caller:banned" };',
    },
  });
  server = await up(project, { env: model.env });
});

test("a caller reaches only its own agents, under its own name and limit", async () => {
  const refused = await as("billing-first", { path: "/other" });
  expect(refused).toMatchObject({ status: 403, body: { code: "forbidden", effects: "none" } });
  expect(model.requests).toEqual([]);
  expect((await as("billing-first", { key: refused.key })).body).toMatchObject({
    agent: "clerk",
    replayed: false,
  });
  expect((await server.api(`/api/v1/invocations/${refused.key}`)).body.caller).toBe("caller:billing");
  expect((await as("banned-callers-token")).body.reason).toBe("policy_denied");
  const statuses = [];
  for (const token of ["slow-callers-token", "slow-callers-token", "billing-first"])
    statuses.push((await as(token)).status);
  expect(statuses).toEqual([200, 429, 200]);
});

test("a JWT of each algorithm is accepted, and each subject owns its keys", async () => {
  const keys = [firstKey, await issuer.addKey("ES256"), await issuer.addKey("EdDSA")];
  const key = randomUUID();
  for (const each of keys) expect((await as(await issuer.sign(each), { key })).status).toBe(200);
  expect((await as(await issuer.sign(firstKey, { sub: "lint" }), { key })).body.code).toBe("conflict");
  const forged = { ...(await issuer.addKey("RS256", false)), kid: firstKey.kid };
  for (const [token, says] of [
    [issuer.sign(firstKey, { sub: "stranger" }), /sub claim/],
    [issuer.sign(firstKey, { iss: "https://elsewhere.example.com" }), /iss claim/],
    [issuer.sign(firstKey, { aud: "another" }), /aud claim/],
    [issuer.sign(firstKey, { exp: 1 }), /expired/],
    [issuer.sign(forged), /signature/],
    [issuer.sign({ ...forged, kid: "unknown" }), /match no key/],
    [issuer.sign({ alg: "HS256", kid: firstKey.kid, privateKey: Buffer.alloc(32) }), /alg must be/],
  ])
    expect((await as(await token)).body).toMatchObject({
      code: "unauthorized",
      detail: expect.stringMatching(says),
    });
});

test("a token and a key rotate under load, with no failure and no conflict", async () => {
  const current = { token: "billing-first", jwt: await issuer.sign(firstKey) };
  const sent = [];
  let isRotating = true;
  const load = Object.keys(current).map(async (kind) => {
    while (isRotating) sent.push({ kind, with: current[kind], ...(await as(current[kind])) });
  });
  const allHaveUsedTheirs = () =>
    until(() => Object.values(current).every((token) => sent.some((each) => each.with === token)));
  await allHaveUsedTheirs();
  const old = { ...current };
  const nextKey = await issuer.addKey("RS256");
  await reload({ settings: { callers: { billing: { token: ["billing-first", "billing-second"] } } } });
  Object.assign(current, { token: "billing-second", jwt: await issuer.sign(nextKey) });
  await allHaveUsedTheirs();
  issuer.published = issuer.published.filter(({ kid }) => kid !== firstKey.kid);
  await reload({ settings: { callers: { billing: { token: "billing-second" } } } });
  const before = sent.length;
  await until(() => sent.length > before + 4);
  isRotating = false;
  await Promise.all(load);

  expect(new Set(sent.map(({ status }) => status))).toEqual(new Set([200]));
  for (const [kind, token] of Object.entries(old)) {
    const { key } = sent.find((each) => each.with === token);
    expect((await as(current[kind], { key })).body.replayed).toBe(true);
    expect((await as(token)).status).toBe(401);
  }
  firstKey = nextKey;
});

test("while the keys' address is down, known keys work and unknown ones may be retried", async () => {
  issuer.isDown = true;
  await reload();
  expect((await as(await issuer.sign(firstKey))).status).toBe(200);
  const token = await issuer.sign(await issuer.addKey("ES256"));
  const asked = issuer.requests.length;
  const replies = await Promise.all(Array.from({ length: 20 }, () => as(token)));
  for (const { body } of replies)
    expect(body).toMatchObject({ code: "unavailable", retryable: true, effects: "none" });
  expect(issuer.requests.length - asked).toBeLessThan(10);
  issuer.isDown = false;
  expect((await as(token, { key: replies[0].key })).body.replayed).toBe(false);
});

test("whatever could mean two people, or nobody, is an error at load", async () => {
  const jwt = { jwks_url: "https://id.example.com/keys", issuer: "i", audience: "a" };
  const check = async (settings, files) => {
    const { dir } = await createProject({ settings, files });
    const { json } = await sekisho(["check", "--json", "--project", dir]);
    return json.problems.filter(({ severity }) => severity === "error").map(({ message }) => message);
  };
  const errors = await check(
    {
      callers: {
        a: { token: "shared-token", agents: ["clark"], jwt },
        b: { token: ["own-token-1", "shared-token"], agents: ["clerk"], jwt: { ...jwt, subjects: ["x"] } },
      },
      operators: {
        ada: { token: "own-token-1", email: "Ada@example.com", roles: ["admin"] },
        "api-token": { email: "ada@example.com", roles: ["admin"] },
      },
    },
    { "policies/a.cedar": 'forbid (principal == Operator::"adda", action == Action::"approve", resource);' },
  );
  for (const says of [
    /callers.b.token equals callers.a.token/,
    /operators.ada.token equals callers.b.token, so a caller could approve/,
    /could be both callers.b and callers.a/,
    /email equals operators.ada.email/,
    /is not api-token/,
    /No agent is named "clark"/,
    /no operator Operator::"adda"/,
  ])
    expect(errors).toContainEqual(expect.stringMatching(says));
  const plain = {
    callers: { a: { agents: ["clerk"], jwt: { ...jwt, jwks_url: "http://id.example.com/keys" } } },
  };
  expect(await check(plain)).toEqual([expect.stringContaining("must start with https://")]);
});
