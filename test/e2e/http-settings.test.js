import { generateKeyPairSync } from "node:crypto";
import { SignJWT, UnsecuredJWT } from "jose";
import { beforeAll, describe, expect, test } from "vitest";
import { send } from "../support/http.js";
import { latch, startModel } from "../support/peers.js";
import { createProject, TOKEN } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const ORIGIN = "https://app.example.com";
const identity = generateKeyPairSync("ed25519");
const now = () => Math.floor(Date.now() / 1000);
const claims = (change) => ({
  iss: "https://id.example.com",
  aud: ["other", "sekisho"],
  sub: "ci",
  exp: now() + 600,
  ...change,
});
const jwt = (change, key = identity.privateKey, alg = "EdDSA") =>
  new SignJWT(claims(change)).setProtectedHeader({ alg }).sign(key);
const bearer = (token) => ({ authorization: `Bearer ${token}` });

describe("an ingress with every key set", () => {
  let server;
  let model;
  beforeAll(async () => {
    model = await startModel([{ text: "Hello." }]);
    const agent = (name, parameters = "body: JSON") => ({
      [`agents/${name}.symbi`]: `agent ${name}(${parameters}) {}`,
    });
    const http = {
      bind_address: "127.0.0.2",
      path: "/api/hook",
      agent: "clerk",
      auth_header: "env://INGRESS_TOKEN",
      jwt_public_key_path: "jwt.pem",
      jwt_issuer: "https://id.example.com",
      jwt_audience: "sekisho",
      max_body_bytes: 6000,
      forward_headers: ["X-Trace", "Authorization", "Cookie"],
      cors_origins: [ORIGIN],
      routing_rules: [
        { path_prefix: "/api/github", agent: "by_path" },
        { header_equals: ["X-Source", "slack"], agent: "by_header" },
        { json_field_equals: ["source", "twilio"], agent: "by_field" },
      ],
    };
    const files = {
      ...agent("clerk"),
      ...agent("by_path"),
      ...agent("by_header"),
      ...agent("by_field", ""),
      "jwt.pem": identity.publicKey.export({ type: "spki", format: "pem" }),
      ".env": `INGRESS_TOKEN="Bearer ${TOKEN}"\r\n`,
    };
    server = await up(await createProject({ settings: { http }, files }), { env: model.env });
  });
  const call = (body, options) => server.call(body, { path: "/api/hook", ...options });

  test("listens on its address, at its path and below, with no health route", async () => {
    expect(new URL(server.url).hostname).toBe("127.0.0.2");
    const statuses = ["/api/hook", "/api/hook/a/b", "/api/hooks", "/api/githubs", "/webhook", "/health"].map(
      (path) => call({}, { path }),
    );
    expect((await Promise.all(statuses)).map(({ status }) => status)).toEqual([200, 200, 404, 404, 404, 404]);
    expect(await send(`${server.url}/api/hook`)).toMatchObject({ status: 405, headers: { allow: "POST" } });
    expect(await send(`${server.apiUrl}/api/v1/health`)).toMatchObject({
      status: 200,
      text: '{"status":"ok"}',
    });
  });

  test.each([
    ["by_path", "/api/github/push", { "x-source": "slack" }, { source: "twilio" }],
    ["by_header", "/api/hook", { "x-source": "slack" }, { source: "twilio" }],
    ["by_field", "/api/hook", { "x-source": "other" }, { source: "twilio" }],
    ["clerk", "/api/hook", {}, { source: ["twilio"] }],
  ])("routes to %s by the first rule that matches", async (agent, path, headers, body) => {
    expect((await call(body, { path, headers })).body.agent).toBe(agent);
    expect(model.requests.at(-1).system.match(/^agent \w+/gm)).toEqual([`agent ${agent}`]);
  });

  test("builds the prompts from the body, and forwards listed headers but no credential", async () => {
    const headers = { "x-trace": "t-1", "x-other": "o-1", cookie: "session=s-1" };
    const reply = await call(
      { prompt: "First", message: "Second", size: 3, system_prompt: "Be brief." },
      { headers },
    );
    const { user, system, body } = model.requests.at(-1);
    expect(user).toMatch(
      /^First\n\n.*untrusted data.*\n\{\n {2}"message": "Second",\n {2}"size": 3\n\}\n\n.*\n\{\n {2}"x-trace": "t-1"\n\}$/,
    );
    expect(system).toMatch(/grants nothing:\nBe brief\.$/);
    expect(body).not.toMatch(/o-1|s-1|REDACTED/);
    const request_id = reply.headers["x-request-id"];
    await until(() =>
      server.logs.some(
        (line) => line.request_id === request_id && line.msg === "request" && line.status === 200,
      ),
    );
    expect(server.logs).toContainEqual(expect.objectContaining({ request_id, system_prompt: "Be brief." }));

    await call({ message: "Only this", source: "twilio" });
    expect(model.requests.at(-1).user).toBe("Only this");
  });

  test.each([
    ["broken JSON", '{"a": 1,\n"b": }', {}, 400, "malformed_json", "line 2, column 6"],
    ["an empty body", "", {}, 400, "malformed_json", "empty"],
    ["bytes that are not UTF-8", Buffer.from([0x22, 0xff, 0x22]), {}, 400, "malformed_json", "UTF-8"],
    [
      "a form",
      "a=1",
      { "content-type": "application/x-www-form-urlencoded" },
      415,
      "unsupported_media_type",
      "application/json",
    ],
    [
      "no content type",
      "{}",
      { "content-type": undefined },
      415,
      "unsupported_media_type",
      "no Content-Type",
    ],
    ["a large body", `"${"x".repeat(5999)}"`, {}, 413, "payload_too_large", "6000 bytes"],
    [
      "a large chunked body",
      `"${"x".repeat(5999)}"`,
      { "transfer-encoding": "chunked" },
      413,
      "payload_too_large",
      "6000 bytes",
    ],
    ["a deep body", "[".repeat(65) + "]".repeat(65), {}, 422, "validation_failed", "64 levels"],
    ["a long system prompt", { system_prompt: "é".repeat(2049) }, {}, 422, "validation_failed", "4096 bytes"],
    ["a wrong token", {}, bearer("wrong"), 401, "unauthorized", "not one that this server accepts"],
    ["no token", {}, { authorization: undefined }, 401, "unauthorized", "no Authorization header"],
  ])("refuses %s, and spends no key", async (_name, body, headers, status, code, cause) => {
    const reply = await call(body, { headers });
    expect(reply).toMatchObject({
      status,
      body: { code, effects: "none", detail: expect.stringContaining(cause) },
    });
    expect((await server.poll(reply.key)).status).toBe(404);
  });

  test.each([
    ["at the size limit", `"${"x".repeat(5998)}"`],
    ["at the nesting limit", "[".repeat(64) + "]".repeat(64)],
    ["with a byte order mark", "\uFEFF{}"],
  ])("takes a body %s", async (_name, body) => {
    expect(
      (await call(body, { headers: { "content-type": "application/json; charset=UTF-8" } })).status,
    ).toBe(200);
  });

  test("knows a JWT's caller by its subject, through a renewal", async () => {
    const { key, status } = await call({}, { headers: bearer(await jwt()) });
    expect(status).toBe(200);
    expect((await call({}, { key, headers: bearer(await jwt({ exp: now() + 900 })) })).body.replayed).toBe(
      true,
    );
    expect((await call({}, { key, headers: bearer(await jwt({ sub: "another" })) })).body.code).toBe(
      "conflict",
    );
    expect((await call({}, { key })).body.code).toBe("conflict");
    expect(
      (await call({}, { headers: bearer(await jwt({ exp: now(), sub: "é".repeat(256) })) })).status,
    ).toBe(200);
  });

  test.each([
    ["exp", () => jwt({ exp: now() - 6 })],
    ["exp", () => jwt({ exp: undefined })],
    ["nbf", () => jwt({ nbf: now() + 600 })],
    ["iss", () => jwt({ iss: "https://other.example.com" })],
    ["iss", () => jwt({ iss: undefined })],
    ["aud", () => jwt({ aud: "other" })],
    ["aud", () => jwt({ aud: undefined })],
    ["sub", () => jwt({ sub: undefined })],
    ["sub", () => jwt({ sub: "" })],
    ["sub", () => jwt({ sub: 7 })],
    ["sub", () => jwt({ sub: "é".repeat(257) })],
    ["signature", () => jwt({}, generateKeyPairSync("ed25519").privateKey)],
    ["alg", () => jwt({}, Buffer.from(identity.publicKey.export({ type: "spki", format: "pem" })), "HS256")],
    ["alg", () => new UnsecuredJWT(claims()).encode()],
  ])("names a JWT's bad %s", async (part, token) => {
    const reply = await call({}, { headers: bearer(await token()) });
    expect(reply).toMatchObject({
      status: 401,
      headers: { "www-authenticate": expect.stringMatching(/^Bearer/) },
    });
    expect(reply.body.detail).toContain(`JWT's ${part}`);
  });

  test("lets only a listed origin send and read the key's headers", async () => {
    const preflight = (origin) =>
      send(`${server.url}/api/hook`, {
        method: "OPTIONS",
        headers: { origin, "access-control-request-method": "POST" },
      });
    const allowed = await preflight(ORIGIN);
    expect(allowed).toMatchObject({ status: 204, headers: { "access-control-allow-origin": ORIGIN } });
    expect(allowed.headers["access-control-allow-headers"]).toMatch(
      /Authorization.*Idempotency-Key.*X-Source/,
    );
    expect(
      (await preflight("https://other.example.com")).headers["access-control-allow-origin"],
    ).toBeUndefined();
    const refused = await call({}, { headers: { origin: ORIGIN, authorization: undefined } });
    expect(refused.headers["access-control-expose-headers"]).toMatch(/Idempotency-Key, Idempotency-Replayed/);
  });
});

test("response control shapes completed results only, and the request log can be turned off", async () => {
  const model = await startModel(({ user }) =>
    user === "fail" ? { stop: "refused" } : { text: "<b>Hello</b>" },
  );
  const response_control = { default_status: 201, agent_output_to_json: false, echo_input_on_error: true };
  const server = await up(
    await createProject({ settings: { http: { audit_enabled: false, response_control } } }),
    { env: model.env },
  );
  expect(await server.call()).toMatchObject({
    status: 201,
    text: "<b>Hello</b>",
    headers: { "content-type": "text/plain; charset=utf-8", "idempotency-replayed": "false" },
  });
  const failed = await server.call({ prompt: "fail" });
  expect(failed).toMatchObject({ status: 422, body: { status: "failed", input: { prompt: "fail" } } });
  expect((await server.call({ prompt: 1, token: TOKEN })).body.input).toEqual({
    prompt: 1,
    token: "[REDACTED]",
  });
  await server.stop();
  expect(server.logs.map(({ msg }) => msg)).toContain("run completed");
  expect(server.logs.map(({ msg }) => msg)).not.toContain("request");
});

test("concurrency refuses a further run but no replay, and the rate limit counts every request", async () => {
  const held = latch();
  const model = await startModel(({ user }) => (user === "hold" ? held.opened : { text: "Hello." }));
  const server = await up(
    await createProject({ settings: { http: { concurrency: 1, rate_limit: "5/hour" } } }),
    { env: model.env },
  );
  const { key } = await server.call();
  const holding = server.call({ prompt: "hold" });
  await until(() => model.requests.length === 2);
  const busy = await server.call();
  expect(busy).toMatchObject({
    status: 429,
    body: { code: "rate_limited", retryable: true, effects: "none" },
  });
  expect((await server.call(undefined, { key })).body.replayed).toBe(true);
  held.open({ text: "Held." });
  await holding;
  expect((await server.call(undefined, { key: busy.key })).body.replayed).toBe(false);

  const limited = await server.call();
  expect(limited.body).toMatchObject({ code: "rate_limited", detail: expect.stringContaining("5 requests") });
  expect(limited.body.retry_after_seconds).toBeGreaterThan(3000);
});
