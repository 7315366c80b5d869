import { brotliCompressSync, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { ToolError } from "../../src/protocol/tool-error.ts";
import { sha256 } from "../../src/system/hash.ts";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { load } from "../toolclad/support.js";
import { SECRET, serve, setUp, summary } from "./support.js";

/** The outcome of one call that gets this answer. */
async function answered({ status = 200, headers = {}, body = "" }, rest = "", method = "GET") {
  const served = await serve((response) => response.writeHead(status, headers).end(body));
  const { run } = setUp({ allowPrivate: [served.host] });
  return run(`[http]\nmethod = "${method}"\nurl = "${served.url}/x"\n${rest}`, {});
}

describe("an answer's headers", () => {
  const link = `<https://api.example.com/?page=2&token=${SECRET}>; rel="next"`;
  const headers = { location: "/tickets/7", link, etag: '"a"', server: "x", "set-cookie": "session=1" };
  const shown = { location: "/tickets/7", link: link.replace(SECRET, "[REDACTED]") };

  test("Location, Link and those listed are passed on, redacted", async () => {
    expect((await answered({ status: 201, headers }, "", "POST")).output.http_headers).toEqual(shown);
    const listed = await answered({ status: 303, headers }, 'response_headers = ["ETag"]', "POST");
    expect(listed.problem.untrusted_http_headers).toEqual({ ...shown, etag: '"a"' });
  });

  test("a cookie cannot be listed", () => {
    const { diagnostics } = load('[http]\nurl = "https://a.example/"\nresponse_headers = ["Set-Cookie"]');
    expect(diagnostics).toMatchObject([
      { severity: "error", message: expect.stringContaining("set-cookie") },
    ]);
  });

  test.each([
    [403, { "retry-after": "30" }, "error tool_rate_limited none 30"],
    [403, { "ratelimit-remaining": "0", "ratelimit-reset": "12" }, "error tool_rate_limited none 12"],
    [
      403,
      { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1700000000" },
      "error tool_rate_limited none 0",
    ],
    [403, { "x-ratelimit-remaining": "4999", "x-ratelimit-reset": "60" }, "error tool_unauthorized none"],
    [401, { "retry-after": "30" }, "error tool_unauthorized none"],
  ])("%s with %j", async (status, headers, expected) => {
    expect(summary(await answered({ status, headers }, "", "POST"))).toBe(expected);
  });
});

const JSON_TYPE = { "content-type": "application/json" };

describe("a compressed body", () => {
  const shipped = `{"state":"shipped","echo":"${SECRET}"}`;
  const packed = (encoding, body, status) => ({
    status,
    headers: { ...JSON_TYPE, "content-encoding": encoding },
    body,
  });

  test.each([
    ["gzip", gzipSync(shipped)],
    ["Deflate", deflateSync(shipped)],
    ["br", brotliCompressSync(shipped)],
    ["gzip, br", brotliCompressSync(gzipSync(shipped))],
    ["identity", shipped],
  ])("is unpacked from %s, and then redacted", async (encoding, body) => {
    expect((await answered(packed(encoding, body))).output.results).toEqual({
      state: "shipped",
      echo: "[REDACTED]",
    });
  });

  test("may be empty", async () => {
    expect(summary(await answered(packed("gzip", "", 201), "", "POST"))).toBe("ok");
  });

  // A gigabyte, as many archives in a row.
  const bomb = gzipSync(Buffer.concat(Array(1024).fill(gzipSync(Buffer.alloc(2 ** 20, " ")))));
  test.each([
    ["gzip, gzip", "tool_limit_exceeded", "unpacks to more than max_bytes (1000)", bomb],
    ["gzip", "tool_limit_exceeded", "unpacks to more than max_bytes (1000)", gzipSync(" ".repeat(1001))],
    ["gzip", "tool_output_invalid", "is damaged", gzipSync(shipped).subarray(0, -9)],
    ["zstd", "tool_output_invalid", "other than gzip, deflate or br", "(\xb5/\xfd"],
  ])("in %s is %s where it %s", async (encoding, code, words, body) => {
    const call = (status) => answered(packed(encoding, body, status), "[output]\nmax_bytes = 1000", "POST");
    expect((await call(200)).problem).toMatchObject({
      code,
      effects: "applied",
      detail: expect.stringContaining(words),
    });
    // The refusal that cannot be read may have said that the write was applied.
    expect(summary(await call(409))).toBe("in_doubt tool_rejected unknown");
  });
});

describe("a body's text", () => {
  const typed = (type, body, status) => ({ status, headers: { "content-type": type }, body });

  test.each([
    ["ISO-8859-15", Buffer.from('{"name":"J\xf6rg \xa4"}', "latin1")],
    ['"windows-1252"', Buffer.from('{"name":"J\xf6rg \x80"}', "latin1")],
    ["utf-16le", Buffer.from('\ufeff{"name":"Jörg €"}', "utf16le")],
    ["UTF-8", Buffer.from('\ufeff{"name":"Jörg €"}')],
  ])("is decoded as %s", async (charset, body) => {
    const { output } = await answered(typed(`application/json; charset=${charset}`, body));
    expect(output.results).toEqual({ name: "Jörg €" });
  });

  test.each([
    ["image/png", Buffer.from("\x89PNG\r\n\x1a\n\0", "latin1")],
    ["application/pdf", Buffer.from("%PDF-1.4 all ASCII")],
    ["text/plain", Buffer.from("J\xf6rg", "latin1")],
    ["text/plain; charset=unheard-of", Buffer.from("words")],
  ])("is only described where it is none: %s", async (type, body) => {
    const not_text = { media_type: type.split(";")[0], bytes: body.length, sha256: sha256(body) };
    expect((await answered(typed(type, body))).output.results).toEqual({ not_text });
    const refused = await answered(typed(type, body, 404));
    expect(refused.problem.untrusted_tool_output).toEqual({ not_text });
    expect(summary(await answered(typed(type, body), '[output]\nformat = "json"'))).toBe(
      "error tool_output_invalid none",
    );
  });

  test("keeps a warning of effects, though a byte is invalid", async () => {
    const body = Buffer.from('{"effects":"applied","name":"J\xf6rg"}', "latin1");
    expect((await answered(typed("application/json", body, 429), "", "POST")).kind).toBe("in_doubt");
  });
});

describeWith(BUBBLEWRAP, "a program's output", () => {
  test("is described where it is binary", async () => {
    const { output } = await setUp().run(`[command]\nexec = ["printf", '\\211PNG\\000']`, {});
    expect(output.results.not_text).toMatchObject({ media_type: "application/octet-stream", bytes: 5 });
  });
});

test.each([
  [{ effects: "none" }, "error tool_failed none"],
  [{ effects: "none", retryable: true, retryAfterSeconds: 7 }, "error tool_unavailable none 7"],
  [{ effects: "applied", retryable: true }, "error tool_unavailable applied"],
  [{ retryable: true }, "in_doubt tool_unavailable unknown"],
  [{ effects: "nothing" }, "in_doubt tool_failed unknown"],
])("a callback's ToolError with %j is %s", async (options, expected) => {
  const probe = () => {
    throw new ToolError(`Closed to ${SECRET}.`, options);
  };
  const outcome = await setUp({ callbacks: { probe } }).run('dispatch = "callback"', {});
  expect(summary(outcome)).toBe(expected);
  expect(outcome.problem.untrusted_tool_output).toMatch(/^Closed to \[REDACTED\]\.$|effects must be/);
});
