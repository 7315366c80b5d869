import { expect, test } from "vitest";
import { createEgress } from "../../src/egress/create-egress.ts";
import { readProxies } from "../../src/egress/proxies.ts";
import { onCleanup } from "../support/cleanup.js";
import { startService } from "../support/peers.js";

const chosen = (env, url) => readProxies(env).proxyFor(new URL(url))?.url.origin;

test("each scheme has its own variable, and the lower-case one wins", () => {
  const env = { HTTPS_PROXY: "http://upper:1", https_proxy: " lower:2\r", http_proxy: "" };
  expect(chosen(env, "https://a.example")).toBe("http://lower:2");
  expect(chosen(env, "http://a.example")).toBeUndefined();
});

test.each([
  ["example.com", "https://api.example.com.", "https://notexample.com"],
  ["x, .Example.com", "https://example.com", "https://example.com.evil.test"],
  ["*.example.com,", "https://a.example.com", "https://other.test"],
  ["example.com:443", "https://example.com", "https://example.com:8443"],
  ["10.0.0.0/8 <local>", "https://10.1.2.3", "https://11.0.0.1"],
  ["10.0.0.1", "https://10.0.0.1:9", "https://10.0.0.10"],
  ["::1", "https://[::1]:9", "https://[::2]"],
  ["[::1]:9", "https://[::1]:9", "https://[::1]"],
])("NO_PROXY=%s exempts %s but not %s", (NO_PROXY, exempt, other) => {
  const env = { HTTPS_PROXY: "proxy:1", NO_PROXY };
  expect([chosen(env, exempt), chosen(env, other)]).toEqual([undefined, "http://proxy:1"]);
  expect(chosen({ ...env, NO_PROXY: "*" }, other)).toBeUndefined();
});

function sender(env, options) {
  const egress = createEgress({ allowPrivate: [], proxies: readProxies(env), ...options });
  onCleanup(egress.close);
  const { signal } = new AbortController();
  return (url) => egress.send({ method: "POST", url, headers: {}, maxResponseBytes: 99, signal });
}

test.each(["socks5://proxy:1080", "http://user:12/s3cret@proxy:1", "http://"])(
  "with the unusable proxy %s, nothing goes direct",
  async (HTTP_PROXY) => {
    const service = await startService();
    const { problems } = readProxies({ HTTP_PROXY });
    expect(problems).toEqual([expect.stringMatching(/^HTTP_PROXY must be(?!.*s3cret)/)]);
    const send = sender({ HTTP_PROXY }, { allowPrivate: ["127.0.0.1"] });
    expect(await send(service.url)).toEqual({ kind: "refused", detail: problems[0] });
    expect(service.requests).toEqual([]);
  },
);

test("a name is checked where it resolves here, and otherwise left to the proxy", async () => {
  // It answers for itself, and forwards nothing.
  const proxy = await startService();
  const resolve = async (name) => (name === "inner.invalid" ? ["127.0.0.1"] : Promise.reject(new Error()));
  const send = sender({ HTTP_PROXY: proxy.url.replace("//", "//me:p%40ss@") }, { resolve });
  expect((await send("http://inner.invalid/")).kind).toBe("refused");
  expect((await send("http://app.localhost/")).kind).toBe("refused");
  expect((await send("http://outer.invalid/a?b")).status).toBe(200);
  const headers = { host: "outer.invalid", "proxy-authorization": `Basic ${btoa("me:p@ss")}` };
  expect(proxy.requests).toMatchObject([{ url: "http://outer.invalid/a?b", headers }]);
});
