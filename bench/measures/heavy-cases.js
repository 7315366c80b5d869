// The inputs of `heavy`. Each case is one delivery to the agent `subject`, in a project of its own.
//   ends      how its run must end, so that no figure comes from a run that stopped early
//   body      the delivery, `{}` unless given
//   script    the agent's body. Without one, a model answers.
//   rules     its inline policy
//   tools     manifests by name. "/name" as a URL is the stand-in service.
//   replies   what that service answers, by path. `model` gets the request's text.
//   after     what an operator or a caller then asks of the run
//   isKnownToStall  docs/security.md lists it as an exception, so its figures have no target
const BYTES = 5 * 2 ** 20 - 200;

const listOf = (item, bytes = BYTES) => `[${`${item},`.repeat(bytes / (item.length + 1) - 1)}${item}]`;
const nested = (depth, inner) => `${"[".repeat(depth)}${inner}${"]".repeat(depth)}`;
export const numbered = (length, write) => Array.from({ length }, (_, index) => write(index));
export const ordinary = (bytes = 5e6) =>
  listOf('{"id":1234567,"sku":"sku-17","note":"Arrived damaged","tags":["a","b"]}', bytes);
const records = (length) => `[${numbered(length, (n) => `{"id":${n},"sku":"sku-${n}"}`)}]`;
const RECORDS_SCHEMA = {
  type: "array",
  uniqueItems: true,
  items: { type: "object", properties: { sku: { type: "string", pattern: "^([a-z]+-)+[0-9]+$" } } },
};

const tooLongForAModel = (body, more) => ({ ends: "budget_exhausted", body, ...more });
const DELIVERIES = {
  "zeros in 62 arrays": tooLongForAModel(() => nested(61, listOf("0")), { after: ["show", "retry"] }),
  "only arrays": tooLongForAModel(() => listOf(nested(60, ""))),
  "empty objects": tooLongForAModel(() => listOf("{}")),
  "one wide object": tooLongForAModel(() => `{${numbered(470_000, (n) => `"${n.toString(36)}x":0`)}}`),
  "escaped quotes": tooLongForAModel(() => `["${'\\"'.repeat(BYTES / 2)}"]`),
  "$..action on a deep body": tooLongForAModel(() => nested(61, listOf("0")), {
    hook: { ignore: { json_path: "$..action", equals: "x" } },
  }),
  "a rule that searches 2.6 million zeros": tooLongForAModel(() => listOf("0"), {
    rules: 'policy p { deny: use("llm") if 1 in body }',
  }),
};

const script = (text, body, ends = "completed") => ({ ends, script: text, body });
const quoted = (text) => JSON.stringify({ text });
const SCRIPTS = {
  "a script's worst search": script(
    `let text = "a"; for i in 0..22 { text = text + text; }
    let part = text.slice(0, 300) + "b" + text.slice(0, 1400); return text.contains(part);`,
    ordinary,
  ),
  "a script given 2.6 million zeros": script("return len(body);", () => listOf("0")),
  "a script given 499,000 objects": script("return len(body);", () => listOf("{}", 1_497_000)),
  "a script given only arrays": script("return len(body);", () => listOf(nested(60, "")), "script_limit"),
  "a script's parse_json": script("return len(parse_json(body.text));", () => quoted(ordinary(3.5e6))),
  "a script's parse_json, past its steps": script(
    "return len(parse_json(body.text));",
    () => quoted(listOf("0", 5e6)),
    "script_limit",
  ),
  "a script's json_encode": script("return len(json_encode(body));", ordinary),
  "a script's hash": script("return hash(body);", ordinary),
  "a script's comparison": script(
    "return body[0] == body[1];",
    () => `[${listOf("1.50", 2e6)},${listOf("1.50", 2e6)}]`,
  ),
  "a script's sum": script("return body.sum();", () => listOf("1.5", 4e5)),
  "a script's value under output_schema": {
    ...script("return body;", () => records(40_000)),
    outputSchema: RECORDS_SCHEMA,
  },
};

const get = (path, more) => ({ http: { method: "GET", url: path }, ...more });
const toolReply = (output, reply, ends = "completed") => ({
  ends,
  script: "fetch({}); return 1;",
  tools: { fetch: get("/fetch", { output }) },
  replies: { fetch: reply },
});
const tooLongForAScript = (output, reply) => toolReply(output, reply, "tool_failed");
const TOOLS = {
  "20,000 objects under uniqueItems": toolReply(
    { format: "json", schema: { uniqueItems: true } },
    () => `[${numbered(20_000, (n) => `{"id":${n}}`)}]`,
  ),
  "a result of 333,000 objects, for a script": toolReply({ format: "json" }, () => listOf("{}", 1e6)),
  "6 MB of lines that are not JSON": tooLongForAScript({ format: "jsonl" }, () => "x\n".repeat(3e6)),
  "7.7 MB of XML": tooLongForAScript(
    { format: "xml" },
    () => `<r>${numbered(203_000, (n) => `<i id="${n}"><n>Item ${n}</n></i>`).join("")}</r>`,
  ),
  "7.7 MB of CSV": tooLongForAScript(
    { format: "csv" },
    () => `id,name,n\n${numbered(400_000, (n) => `${n},Item ${n},1`).join("\n")}`,
  ),
  "a stdio server that prints short lines": {
    ends: "tool_failed",
    script: "chat({}); return 1;",
    tools: { chat: { mcp: { server: "chatty", tool: "chat" } } },
    files: {
      "chatty.sh": `#!/bin/sh\nyes | head -c 6000000\nyes '"jsonrpc"' | head -n 20000\n`,
      "mcp-config.toml": '[servers.chatty]\ncommand = "./chatty.sh"',
    },
  },
  "an MCP server's list of 15 MB": {
    // The list is read to its end, and lacks the tool.
    ends: "tool_failed",
    script: "chat({}); return 1;",
    tools: { chat: { mcp: { server: "wordy", tool: "chat", pin: `sha256:${"0".repeat(64)}` } } },
    files: { "mcp-config.toml": '[servers.wordy]\nurl = "/mcp"' },
    replies: { mcp: wordyServer },
  },
  "a confirming read of 7 MB": {
    ends: "completed",
    script: "pay({}); return 1;",
    tools: {
      pay: {
        http: { method: "POST", url: "/pay", body_template: '{"reference": "{_idempotency_key}"}' },
        confirm: { tool: "list", found_when: { json_path: "$..reference", equals: "{_idempotency_key}" } },
      },
      list: get("/list", { output: { format: "json" } }),
    },
    replies: forgetfulBank(),
  },
};

function wordyServer(request) {
  const { id, method } = JSON.parse(request || "{}");
  const properties = Object.fromEntries(numbered(100, (n) => [`field${n}`, { type: "string" }]));
  const results = {
    initialize: () => ({
      protocolVersion: "2025-06-18",
      capabilities: { tools: {} },
      serverInfo: { name: "wordy", version: "1" },
    }),
    "tools/list": () => ({
      tools: numbered(5200, (n) => ({ name: `tool${n}`, inputSchema: { type: "object", properties } })),
    }),
  };
  return id === undefined ? "" : JSON.stringify({ jsonrpc: "2.0", id, result: results[method]() });
}

/** It takes a payment, and hangs up. */
function forgetfulBank() {
  let payment;
  return {
    pay(request) {
      payment = request;
    },
    list: () => `[${ordinary(7e6)},${payment}]`,
  };
}

const completion = (message, finish_reason) =>
  JSON.stringify({
    choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason }],
    usage: { prompt_tokens: 200, completion_tokens: 20, total_tokens: 220 },
  });
const answer = (content) => completion({ content }, "stop");
const callsThenAnswer = (count, args) => (request) => {
  const call = (n) => ({ id: `c${n}`, type: "function", function: { name: "file", arguments: args(n) } });
  if (request.includes('"role":"tool"')) return answer("Done.");
  return completion({ content: null, tool_calls: numbered(count, call) }, "tool_calls");
};
const MODELS = {
  "a model's answer under output_schema": {
    ends: "completed",
    outputSchema: RECORDS_SCHEMA,
    replies: { model: () => answer(records(33_000)) },
  },
  "a model's answer of 4 million values": {
    ends: "invalid_output",
    isKnownToStall: true,
    outputSchema: RECORDS_SCHEMA,
    agent: { max_total_tokens: 20_000_000 },
    replies: { model: () => answer(listOf("0", 8e6)) },
  },
  "arguments of 10,000 values under a schema": {
    ends: "completed",
    tools: {
      file: {
        args: { items: { type: "array", required: true, schema: RECORDS_SCHEMA } },
        http: { method: "POST", url: "/file", body_template: '{"items": {items}}' },
      },
    },
    replies: { file: () => "{}", model: callsThenAnswer(1, () => `{"items":${records(3333)}}`) },
  },
  "an argument of 256 KiB under a pattern": {
    ends: "completed",
    tools: {
      file: {
        args: { items: { type: "array", required: true, schema: RECORDS_SCHEMA } },
        http: { method: "POST", url: "/file", body_template: '{"items": {items}}' },
      },
    },
    replies: {
      file: () => "{}",
      model: callsThenAnswer(1, () => `{"items":[{"sku":"${"ab-".repeat(87_000)}1"}]}`),
    },
  },
  "80 calls of 100,000 bytes in one reply": {
    // All but the first are past the reply's limit on values, and are refused alike.
    ends: "tool_loop",
    isKnownToStall: true,
    agent: { max_total_tokens: 20_000_000 },
    tools: { file: get("/file") },
    replies: { model: callsThenAnswer(80, (n) => `{"x${n}":${listOf("0", 1e5)}}`) },
  },
};

const journalOf = (calls, bytes) => ({
  ends: "completed",
  script: `for i in 0..${calls} { fetch({}); } return 1;`,
  tools: { fetch: get("/fetch", { output: { format: "json" } }) },
  replies: { fetch: () => quoted("A line of text. ".repeat(bytes / 16)) },
  direct: true,
  after: ["show", "poll", "stream"],
});
const JOURNALS = {
  "a journal of 1,000 results of 16 KB": journalOf(1000, 16_000),
  "a journal of 60 results of 1 MB": { ...journalOf(60, 1e6), isKnownToStall: true },
};

const TRACES = {
  "a trace with content": {
    ...toolReply({ format: "json" }, () => ordinary(1e6)),
    env: (url) => ({
      OTEL_EXPORTER_OTLP_ENDPOINT: url,
      OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true",
    }),
  },
};

export const CASES = { ...DELIVERIES, ...SCRIPTS, ...TOOLS, ...MODELS, ...JOURNALS, ...TRACES };
