import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { onCleanup } from "../support/cleanup.js";
import { send } from "../support/http.js";
import { answerAsMcp, mcpTool } from "../support/mcp-over-http.js";
import { ASK_ABOVE_100, LOST_AMOUNT, openShop, reaching, refund } from "../support/operator.js";
import { never, startService } from "../support/peers.js";
import { freePort } from "../support/postgres-server.js";
import { BUBBLEWRAP, describeWith } from "../support/programs.js";
import { commandTool, TOKEN, temporaryFolder } from "../support/project.js";
import { up } from "../support/sekisho.js";
import { signedDelivery } from "../support/senders.js";
import { until } from "../support/until.js";

const TRACE_ID = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER_SPAN = "00f067aa0ba902b7";
const headers = { traceparent: `00-${TRACE_ID}-${CALLER_SPAN}-01`, tracestate: "vendor=a1" };
const calling = (...names) => ({
  prompt: JSON.stringify({ calls: names.map((name) => ({ name, input: {} })) }),
});

/** Takes OTLP as JSON. Its settings are in the project's `.env`. */
async function startReceiver(more = "") {
  const { url, requests } = await startService(() => ({ body: {} }));
  const plain = ({ attributes, ...span }) => ({
    ...span,
    ...Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]])),
  });
  const spans = () =>
    requests
      .flatMap(({ body }) => JSON.parse(body).resourceSpans)
      .flatMap(({ scopeSpans }) => scopeSpans.flatMap((scope) => scope.spans.map(plain)));
  const named = (name) => spans().filter((span) => span.name === name);
  const settings = `OTEL_EXPORTER_OTLP_ENDPOINT=${url}\nOTEL_EXPORTER_OTLP_PROTOCOL=http/json\nOTEL_BSP_SCHEDULE_DELAY=20`;
  return { requests, spans, named, files: { ".env": `${settings}\n${more}` } };
}

test("a caller's trace goes through the queue, a park and a restart, to the tool, with no content", async () => {
  const receiver = await startReceiver("OTEL_SERVICE_NAME=shop\nOTEL_EXPORTER_OTLP_HEADERS=x-team=payments");
  const { project, env, payments, server } = await openShop({ files: receiver.files });
  const { key } = await server.call(refund(500, "private-note"), { detached: true, headers });
  await reaching(server, key, "parked");
  await until(() => receiver.spans().length === 1);
  await server.kill();

  const next = await up(project, { env });
  const [{ id }] = (await next.api("/api/v1/inbox")).body.approvals;
  await next.api(`/api/v1/approvals/${id}/approve`, { method: "POST", body: { approver: "on-call" } });
  await reaching(next, key, "completed");
  expect(await next.stop()).toBe(0);

  const [chat, approval, tool, answer, root, ...others] = receiver.spans();
  expect([chat, approval, tool, answer, root, ...others].map(({ name }) => name.split(" ")[0])).toEqual([
    "chat",
    "await_approval",
    "execute_tool",
    "chat",
    "invoke_agent",
  ]);
  expect(root).toMatchObject({
    name: "invoke_agent clerk",
    traceId: TRACE_ID,
    parentSpanId: CALLER_SPAN,
    "sekisho.invocation_id": key,
    "sekisho.effects": "applied",
  });
  for (const span of [chat, approval, tool, answer]) {
    expect(span).toMatchObject({ traceId: TRACE_ID, parentSpanId: root.spanId });
    expect(BigInt(span.startTimeUnixNano)).toBeGreaterThanOrEqual(BigInt(root.startTimeUnixNano));
  }
  expect(chat).toMatchObject({ kind: 3, "gen_ai.usage.input_tokens": expect.anything() });
  expect(payments.requests.map((request) => request.headers)).toMatchObject([
    { traceparent: `00-${TRACE_ID}-${tool.spanId}-01`, tracestate: "vendor=a1" },
  ]);
  expect(receiver.requests[0]).toMatchObject({ url: "/v1/traces", headers: { "x-team": "payments" } });
  const sent = receiver.requests.map(({ body }) => body).join();
  expect(sent).toContain('"shop"');
  for (const content of ["private-note", "Done.", "http_status"]) expect(sent).not.toContain(content);
});

describeWith(BUBBLEWRAP, "with content asked for", () => {
  test("spans hold it redacted, failures are marked, and every kind of tool gets the context", async () => {
    const receiver = await startReceiver("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true");
    const far = await startService(answerAsMcp());
    const { server, payments } = await openShop({
      files: {
        ...receiver.files,
        ...commandTool("show", ["printenv", "TRACEPARENT"]),
        ...commandTool("banned", ["true"]),
        ...mcpTool("far", "far"),
        "mcp-config.toml": { servers: { far: { url: far.url } } },
        "policies/main.cedar": `${ASK_ABOVE_100}forbid (principal, action == Action::"tool_call::banned", resource);`,
      },
    });
    await server.call(calling("show", "far", "banned", "made_up", "made_up"), {
      headers: { traceparent: "not a trace" },
    });
    await server.call(refund(LOST_AMOUNT, TOKEN));
    const delivery = signedDelivery("standard", { type: "order" });
    await send(`${server.url}/hooks/events`, { ...delivery, headers: { ...delivery.headers, ...headers } });
    await until(() => receiver.named("invoke_agent clerk").length === 3);
    const unsampled = `00-${TRACE_ID}-${CALLER_SPAN}-00`;
    await server.call(refund(5), { headers: { traceparent: unsampled } });
    await server.stop();

    const parentOf = ({ traceId, spanId }) => `00-${traceId}-${spanId}-01`;
    const [show, mcp, banned, lost] = ["show", "far", "banned", "refund"].map(
      (name) => receiver.named(`execute_tool ${name}`)[0],
    );
    expect(show["gen_ai.tool.call.result"]).toContain(parentOf(show));
    expect(JSON.parse(far.requests.at(-1).body).params._meta.traceparent).toBe(parentOf(mcp));
    expect(banned).toMatchObject({ "error.type": "policy_denied", status: { code: 2 } });
    expect(receiver.named("execute_tool (unknown)").map((span) => span["error.type"])).toEqual([
      "unknown_tool",
      "repeated_call",
    ]);
    expect(lost).toMatchObject({ "sekisho.effects": "unknown" });
    expect(JSON.parse(lost["gen_ai.tool.call.arguments"]).amount).toBe(LOST_AMOUNT);
    const roots = receiver.named("invoke_agent clerk");
    expect(roots.map((root) => [root.parentSpanId, root["error.type"]])).toEqual([
      [undefined, undefined],
      [undefined, "effect_in_doubt"],
      [CALLER_SPAN, undefined],
    ]);
    expect(payments.requests.at(-1).headers.traceparent).toMatch(new RegExp(`^00-${TRACE_ID}-\\w{16}-00$`));
    expect(JSON.stringify(receiver.spans())).not.toContain(TOKEN);
  });
});

test("runs complete while the receiver hangs, and the outage is logged once", async () => {
  const { url, requests } = await startService(never);
  const { server, payments } = await openShop({
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: url,
      OTEL_BSP_SCHEDULE_DELAY: "20",
      OTEL_EXPORTER_OTLP_TIMEOUT: "300",
    },
  });
  await until(async () => {
    expect((await server.call(refund(5))).body.status).toBe("completed");
    return requests.length >= 3;
  });
  expect(await server.stop()).toBe(0);
  expect(payments.requests.length).toBeGreaterThan(0);
  expect(server.logs.filter(({ msg }) => msg.startsWith("traces cannot be sent"))).toHaveLength(1);
});

test("with tracing off, the SDK is not loaded and tools get no context", async () => {
  // The SDK is CommonJS, so its modules would be in this cache.
  const probe = `import{createRequire as c}from'module';process.on('exit',()=>{if(Object.keys(c('/').cache).some(p=>/opentelemetry.(sdk|exporter|core)/.test(p)))process.exitCode=7})`;
  const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(probe)}`;
  const { server, payments, project, env } = await openShop({ env: { NODE_OPTIONS } });
  await server.call(refund(5), { headers });
  expect(payments.requests[0].headers.traceparent).toBeUndefined();
  expect(await server.stop()).toBe(0);
  const traced = await up(project, { env: { ...env, OTEL_EXPORTER_OTLP_ENDPOINT: payments.url } });
  expect(await traced.stop()).toBe(7);
});

const VIEWER = { "otel-tui": "micromamba install -c conda-forge otel-tui", tmux: "apt-get install tmux" };

describeWith(VIEWER, "the OpenTelemetry Collector's receiver, in otel-tui", () => {
  test("reads a run's spans from protobuf", async () => {
    const socket = join(temporaryFolder(), "tmux");
    const tmux = (...args) => execFileSync("tmux", ["-S", socket, ...args], { encoding: "utf8" });
    const [http, grpc] = [await freePort(), await freePort()];
    const viewer = `otel-tui --disable-internal-metrics --host 127.0.0.1 --http ${http} --grpc ${grpc}`;
    tmux("new-session", "-d", "-x", "220", "-y", "60", viewer);
    onCleanup(() => tmux("kill-server"));
    const url = `http://127.0.0.1:${http}`;
    await until(() => fetch(url).catch(() => false));
    const { server } = await openShop({ env: { OTEL_EXPORTER_OTLP_ENDPOINT: url } });
    await server.call(refund(5), { headers });
    await server.stop();

    const showing = (text) => until(() => tmux("capture-pane", "-p").includes(text));
    await showing("sekisho");
    tmux("send-keys", "Enter");
    for (const text of ["invoke_agent clerk", "execute_tool refund", "chat ", TRACE_ID]) await showing(text);
  });
});
