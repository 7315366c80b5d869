import { once } from "node:events";
import { createServer } from "node:net";
import { expect, it, onTestFinished } from "vitest";
import { until } from "../support/until.js";
import { FORMATS, raw, scripted } from "./scripted.js";

const http = (status, error, headers) => ({ error: { status, headers, body: error && { error } } });

it.each([
  [
    http(429, undefined, { "retry-after": "7" }),
    { kind: "unavailable", retryAfterMs: 7000, mayHaveSpent: false },
  ],
  [http(429, undefined, { "retry-after": "7", "retry-after-ms": "20" }), { retryAfterMs: 20 }],
  [http(529), { kind: "unavailable", mayHaveSpent: false }],
  [http(408), { kind: "unavailable" }],
  [
    { error: { status: 504, body: "<html>" } },
    { kind: "unavailable", mayHaveSpent: true, providerMessage: "<html>" },
  ],
  [http(500, undefined, { "x-should-retry": "false" }), { kind: "rejected" }],
  [http(400, undefined, { "x-should-retry": "true" }), { kind: "unavailable" }],
  [http(429, { type: "insufficient_quota" }), { kind: "quota_exhausted" }],
  [http(429, { code: "project_spend_limit_exceeded" }), { kind: "quota_exhausted" }],
  [http(429, { details: { error_code: "enforced_spend_limit_reached" } }), { kind: "quota_exhausted" }],
  [http(400, { message: "You have reached your specified API usage limits." }), { kind: "quota_exhausted" }],
  [http(429, { details: { error_code: "contract_spend_limit_reached" } }), { kind: "quota_exhausted" }],
  [http(400, { metadata: { error_type: "token_limit_exceeded" } }), { kind: "quota_exhausted" }],
  [http(403, { metadata: { error_type: "refusal" } }), { kind: "refused" }],
  [raw({ error: { code: 400, metadata: { error_type: "content_policy_violation" } } }), { kind: "refused" }],
  [raw({ error: { metadata: { error_type: "provider_overloaded" } } }), { kind: "unavailable" }],
  [http(400, { code: "content_filter" }), { kind: "refused" }],
  [
    http(400, { message: "Function tools with reasoning_effort are not supported. Use /v1/responses." }),
    { kind: "rejected", detail: expect.stringContaining("OPENAI_API=responses") },
  ],
  [http(402), { kind: "quota_exhausted" }],
  [http(402, undefined, { "retry-after": "1" }), { kind: "unavailable", retryAfterMs: 1000 }],
  [http(401), { kind: "rejected", detail: expect.stringContaining("API key"), mayHaveSpent: false }],
  [raw({ error: { code: 502, message: "Upstream" } }), { kind: "unavailable", providerMessage: "Upstream" }],
  [raw({ error: { code: 402 } }), { kind: "quota_exhausted" }],
  [raw({ error: { code: 403 } }), { kind: "rejected" }],
  [raw({ error: "Unexpected endpoint" }), { kind: "rejected", detail: expect.stringContaining("/v1") }],
  [{ raw: "\n  \n" }, { kind: "unavailable", mayHaveSpent: true }],
  [{ raw: '{"choices":[' }, { kind: "unavailable", mayHaveSpent: true }],
  [{ raw: "<html>" }, { kind: "invalid_reply" }],
  [{ drop: true }, { kind: "unavailable", mayHaveSpent: true }],
])("classifies %j, in one attempt", async (step, expected) => {
  const { ask, server } = await scripted("chat", [step]);
  expect((await ask()).failure).toMatchObject(expected);
  expect(server.requests).toHaveLength(1);
});

it.each(FORMATS)("%s calls a body of another shape invalid", async (format) => {
  for (const body of [null, [], {}, { choices: [7], output: 7, content: 7 }]) {
    expect((await (await scripted(format, [raw(body)])).ask()).failure.kind).toBe("invalid_reply");
  }
});

it.each([
  ["chat", "max_tokens", "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."],
  ["anthropic", "cache_control", "cache_control: Extra inputs are not permitted"],
])("%s learns from a gateway that refuses %s", async (format, parameter, message) => {
  const hasIt = ({ body }) => body.includes(`"${parameter}"`);
  const { ask, server } = await scripted(format, () =>
    hasIt(server.requests.at(-1)) ? http(400, { message }) : { text: "Hi" },
  );
  expect([(await ask()).ok, (await ask()).ok]).toEqual([true, true]);
  expect(server.requests.map(hasIt)).toEqual([true, false, false]);
});

it("refuses an oversized reply", async () => {
  const { ask } = await scripted("chat", [{ raw: " ".repeat(9 * 2 ** 20) }]);
  expect((await ask()).failure).toMatchObject({
    kind: "invalid_reply",
    detail: expect.stringContaining("8 MiB"),
  });
});

it("follows no redirect", async () => {
  const other = await scripted("anthropic", [{ text: "Hi" }]);
  const { ask } = await scripted("anthropic", [
    http(307, undefined, { location: `${other.server.url}/v1/messages` }),
  ]);
  expect((await ask()).failure).toMatchObject({
    kind: "rejected",
    detail: expect.stringContaining("Redirects"),
  });
  expect(other.server.requests).toEqual([]);
});

it("gives up when the signal aborts, and knows whether anything was sent", async () => {
  const { ask, server } = await scripted("chat", () => new Promise(() => {}));
  const controller = new AbortController();
  const pending = ask({}, controller.signal);
  await until(() => server.requests.length === 1);
  controller.abort();
  expect((await pending).failure).toMatchObject({ kind: "unavailable", mayHaveSpent: true });
  expect((await ask({}, controller.signal)).failure).toMatchObject({
    kind: "unavailable",
    mayHaveSpent: false,
  });
});

it("has spent nothing where the connection never opened", async () => {
  const { ask, server } = await scripted("chat", []);
  await server.close();
  expect((await ask()).failure).toMatchObject({ kind: "unavailable", mayHaveSpent: false });
});

it.each([
  ["the TLS handshake", "https", "", false],
  ["the reply's body", "http", "HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n{}", true],
])("knows whether anything was sent where a connection ends in %s", async (_, scheme, said, mayHaveSpent) => {
  const peer = createServer((socket) => socket.on("error", () => {}).once("data", () => socket.end(said)));
  await once(peer.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void peer.close());
  const OPENAI_BASE_URL = `${scheme}://127.0.0.1:${peer.address().port}/v1`;
  const { ask } = await scripted("chat", [], { env: () => ({ OPENAI_BASE_URL, CHAT_MODEL: "any" }) });
  expect((await ask()).failure).toMatchObject({ kind: "unavailable", mayHaveSpent });
});
