import { generateKeyPair } from "jose";
import { beforeAll, expect, test } from "vitest";
import { postAsConsole, sessionOf, startProvider, verified } from "../identity/provider.js";
import { send } from "../support/http.js";
import { createProject } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const ADA = verified("ada@example.com");
const KIM = { email: "kim@example.com", roles: ["admin"] };

let provider;
let project;
let server;
let otherNode;

const me = (headers, node = server) => send(`${node.apiUrl}/api/v1/me`, { headers });
const finish = (body, node = server) => postAsConsole(node, "session", body);

async function reloadWith(settings) {
  project.deploy({ settings });
  expect((await server.api("/api/v1/reload", { body: {} })).status).toBe(200);
}

beforeAll(async () => {
  provider = await startProvider();
  project = await createProject({
    settings: {
      api: { oidc: { ...provider.settings, roles: { "on-call": ["approver"] } } },
      operators: { ada: { email: "ada@example.com", roles: ["admin"] }, kim: KIM },
    },
  });
  server = await up(project);
  otherNode = await up(project);
});

test("a sign-in begins on one node and ends on another, and so does its session", async () => {
  const reply = await finish(await provider.authorize(server, verified("Ada@Example.com")), otherNode);
  expect(reply.headers["set-cookie"]).toEqual([
    expect.stringMatching(
      /^__Host-[\w-]+=[\w-]{43}; Max-Age=28800; Path=\/; HttpOnly; SameSite=Strict; Secure$/,
    ),
  ]);
  const session = sessionOf(reply);
  expect((await me(session)).body).toEqual({ name: "ada", email: "ada@example.com", roles: ["admin"] });
  const left = await postAsConsole(server, "sign-out", {}, session);
  expect([left.body, left.headers["set-cookie"][0]]).toEqual([
    { ended: true },
    expect.stringContaining("Max-Age=0"),
  ]);
  expect((await me(session, otherNode)).status).toBe(401);
});

test("someone with a role only through a group is named by their email, wherever the provider says it", async () => {
  const claims = verified("bo@example.com", { groups: ["constructor", "on-call"] });
  const wanted = { name: "bo@example.com", email: "bo@example.com", roles: ["approver"] };
  expect((await me(await provider.signIn(server, claims))).body).toEqual(wanted);
  expect((await me(await provider.signIn(server, {}, { userinfo: claims }))).body).toEqual(wanted);
});

test.each([
  ["a wrong state", ADA, { state: "another" }, 401, "wrong state"],
  ["a wrong nonce", { ...ADA, nonce: "another" }, {}, 401, "wrong nonce"],
  ["a wrong issuer", { ...ADA, iss: "https://id.example.com" }, {}, 401, "wrong iss"],
  ["a wrong audience", { ...ADA, aud: "another" }, {}, 401, "wrong aud"],
  ["an expired ID token", { ...ADA, exp: 1 }, {}, 401, "wrong exp"],
  ["a wrong signature", ADA, { key: (await generateKeyPair("ES256")).privateKey }, 401, "not valid"],
  ["an unverified email", { ...ADA, email_verified: false, groups: ["on-call"] }, {}, 401, "verified"],
  ["an email of which nothing is said", { email: ADA.email }, {}, 401, "verified"],
  [
    "another email's verification",
    { email: ADA.email },
    { userinfo: verified("cy@example.com") },
    403,
    "cy@",
  ],
  ["an email that only lowers to an operator's", verified("\u212Aim@example.com"), {}, 403, "no operator"],
  ["someone with no role", verified("cy@example.com", { groups: ["sales"] }), {}, 403, "no operator"],
])("%s opens no session", async (_name, claims, options, status, cause) => {
  const reply = await finish(await provider.authorize(server, claims, options));
  expect([reply.status, reply.body.detail, reply.headers["set-cookie"]]).toEqual([
    status,
    expect.stringContaining(cause),
    undefined,
  ]);
});

test("a code works once, even after sign-out and at a provider that would take it again", async () => {
  for (const reusesCodes of [false, true]) {
    provider.reusesCodes = reusesCodes;
    const returned = await provider.authorize(server, ADA);
    await postAsConsole(server, "sign-out", {}, sessionOf(await finish(returned)));
    expect(await finish(returned, otherNode)).toMatchObject({
      status: 401,
      body: { detail: expect.stringContaining("used") },
    });
  }
  provider.reusesCodes = false;
});

test("a code does not finish another sign-in, or one that is too old", async () => {
  const [own, other] = [await provider.authorize(server, ADA), await provider.authorize(server, ADA)];
  const query = own.query.split("&")[0].concat("&", other.query.split("&")[1]);
  expect((await finish({ ...other, query })).status).toBe(401);
  const attempt = other.attempt.replace(/^\d+/, Date.now() - 1_000_000);
  expect((await finish({ ...other, attempt })).body.detail).toContain("15 minutes");
});

test("no other site can use a session, or plant one", async () => {
  const session = await provider.signIn(server, ADA);
  const planted = await provider.signIn(server, verified(KIM.email));
  const pause = (headers) => postAsConsole(server, "agents/clerk/pause", {}, headers);
  for (const headers of [
    { ...session, origin: "https://other.example.com" },
    { ...session, origin: "https://sekisho.example.com:8443" },
    { ...session, origin: "null" },
    // A server on a sibling port is sent the cookie, and can claim any origin.
    { cookie: session.cookie },
    { ...planted, cookie: session.cookie },
    { ...session, cookie: undefined },
  ])
    expect((await pause(headers)).status).toBe(401);
  const returned = await provider.authorize(server, ADA);
  expect(
    (await postAsConsole(server, "session", returned, { origin: "https://other.example.com" })).status,
  ).toBe(401);
  expect((await server.api("/api/v1/actions")).body).toEqual([]);
  await pause({ ...session, cookie: `${planted.cookie}; ${session.cookie}` });
  expect((await server.api("/api/v1/actions")).body).toMatchObject([
    { record: { action: "pause", by: "ada" } },
  ]);
});

test("while the provider is down, sessions work and a sign-in can be retried", async () => {
  const [session, returned] = [await provider.signIn(server, ADA), await provider.authorize(server, ADA)];
  provider.isDown = true;
  const [known, refused] = [await me(session), await finish(returned)];
  provider.isDown = false;
  expect([known.status, refused.status, refused.body.retryable]).toEqual([200, 503, true]);
  expect((await finish(returned)).status).toBe(200);
});

test("roles follow a reload, and a removed operator's session is over for good", async () => {
  const ada = await provider.signIn(server, ADA);
  const kim = await provider.signIn(server, verified(KIM.email, { groups: ["on-call"] }));
  await reloadWith({ operators: { ada: { roles: ["viewer"] }, kim: undefined } });
  expect((await me(ada, otherNode)).body.roles).toEqual(["viewer"]);
  expect((await me(kim, otherNode)).status).toBe(401);
  await reloadWith({ operators: { kim: KIM } });
  expect((await me(kim)).status).toBe(401);
});

test("a session expires", async () => {
  await reloadWith({ api: { oidc: { session_seconds: 1 } } });
  const session = await provider.signIn(server, ADA);
  await until(async () => (await me(session)).status === 401);
});

test("the provider is reached only through the egress guard", async () => {
  await reloadWith({ egress: { allow_private: [] } });
  expect(await postAsConsole(server, "sign-in")).toMatchObject({
    status: 503,
    body: { detail: expect.stringContaining("allow_private") },
  });
});
