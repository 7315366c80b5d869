import { Validator } from "@seriousme/openapi-schema-validator";
import { beforeAll, describe, expect, test } from "vitest";
import { PROBLEM_CODES } from "../../src/problems/catalogue.ts";
import { send } from "../support/http.js";
import { createChecker } from "../support/openapi.js";
import { startModel } from "../support/peers.js";
import { API_TOKEN, TOKEN } from "../support/project.js";
import { FORM, SENDER_SECRET, signedDelivery } from "../support/senders.js";
import { serve } from "./support.js";

const PUBLIC_URL = "https://agents.example.com/hooks/twilio";
const hook = (provider, rest) => ({
  path: `/hooks/${provider}`,
  provider,
  secret: SENDER_SECRET,
  agent: "clerk",
  ...rest,
});
const documentOf = (server) => send(`${server.apiUrl}/openapi.json`);

let server;
let document;

beforeAll(async () => {
  const model = await startModel([{ text: "Done." }]);
  server = await serve({
    env: model.env,
    http: { routing_rules: [{ path_prefix: "/api/github", agent: "clerk" }] },
    settings: { hooks: [hook("github"), hook("slack"), hook("twilio", { public_url: PUBLIC_URL })] },
  });
  document = (await documentOf(server)).body;
});

const operations = () => Object.values(document.paths).flatMap(Object.values);

test("an independent validator accepts the document, and every reference resolves", async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  expect(() => validator.resolveRefs()).not.toThrow();
  const ids = operations().map(({ operationId }) => operationId);
  expect(new Set(ids).size).toBe(ids.length);
});

test("it holds both listeners and every code, and no secret or agent source", () => {
  expect(Object.keys(document.paths)).toEqual(
    expect.arrayContaining([
      "/webhook",
      "/api/github",
      "/invocations/{key}",
      "/hooks/github",
      "/api/v1/health",
    ]),
  );
  expect(Object.keys(document.paths["/hooks/twilio"])).toEqual(["post", "get"]);
  const listed = operations().flatMap(({ responses }) =>
    Object.values(responses).flatMap(({ $ref }) => $ref?.split("/").at(-1).split(".") ?? []),
  );
  expect(PROBLEM_CODES.filter((code) => !listed.includes(code))).toEqual(["method_not_allowed"]);
  const text = JSON.stringify(document);
  for (const secret of [TOKEN, API_TOKEN, SENDER_SECRET, "body: JSON", server.project.dir])
    expect(text).not.toContain(secret);
});

test("each error's example is a reply that its operation allows", async () => {
  const mismatchOf = await createChecker(document);
  const lookUp = ({ $ref }) =>
    $ref
      .split("/")
      .slice(1)
      .reduce((at, name) => at[name], document);
  const refusals = Object.entries(document.paths["/webhook"].post.responses).filter(
    ([status]) => status >= 400,
  );
  const examples = refusals.flatMap(([status, reference]) => {
    const { content, headers } = lookUp(reference);
    const sent = Object.fromEntries(Object.keys(headers).map((name) => [name.toLowerCase(), "1"]));
    return Object.entries(content).flatMap(([type, { examples }]) =>
      Object.values(examples).map((example) => ({
        status: Number(status),
        headers: { ...sent, "content-type": type },
        body: lookUp(example).value,
      })),
    );
  });
  expect(examples.length).toBeGreaterThan(25);
  for (const reply of examples) expect(mismatchOf("ingress", "POST", "/webhook", reply)).toBeFalsy();
});

test("it describes each sender's own acknowledgement", async () => {
  const deliver = (provider, payload, options) =>
    send(`${server.url}/hooks/${provider}`, signedDelivery(provider, payload, options));
  const replies = [
    await deliver("github", { action: "opened" }),
    await deliver("slack", { type: "url_verification", challenge: "abc" }),
    await deliver("slack", { command: "/ask" }, { form: true }),
    await deliver(
      "twilio",
      { Body: "Hello" },
      { form: true, url: PUBLIC_URL, headers: { "content-type": FORM } },
    ),
  ];
  expect(replies.map(({ status, text }) => `${status} ${text.slice(0, 11)}`)).toEqual([
    '200 {"status":"',
    '200 {"challenge',
    "200 ",
    "200 <Response/>",
  ]);
});

test("it follows response_control", async () => {
  const response_control = { default_status: 202, agent_output_to_json: false, error_status: 422 };
  const { body } = await documentOf(await serve({ http: { path: "/run", response_control } }));
  const { responses } = body.paths["/run"].post;
  expect(Object.keys(responses[202].content)).toEqual(["text/plain", "application/json"]);
  expect([responses[200], responses[422].$ref]).toEqual([undefined, expect.stringContaining("internal")]);
  expect(body.paths["/api/v1/health"].get.responses[500].$ref).toMatch(/internal$/);
  expect(await new Validator().validate(body)).toEqual({ valid: true });
});

describe("the check of replies", () => {
  const change = (part, members) => (reply) => ({ ...reply, [part]: { ...reply[part], ...members } });

  test.each([
    ["an unlisted status", true, (reply) => ({ ...reply, status: 201 }), /does not list this status/],
    ["another media type", true, change("headers", { "content-type": "text/html" }), /media type/],
    ["a missing header", true, change("headers", { "idempotency-replayed": undefined }), /is missing/],
    ["a mistyped member", true, change("body", { timestamp: "today" }), /timestamp/],
    ["an unlisted member", true, change("body", { stack: "" }), /stack/],
    ["a code of another operation", false, change("body", { code: "malformed_body" }), /allowed values/],
    ["a missing member", false, change("body", { retryable: undefined }), /retryable/],
  ])("finds %s", async (_name, isSuccess, alter, complaint) => {
    const mismatchOf = await createChecker(document);
    const reply = await server.call(isSuccess ? undefined : "{");
    expect(mismatchOf("ingress", "POST", "/webhook", alter(reply))).toMatch(complaint);
  });
});
