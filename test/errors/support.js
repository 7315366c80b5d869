import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { startHttpInput } from "sekisho";
import { startErrorMock } from "sekisho/testing";
import { expect } from "vitest";
import { CATALOGUE } from "../../src/problems/catalogue.ts";
import { onCleanup } from "../support/cleanup.js";
import { checkerFor } from "../support/openapi.js";
import { API_TOKEN, createProject, TOKEN } from "../support/project.js";
import { callerOf } from "../support/sekisho.js";

const UNBOUNDED = ["errors", "audit", "resolution", "tool_runs", "input"];
const INTERNALS =
  /\bat .*:\d+|node_modules|node:|\.[jt]s\b|FST_|HPE_|ERR_|SQLITE|\b(SELECT|INSERT|UPDATE) |fastify|undefined|\[object|\b\w+Error\b/;

/** The real server, both listeners, in this process. `onLog` sees each line as it is written. */
export async function serve({ http, settings, files, env = {}, onLog, project: given } = {}) {
  const project = given ?? (await createProject({ settings, files }));
  const logs = [];
  const log = (fields, msg) => {
    onLog?.(msg);
    logs.push({ ...fields, msg });
  };
  const { url, apiUrl, close } = await startHttpInput(
    { port: 0, auth_header: TOKEN, shutdown_grace_seconds: 0.1, ...http },
    {
      project: project.dir,
      settings: { api: { port: 0, token: API_TOKEN } },
      env,
      logger: { info: log, warn: log, error: log },
    },
  );
  onCleanup(close);
  return { ...callerOf(url, apiUrl), project, logs, close };
}

export async function mockOf(...script) {
  const mock = await startErrorMock({ script });
  onCleanup(mock.close);
  return mock;
}

/** Writes bytes that no HTTP client would, and reads the reply until the server hangs up. */
export async function sendRaw(url, bytes) {
  const check = await checkerFor(url);
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  socket.write(bytes, "latin1");
  const whole = await text(socket);
  const headEnd = whole.indexOf("\r\n\r\n");
  const [statusLine, ...lines] = whole.slice(0, headEnd).split("\r\n");
  const headers = Object.fromEntries(
    lines.map((line) => /^([^:]+): (.*)$/.exec(line)).map(([, name, value]) => [name.toLowerCase(), value]),
  );
  const received = whole.slice(headEnd + 4);
  const body = /json/.test(headers["content-type"]) && received !== "" ? JSON.parse(received) : undefined;
  const reply = { status: Number(statusLine.split(" ")[1]), headers, text: received, body };
  const [method, target = ""] = bytes.split(" ", 2);
  check(method, target, reply);
  return reply;
}

export function boundedBytes(body) {
  const bounded = Object.entries(body).filter(([name]) => !UNBOUNDED.includes(name));
  return Buffer.byteLength(JSON.stringify(Object.fromEntries(bounded)));
}

/** What holds of every problem, whatever caused it. */
export function expectWellFormed({ status, headers, body }) {
  const { code, detail, retryable } = body;
  const isStateForm = headers["content-type"] === "application/json";
  expect(headers["content-type"]).toMatch(/^application\/(problem\+)?json$/);
  expect(status).toBe(CATALOGUE[code].status);
  expect(body).toMatchObject({
    type: `urn:sekisho:problem:${code}`,
    title: CATALOGUE[code].title,
    status: isStateForm ? code : status,
    instance: expect.stringMatching(/^urn:/),
    fault: expect.stringMatching(/^(caller|operator|upstream|server)$/),
    retryable: expect.any(Boolean),
    next_action: expect.stringMatching(/^[A-Z].*\.$/),
    effects: expect.stringMatching(/^(none|applied|unknown)$/),
    request_id: headers["x-request-id"],
  });
  expect(detail).toMatch(/^[A-Z]\S* .* .*\.$/);
  expect(body.retry_after_seconds > 0).toBe(retryable);
  expect(headers["retry-after"]).toBe(body.retry_after_seconds?.toString());
  expect(`${detail} ${body.next_action}`).not.toMatch(INTERNALS);
  expect(JSON.stringify(body)).not.toMatch(new RegExp(`${TOKEN}|${API_TOKEN}`));
  expect(boundedBytes(body)).toBeLessThan(1000);
}
