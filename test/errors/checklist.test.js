import { beforeAll, describe, expect, test } from "vitest";
import { CATALOGUE, PROBLEM_CODES } from "../../src/problems/catalogue.ts";
import { send } from "../support/http.js";
import { TOKEN } from "../support/project.js";
import { until } from "../support/until.js";
import { LEAK, PROVOCATIONS, startServers } from "./provocations.js";
import { expectWellFormed, mockOf, sendRaw } from "./support.js";

const STRICT = "application/problem+json";
const STATES = [
  "failed",
  "in_progress",
  "unresolved",
  "reconciled",
  "conflict",
  "invalid_invocation_id",
  "unavailable",
];
const RETRYABLE = [
  "agent_paused",
  "in_progress",
  "unavailable",
  "request_timeout",
  "rate_limited",
  "queue_full",
  "internal",
];

let servers;
let mock;
let document;

beforeAll(async () => {
  servers = await startServers();
  mock = await mockOf();
  document = (await servers.main.api("/openapi.json")).body;
});

const logged = (logs, { body }) => until(() => logs.find(({ request_id }) => request_id === body.request_id));

test("every code of the catalogue has a provocation", () => {
  expect(Object.keys(PROVOCATIONS).sort()).toEqual([...PROBLEM_CODES].sort());
});

describe.each(["*/*", STRICT])("under Accept: %s", (accept) => {
  test.each(PROBLEM_CODES)("%s meets the ten-point checklist", async (code) => {
    const { on = "main", provoke, says, effects = "none", fields } = PROVOCATIONS[code];
    const server = servers[on];
    const reply = await provoke(server, { accept });
    const { body, headers } = reply;
    const mediaType = STATES.includes(code) && accept !== STRICT ? "application/json" : STRICT;

    // 1. One structured format. 5. A wait in both the header and the body.
    expect([body.code, headers["content-type"]]).toEqual([code, mediaType]);
    expectWellFormed(reply);
    // 2. The detail names the field or the condition.
    expect(body.detail).toMatch(says);
    // 3. Every invalid field at once.
    expect(body.errors?.map(({ field }) => field)).toEqual(fields);
    // 4. Whether to retry. 6. Whether anything changed.
    expect(body).toMatchObject({ retryable: RETRYABLE.includes(code), effects });
    // 7. An id that leads to the log, and to the run where there is one.
    await logged(reply.logs ?? server.logs, reply);
    if (body.invocation_id) {
      const found = await server.api(`/api/v1/invocations?q=${body.request_id}`);
      expect(found.body).toMatchObject([{ invocation_id: body.invocation_id }]);
    }
    // 8. Nothing of the inside.
    expect(reply.text).not.toContain(LEAK);
    // 9. Documented for a model. The reply itself was checked against its operation as it arrived.
    const { description, content } = document.components.responses[code];
    expect(description).toContain(
      `${body.retryable ? "Retryable" : "Not retryable unchanged"}. ${CATALOGUE[code].nextAction}`,
    );
    expect(content[mediaType].examples).toHaveProperty(code);
    // 10. The mock sends the same.
    const mocked = await send(`${mock.url}/mock/${code}${body.reason ? `?reason=${body.reason}` : ""}`, {
      headers: { accept },
    });
    const { status, title, fault, retryable, next_action } = body;
    expect(mocked).toMatchObject({
      status: reply.status,
      headers: { "content-type": mediaType },
      body: { code, status, title, fault, retryable, next_action },
    });
    expect(Object.keys(mocked.body).sort()).toEqual(Object.keys(body).sort());
  });
});

describe.each([
  ["ingress", "url", "/webhook", "POST"],
  ["operator API", "apiUrl", "/api/v1/health", "GET"],
])("below the framework of the %s", (_name, listener, path, method) => {
  const head = (line, ...headers) =>
    [line, "Host: here", "Connection: close", ...headers, "", ""].join("\r\n");
  const usual = `${method} ${path} HTTP/1.1`;

  test.each([
    ["no request line", "Hello there\r\n\r\n", "malformed_request"],
    ["a TLS handshake", "\x16\x03\x01\x02\x00\x01", "malformed_request"],
    ["an unknown HTTP version", head(`${method} ${path} HTTP/9.9`), "malformed_request"],
    ["a method that HTTP lacks", head(`BREW ${path} HTTP/1.1`), "malformed_request"],
    ["a method that the router lacks", head(`PURGE ${path} HTTP/1.1`), "method_not_allowed"],
    ["CONNECT", head("CONNECT 127.0.0.1:9 HTTP/1.1"), "method_not_allowed"],
    ["a bad percent escape", head(`${method} ${path}%e0%zz HTTP/1.1`), "malformed_request"],
    ["a target that is no path", head("GET *nowhere HTTP/1.1"), "malformed_request"],
    ["a space in a header's name", head(usual, "Bad Name: 1"), "malformed_request"],
    ["two lengths", head(usual, "Content-Length: 1", "Content-Length: 2"), "malformed_request"],
    ["an oversized header", head(usual, `Cookie: ${"x".repeat(17_000)}`), "headers_too_large"],
    ["an oversized path", head(`GET /${"x".repeat(17_000)} HTTP/1.1`), "headers_too_large"],
  ])("%s is a problem that the log knows", async (_case, bytes, code) => {
    const reply = await sendRaw(servers.main[listener], bytes);
    expect(reply.body.code).toBe(code);
    expectWellFormed(reply);
    await logged(servers.main.logs, reply);
  });
});

test.each([
  ["that stalls", "Content-Length: 10\r\n\r\n{", "request_timeout", "impatient"],
  ["with a broken chunk", "Transfer-Encoding: chunked\r\n\r\nzz\r\n", "malformed_request", "main"],
])("a body %s is a problem", async (_case, rest, code, on) => {
  const head = `POST /webhook HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer ${TOKEN}\r\nContent-Type: application/json`;
  const reply = await sendRaw(
    servers[on].url,
    `${head}\r\nIdempotency-Key: ${crypto.randomUUID()}\r\n${rest}`,
  );
  expect(reply.body.code).toBe(code);
  expectWellFormed(reply);
});
