// Whatever a service replies: no write is sent again unless it is known not to have happened, and no reply
// hides an effect. The model here repeats each failed call for as long as the runtime lets it.
import fc from "fast-check";
import { expect, test } from "vitest";
import { startModel, startService } from "../support/peers.js";
import { createProject, httpTool, PERMIT_ALL } from "../support/project.js";
import { up } from "../support/sekisho.js";

const EFFECTS = ["read", "idempotent", "write"];
const AT_ONCE = 50;
const optional = (...values) => fc.constantFrom(undefined, ...values);

const replies = fc.record({
  status: fc.oneof(
    fc.constantFrom(200, 202, 302, 303, 307, 400, 401, 408, 409, 422, 429, 500, 503),
    fc.integer({ min: 206, max: 599 }).filter((status) => status !== 304),
  ),
  effects: optional("none", "applied", "unknown", "perhaps"),
  retryable: optional(true, false),
  shouldRetry: optional(undefined, "true", "false"),
  form: fc.constantFrom("json", "json", "json", "broken", "oversize", "page", "dropped", "rpc_error"),
});
const cases = fc
  .record({
    backend: fc.constantFrom("http", "http", "mcp"),
    effect: fc.constantFrom(...EFFECTS, "write"),
    script: fc.array(replies, { minLength: 1, maxLength: 3 }),
  })
  // After a 202, an MCP client waits out its whole timeout.
  .filter(({ backend, script }) => backend === "http" || script.every(({ status }) => status !== 202));

function render({ status, effects, retryable, shouldRetry, form }, rpcId) {
  if (form === "dropped") return "drop";
  const said = { effects, retryable };
  const body = {
    json: said,
    broken: JSON.stringify(said).slice(0, -1),
    oversize: { filler: "x".repeat(20_000), ...said },
    page: "<h1>Sorry</h1>",
    rpc_error: { jsonrpc: "2.0", id: rpcId, error: { code: -32_602, message: "Invalid params" } },
  }[form];
  const headers = { "retry-after": "0", ...(shouldRetry && { "stripe-should-retry": shouldRetry }) };
  return { status, headers, body };
}

/** The service acts whenever an honest service could have, and still have sent this reply. */
function acts({ status, effects, form }, backend) {
  if (form === "dropped" || status < 300 || (form === "rpc_error" && backend === "mcp")) return true;
  const stated = form === "page" || form === "rpc_error" ? undefined : effects;
  if (stated === "none") return false;
  const isRefusal = (status >= 400 && status < 500) || [301, 307, 308].includes(status);
  return stated === "applied" || stated === "unknown" || !isRefusal;
}

async function serve(tried) {
  const service = await startService(({ method, headers, body }) => {
    if (method !== "POST") return { status: 405 };
    const { id, method: rpc, params, ...args } = JSON.parse(body);
    const result = (value) => ({ body: { jsonrpc: "2.0", id, result: value } });
    if (rpc === "initialize") {
      const serverInfo = { name: "service", version: "1" };
      return result({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo });
    }
    if (rpc && rpc !== "tools/call") return { status: 202, body: "" };
    const { backend, script, arrivals } = tried[(params?.arguments ?? args).n];
    const reply = script[arrivals.length];
    arrivals.push({ key: headers["idempotency-key"], acted: !reply || acts(reply, backend) });
    return reply ? render(reply, id) : result({ content: [] });
  });
  const model = await startModel(({ user, calls }) => {
    const { backend, effect, told } = tried[user];
    const last = calls.length > 0 && JSON.parse(calls.at(-1).result);
    if (last) told.push(last);
    const isOver = last.status === "success" || last.code === "repeated_call";
    return isOver
      ? { text: "Done." }
      : { calls: [{ name: `${backend}_${effect}`, input: { n: Number(user) } }] };
  });
  const files = {
    "policies/all.cedar": PERMIT_ALL,
    "mcp-config.toml": { servers: { far: { url: service.url } } },
  };
  for (const effect of EFFECTS) {
    const [{ http, tool, args }] = Object.values(httpTool("any", service.url, { n: "integer" }, { effect }));
    for (const [backend, table] of Object.entries({ http, mcp: { server: "far", tool: "any" } })) {
      const name = `${backend}_${effect}`;
      files[`tools/${name}.clad.toml`] = {
        tool: { ...tool, name },
        args,
        [backend]: table,
        output: { max_bytes: 1000 },
      };
    }
  }
  return up(await createProject({ settings: { http: { concurrency: AT_ONCE } }, files }), { env: model.env });
}

function check({ effect, arrivals, told, reply }) {
  expect(["completed", "unresolved"]).toContain(reply.status);
  expect(arrivals.length).toBeGreaterThan(0);
  if (effect === "read") return expect([reply.status, reply.effects]).toEqual(["completed", "none"]);
  const first = arrivals.findIndex(({ acted }) => acted);
  if (first >= 0) expect(reply.effects).not.toBe("none");
  else expect(reply.effects).not.toBe("applied");
  if (first >= 0 && effect === "write") expect(arrivals).toHaveLength(first + 1);
  expect(new Set(arrivals.map(({ key }) => key)).size).toBe(1);
  expect(told.filter(({ retryable, effects }) => retryable && effects !== "none")).toEqual([]);
}

test("no write is repeated and no effect is hidden, over statuses, bodies and kinds of tool", async () => {
  const tried = fc
    .sample(cases, { seed: 11, numRuns: 400 })
    .map((each) => ({ ...each, arrivals: [], told: [] }));
  const server = await serve(tried);
  const waiting = tried.entries();
  const work = async () => {
    for (const [n, each] of waiting) each.reply = (await server.call({ prompt: String(n) })).body;
  };
  await Promise.all(Array.from({ length: AT_ONCE / 2 }, work));
  const faults = tried.flatMap((each) => {
    try {
      check(each);
      return [];
    } catch ({ message }) {
      return `${message}: ${JSON.stringify({ ...each, told: undefined, reply: each.reply.status })}`;
    }
  });
  expect(faults).toEqual([]);
  // A runtime that doubted everything and repeated nothing would pass the checks above.
  const writes = tried.filter(({ effect }) => effect === "write");
  expect(new Set(writes.map(({ reply }) => `${reply.status} ${reply.effects}`)).size).toBe(4);
  expect(writes.some(({ arrivals }) => arrivals.length > 1)).toBe(true);
});
