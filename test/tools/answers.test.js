import { describe, expect, test } from "vitest";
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
