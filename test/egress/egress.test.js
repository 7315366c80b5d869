import { getEventListeners, once } from "node:events";
import { createServer } from "node:http";
import { describe, expect, it, onTestFinished } from "vitest";
import { createEgress } from "../../src/egress/create-egress.ts";
import { until } from "../support/until.js";

async function startMock(handle = (_request, response) => response.end("ok"), host = "127.0.0.1", port = 0) {
  const seen = { connections: 0, closed: 0, requests: [] };
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    seen.requests.push({ method: request.method, url: request.url, headers: request.headers, body });
    handle(request, response);
  });
  server.on("connection", (socket) => {
    seen.connections++;
    socket.on("close", () => seen.closed++);
  });
  await once(server.listen(port, host), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const authority = `${host}:${server.address().port}`;
  return Object.assign(seen, { port: server.address().port, authority, url: `http://${authority}` });
}

function open(allowPrivate, resolve) {
  const egress = createEgress({ allowPrivate, resolve });
  onTestFinished(() => egress.close());
  const defaults = {
    method: "GET",
    headers: {},
    maxResponseBytes: 1000,
    signal: new AbortController().signal,
  };
  return { egress, send: (url, more) => egress.send({ ...defaults, url, ...more }) };
}

describe("the guard", () => {
  it("sends to a listed address over one kept connection", async () => {
    const mock = await startMock((_request, response) =>
      response.writeHead(201, { "X-Id": "7" }).end("made"),
    );
    const { send } = open([mock.authority]);
    const { signal } = new AbortController();
    for (let round = 0; round < 3; round++) {
      const result = await send(`${mock.url}/a?b=c`, {
        method: "POST",
        body: "é",
        headers: { a: "b" },
        signal,
      });
      expect(result).toMatchObject({
        kind: "response",
        status: 201,
        headers: { "x-id": "7" },
        truncated: false,
      });
      expect(String(result.body)).toBe("made");
      await new Promise(setImmediate);
    }
    expect(mock.requests[2]).toMatchObject({ method: "POST", url: "/a?b=c", body: "é", headers: { a: "b" } });
    expect(mock.connections).toBe(1);
    expect(getEventListeners(signal, "abort")).toEqual([]);
  });

  it("refuses an unlisted address, by number or by name, and names the setting", async () => {
    const mock = await startMock();
    const { send } = open([], async () => ["127.0.0.1"]);
    for (const authority of [mock.authority, `service.test:${mock.port}`]) {
      const result = await send(`http://${authority}/private?token=abc`);
      expect(result.kind).toBe("refused");
      expect(result.detail).toContain(`"${authority}" in [egress] allow_private`);
      expect(result.detail).not.toContain("token");
    }
    expect(mock.connections).toBe(0);
  });

  it("follows no redirect (field case 19)", async () => {
    const unlisted = await startMock();
    const listed = await startMock((_request, response) =>
      response.writeHead(307, { location: unlisted.url }).end(),
    );
    const { send, egress } = open([listed.authority]);
    expect(await send(listed.url)).toMatchObject({ status: 307, headers: { location: unlisted.url } });
    expect((await egress.fetch(listed.url, { redirect: "follow" })).status).toBe(307);
    expect(unlisted.connections).toBe(0);
  });

  it.runIf(process.platform === "linux")("dials the answer that it checked (field case 19)", async () => {
    const listed = await startMock((_request, response) => response.setHeader("connection", "close").end());
    const unlisted = await startMock(undefined, "127.0.0.2", listed.port);
    const answers = [["127.0.0.1"], ["127.0.0.2"], ["127.0.0.1", "127.0.0.2"]];
    const { send } = open([listed.authority], async () => answers.shift());
    const url = `http://service.test:${listed.port}`;
    expect((await send(url)).status).toBe(200);
    expect(listed.requests[0].headers.host).toBe(`service.test:${listed.port}`);
    expect((await send(url)).kind).toBe("refused");
    expect((await send(url)).kind).toBe("refused");
    expect([answers.length, listed.connections, unlisted.connections]).toEqual([0, 1, 0]);
  });

  it("refuses a malformed request before it is written", async () => {
    const mock = await startMock();
    const { send } = open([mock.authority]);
    for (const [url, more] of [
      ["no url"],
      [`ftp://${mock.authority}`],
      [`http://user:password@${mock.authority}`],
      [mock.url, { headers: { a: "b\r\nc: d" } }],
      [mock.url, { method: "GET /x" }],
    ]) {
      expect((await send(url, more)).kind).toBe("refused");
    }
    expect(mock.requests).toEqual([]);
  });
});

describe("whether anything was sent", () => {
  it("is not_sent where the name or the handshake fails", async () => {
    const mock = await startMock();
    const { send } = open([mock.authority], async () => []);
    expect(await send("http://service.test")).toEqual({
      kind: "not_sent",
      detail: "Nothing was sent to service.test: the name has no address.",
    });
    const overTls = await send(`https://${mock.authority}`);
    expect(overTls).toMatchObject({ kind: "not_sent", detail: expect.stringContaining("TLS") });
  });

  it("stays not_sent when the connection opens after the abort", async () => {
    const mock = await startMock();
    const answers = [];
    const { send } = open([mock.authority], () => new Promise((resolve) => answers.push(resolve)));
    const abort = new AbortController();
    const sending = send(`http://service.test:${mock.port}`, {
      method: "POST",
      body: "x",
      signal: abort.signal,
    });
    await until(() => answers.length);
    abort.abort();
    expect((await sending).kind).toBe("not_sent");
    answers[0](["127.0.0.1"]);
    await until(() => mock.closed);
    expect(mock.requests).toEqual([]);
  });

  it.each(["GET", "POST"])(
    "is lost, and not repeated, where a kept connection drops a %s",
    async (method) => {
      const mock = await startMock((request, response) =>
        request.url === "/drop" ? response.destroy() : response.end(),
      );
      const { send } = open([mock.authority]);
      await send(mock.url);
      await new Promise(setImmediate);
      expect(await send(`${mock.url}/drop`, { method })).toMatchObject({ kind: "lost", aborted: false });
      await send(mock.url);
      expect(mock.requests.map(({ url }) => url)).toEqual(["/", "/drop", "/"]);
    },
  );

  it("is lost where the caller gives up on a request that arrived", async () => {
    const abort = new AbortController();
    const mock = await startMock((_request, response) => response.writeProcessing(() => abort.abort()));
    const result = await open([mock.authority]).send(mock.url, { signal: abort.signal });
    expect(result).toMatchObject({ kind: "lost", aborted: true });
    await until(() => mock.closed);
  });

  it("keeps the status and marks a body that is too long or breaks off", async () => {
    const mock = await startMock((request, response) => {
      if (request.url === "/break") response.write("part", () => response.destroy());
      else response.end("0123456789");
    });
    const { send } = open([mock.authority]);
    const seen = async (...call) => send(...call).then(({ body, truncated }) => [String(body), truncated]);
    expect(await seen(mock.url, { maxResponseBytes: 10 })).toEqual(["0123456789", false]);
    expect(await seen(mock.url, { maxResponseBytes: 9 })).toEqual(["012345678", true]);
    expect(await seen(`${mock.url}/break`)).toEqual(["part", true]);
  });
});

describe("fetch", () => {
  it("streams an answer, and closes the connection when the reader cancels", async () => {
    const mock = await startMock((_request, response) => response.write("data: 1\n\n"));
    const init = { method: "post", body: "{}", headers: new Headers({ "Content-Type": "application/json" }) };
    const reader = (await open([mock.authority]).egress.fetch(new URL(mock.url), init)).body.getReader();
    expect(String((await reader.read()).value)).toBe("data: 1\n\n");
    expect(mock.requests[0]).toMatchObject({ body: "{}", headers: { "content-type": "application/json" } });
    await reader.cancel();
    await until(() => mock.closed);
  });

  it("delivers a body larger than its buffer, and does not resend after a 421", async () => {
    const mock = await startMock((_request, response) => response.writeHead(421).end("x".repeat(2_000_000)));
    const response = await open([mock.authority]).egress.fetch(mock.url);
    expect([response.status, (await response.text()).length, mock.requests.length]).toEqual([
      421, 2_000_000, 1,
    ]);
  });

  it("rejects with the kind of failure", async () => {
    const mock = await startMock((_request, response) => response.destroy());
    await expect(open([]).egress.fetch(mock.url)).rejects.toMatchObject({ failure: { kind: "refused" } });
    await expect(open([mock.authority]).egress.fetch(mock.url)).rejects.toMatchObject({
      failure: { kind: "lost" },
    });
  });
});
