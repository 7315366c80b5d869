import { expect, test } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { describeWith } from "../support/programs.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { behindTls, createAuthority } from "../support/tls.js";
import { until } from "../support/until.js";

describeWith({ openssl: "apt-get install openssl" }, "HTTPS", () => {
  test("a model and tools are called only where their certificate is trusted and names them", async () => {
    const trusted = createAuthority("trusted");
    const service = await startService();
    const urls = {
      by_address: await behindTls(service.url, trusted.issue("IP:127.0.0.1")),
      by_name: await behindTls(service.url, trusted.issue("DNS:localhost"), "localhost"),
      untrusted: await behindTls(service.url, createAuthority("stranger").issue("IP:127.0.0.1")),
      misnamed: await behindTls(service.url, trusted.issue("DNS:localhost")),
    };
    const tools = Object.entries(urls).map(([name, url]) => httpTool(name, url, { from: "string" }));
    const calls = Object.keys(urls).map((name) => ({ name, input: { from: name } }));
    const model = await startModel([{ calls }, { text: "Done." }]);
    const project = await createProject({
      settings: { egress: { allow_private: ["127.0.0.1", "localhost"] } },
      files: Object.assign({ "policies/main.cedar": PERMIT_ALL }, ...tools),
    });
    const OPENAI_BASE_URL = await behindTls(model.env.OPENAI_BASE_URL, trusted.issue("IP:127.0.0.1"));
    // Where localhost is also ::1, nothing of this test listens there.
    const NODE_OPTIONS = "--dns-result-order=ipv4first";
    const server = await up(project, {
      env: { ...model.env, OPENAI_BASE_URL, NODE_OPTIONS, NODE_EXTRA_CA_CERTS: trusted.file },
    });

    const { body } = await server.call();
    expect(body).toMatchObject({ status: "completed", response: "Done." });
    expect(service.requests.map((request) => JSON.parse(request.body).from)).toEqual([
      "by_address",
      "by_name",
    ]);
    const refusal = (text) => ({
      code: "tool_unavailable",
      effects: "none",
      detail: expect.stringContaining(text),
    });
    expect(model.requests[1].calls.map(({ result }) => JSON.parse(result))).toMatchObject([
      { http_status: 200 },
      { http_status: 200 },
      refusal("NODE_EXTRA_CA_CERTS"),
      refusal("ERR_TLS_CERT_ALTNAME_INVALID"),
    ]);
  });

  test("a model whose certificate is not trusted is sent nothing, and costs no tokens", async () => {
    const model = await startModel([{ text: "Done." }]);
    const identity = createAuthority("stranger").issue("IP:127.0.0.1");
    const OPENAI_BASE_URL = await behindTls(model.env.OPENAI_BASE_URL, identity);
    const server = await up(await createProject(), { env: { ...model.env, OPENAI_BASE_URL } });

    // Detached, so that the first attempt is stored without waiting out the retries.
    const { key } = await server.call(undefined, { detached: true });
    const failed = await until(async () => {
      const { body } = await server.api(`/api/v1/invocations/${key}`);
      return body.journal.flatMap(({ events }) => events).find(({ type }) => type === "model_failed");
    });
    expect(failed).toMatchObject({
      detail: "The model provider could not be reached.",
      provider_message: expect.stringContaining("NODE_EXTRA_CA_CERTS"),
      uncertain: 0,
    });
    expect(model.requests).toEqual([]);
  });
});
