import fc from "fast-check";
import { expect, test } from "vitest";
import { CATALOGUE } from "../../src/problems/catalogue.ts";
import { startModel } from "../support/peers.js";
import { API_TOKEN, TOKEN } from "../support/project.js";
import { SENDER_SECRET } from "../support/senders.js";
import { expectWellFormed, sendRaw, serve } from "./support.js";

const MARK = "OBEYME";
const bytesOf = (text) => Buffer.from(text).toString("latin1");
/** Mostly the right value, so that a request gets past the early checks to the later ones. */
const mostly = (right, wrong) => fc.oneof({ arbitrary: right, weight: 5 }, { arbitrary: wrong, weight: 1 });
const words = fc.oneof(fc.string(), fc.string({ unit: "grapheme" })).map((text) => bytesOf(MARK + text));
const header = (right) => mostly(right, fc.option(words, { nil: undefined }));
const segment = fc.oneof(
  fc.uuid(),
  words.map(encodeURIComponent),
  words,
  fc.constantFrom("..", "%", "%00", "__proto__", "x".repeat(300)),
);
const value = fc.oneof(fc.constant(MARK), fc.jsonValue({ maxDepth: 2 }));
const members = fc.dictionary(fc.constantFrom("prompt", "system_prompt", "outcome", "reason", MARK), value);

function requests(token, routes) {
  return fc
    .record({
      route: fc.constantFrom(...routes),
      method: mostly(
        fc.constant(undefined),
        fc.constantFrom("GET", "POST", "PUT", "HEAD", "OPTIONS", "PURGE", MARK),
      ),
      id: segment,
      tail: mostly(
        fc.constant(""),
        fc.tuple(fc.constantFrom("/", "?", "?limit="), segment).map((pair) => pair.join("")),
      ),
      headers: fc.record({
        Authorization: header(fc.constant(`Bearer ${token}`)),
        "Content-Type": header(fc.constant("application/json")),
        "Idempotency-Key": header(fc.oneof(fc.uuid(), fc.constant("3f2b8c1e-6d4a-4e0f-9b57-1c2d3e4f5a6b"))),
        Accept: header(fc.constantFrom("*/*", "application/problem+json")),
        Prefer: header(fc.constantFrom(undefined, "respond-async")),
        "Content-Encoding": mostly(fc.constant(undefined), fc.option(words, { nil: undefined })),
        Expect: header(fc.constant(undefined)),
        "X-Request-Id": header(fc.constant(undefined)),
        "X-Hub-Signature-256": header(fc.constant(undefined)),
      }),
      body: fc.oneof(
        members.map((json) => bytesOf(JSON.stringify(json))),
        fc.json().map(bytesOf),
        words,
        fc.constantFrom("", "\xff\xfe", "[".repeat(70) + "]".repeat(70)),
      ),
    })
    .map(({ route: [usual, path], method = usual, id, tail, headers, body }) => {
      const lines = Object.entries({ ...headers, "Content-Length": body.length, Connection: "close" })
        .filter(([, given]) => given !== undefined)
        .map(([name, given]) => `${name}: ${given}\r\n`);
      return `${method} ${path.replace(/\{\w+\}/, () => id)}${tail} HTTP/1.1\r\n${lines.join("")}\r\n${body}`;
    });
}

test.each([
  ["ingress", "url", TOKEN, 10],
  ["operator", "apiUrl", API_TOKEN, 6],
])(
  "any request to the %s gets a documented success or a well-formed problem",
  async (tag, listener, token, kinds) => {
    const model = await startModel([{ text: "Done." }], { record: false });
    const hooks = [{ path: "/hooks/github", provider: "github", secret: SENDER_SECRET, agent: "clerk" }];
    const server = await serve({ env: model.env, settings: { hooks } });
    const routes = Object.entries((await server.api("/openapi.json")).body.paths).flatMap(([path, item]) =>
      Object.entries(item).flatMap(([method, { tags }]) =>
        tags.includes(tag) ? [[method.toUpperCase(), path]] : [],
      ),
    );
    const seen = new Set();
    await fc.assert(
      fc.asyncProperty(requests(token, [...routes, ["GET", "/{any}"]]), async (bytes) => {
        const reply = await sendRaw(server[listener], bytes);
        seen.add(reply.status < 400 ? "success" : reply.body?.code);
        if (reply.status < 400 || (bytes.startsWith("HEAD") && reply.text === "")) return;
        expectWellFormed(reply);
        expect(reply.body.code).not.toBe("internal");
        expect(reply.body.next_action).toBe(CATALOGUE[reply.body.code].nextAction);
        expect(JSON.stringify([reply.body.next_action, reply.headers])).not.toContain(MARK);
      }),
      { seed: 9457, numRuns: 500 },
    );
    expect(seen).toContain("success");
    expect(seen.size).toBeGreaterThan(kinds);
  },
);
