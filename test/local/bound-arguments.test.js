import { beforeAll, expect, test } from "vitest";
import { examineProject } from "../../src/project/load.ts";
import { deliver, eventIn, hook, settledRun } from "../support/hooks.js";
import { startModel, startService } from "../support/peers.js";
import { createProject, TOKEN } from "../support/project.js";
import { sekisho, up } from "../support/sekisho.js";
import { until } from "../support/until.js";

const BIND = {
  owner: { fact: "owner" },
  number: { fact: "number" },
  event: { value: "APPROVE" },
  "review.event": { value: "COMMENT" },
  "review.options": { value: { notify: [1, 2] } },
};
const facts = {
  owner: { json_path: "$.owner", type: "string", optional: true },
  number: { json_path: "$.number", type: "integer" },
};
const POLICY = `permit (principal, action, resource);
forbid (principal, action == Action::"tool_call::review", resource)
when { context.invocation.arguments.owner == "closed" };
forbid (principal, action == Action::"tool_call::review", resource)
when { context.invocation.arguments.comments.contains({ path: "LICENSE" }) }
unless { context.has_human_approval };`;
const SCRIPT = `agent scribe(body: JSON) -> JSON {
  with timeout = 60s {
    review([{ path: "a.js" }], "By position")
    try { review(comments: [], owner: "other") } catch (e) { return e.code }
  }
}`;

const manifest = (url) => ({
  tool: { name: "review", version: "1", description: "Reviews." },
  args: {
    owner: { type: "string", required: true },
    number: { type: "integer", required: true, max: 1000, clamp: true },
    event: { type: "enum", allowed: ["COMMENT", "APPROVE"], required: true },
    options: { type: "object" },
    comments: {
      type: "array",
      required: true,
      schema: { items: { type: "object", properties: { path: { type: "string" } }, required: ["path"] } },
    },
    summary: { type: "literal_text" },
  },
  http: {
    method: "POST",
    url: `${url}/{owner}/{number}`,
    body_template: '{"event": {event}, "body": "{summary}", "comments": {comments}, "options": {options}}',
  },
});

let [project, server, service, model] = [];

beforeAll(async () => {
  service = await startService();
  model = await startModel((conversation) => {
    if (conversation.turn === 0) return { calls: [{ name: "review", input: eventIn(conversation).input }] };
    return { text: "Done." };
  });
  project = await createProject({
    settings: {
      agents: { clerk: { bind: BIND }, scribe: { mode: "script", bind: BIND } },
      hooks: ["clerk", "scribe"].map((agent) => hook(agent, "github", { agent, facts })),
      http: { agent: "clerk" },
    },
    files: {
      "agents/clerk.symbi": "agent clerk(body: JSON) -> String {}",
      "agents/scribe.symbi": SCRIPT,
      "tools/review.clad.toml": manifest(service.url),
      "policies/main.cedar": POLICY,
    },
  });
  server = await up(project, { env: model.env });
});

let deliveries = 0;
async function begin(event, agent = "clerk") {
  const payload = { owner: "acme", number: 7, input: { comments: [] }, ...event, n: deliveries++ };
  return (await deliver(server, agent, "github", payload)).body.invocation_id;
}

/** A delivery's run, and what the service got during it. */
async function run(event, agent) {
  const before = service.requests.length;
  const { result } = await settledRun(server, await begin(event, agent));
  const got = service.requests.slice(before).map(({ url, body }) => ({ url, body: JSON.parse(body) }));
  return { result, got };
}

const FILLED = { event: "COMMENT", options: { notify: [1, 2] } };

test("the runtime fills them in, the model is not shown them, and the journal has them", async () => {
  const comments = [{ path: "a.js" }, { path: "b.js" }];
  const { result, got } = await run({ input: { comments } });
  expect(got).toStrictEqual([{ url: "/acme/7", body: { ...FILLED, comments } }]);
  expect(result.tool_runs[0].input).toEqual({ ...FILLED, owner: "acme", number: 7, comments });
  const { parameters } = model.requests[0].tools[0];
  expect([Object.keys(parameters.properties), parameters.required]).toEqual([
    ["comments", "summary"],
    ["comments"],
  ]);
  const { body: agents } = await server.api("/api/v1/agents");
  expect(agents[0].tools[0].bound).toMatchObject({ owner: { fact: "owner" }, event: { value: "COMMENT" } });
});

test.each([
  ["the model sets one", { input: { comments: [], event: "APPROVE" } }, "bound_argument"],
  ["a value misses its schema", { input: { comments: [{ path: 1 }] } }, "comments.0.path"],
  ["a value holds an escape key", { input: { comments: [{ path: "a", __entity: {} }] } }, "reserved_name"],
  ["policy forbids the bound value", { owner: "closed" }, "forbids this"],
  ["a fact is absent", { owner: undefined }, "this run does not have"],
  ["a fact is mistyped", { number: "7" }, "mistyped"],
  ["a fact is empty", { owner: "" }, "must not be empty"],
  ["a fact would be clamped", { number: 1001 }, "at most 1000"],
  ["a fact would move the path", { owner: ".." }, "A bound argument does not fit"],
])("nothing is sent where %s", async (_name, event, words) => {
  const { result, got } = await run(event);
  expect(got).toEqual([]);
  expect(result.tool_runs).toMatchObject([
    { outcome: "refused", output_preview: expect.stringContaining(words) },
  ]);
});

test("a script passes lists, skips bound arguments by position, and cannot set one", async () => {
  const { result, got } = await run({}, "scribe");
  expect(got).toEqual([
    { url: "/acme/7", body: { ...FILLED, body: "By position", comments: [{ path: "a.js" }] } },
  ]);
  expect(result.response).toBe("invalid_arguments");
});

test("tools test and policy replay fill them in as a run does", async () => {
  const command = (...args) => sekisho([...args, "--project", project.dir, "--json"]);
  const facts = ["--fact", "owner=acme", "--fact", "number=7"];
  const tried = await command(
    "tools",
    "test",
    "review",
    "--agent",
    "clerk",
    ...facts,
    "--arg",
    'comments=[{"path":"a"}]',
  );
  expect(tried.json).toMatchObject({
    bound: ["owner", "number", "event", "options"],
    would_run: { url: `${service.url}/acme/7` },
  });
  expect(JSON.parse(tried.json.would_run.body)).toEqual({ ...FILLED, comments: [{ path: "a" }] });
  const { json: replayed } = await command("policy", "replay");
  expect(replayed.changes).toEqual([]);
  expect(replayed.decisions).toBeGreaterThan(0);
});

test("an approval holds the whole call, and a binding made while it waits holds too", async () => {
  const before = service.requests.length;
  const comments = [...Array.from({ length: 2000 }, (_, n) => ({ path: `${n}.js` })), { path: "LICENSE" }];
  const pending = async (summary) => {
    const key = await begin({ input: { comments, summary } });
    const { id, arguments: args } = await until(async () =>
      (await server.api("/api/v1/approvals")).body.find(({ invocation_id }) => invocation_id === key),
    );
    expect(args).toEqual({ ...FILLED, owner: "acme", number: 7, comments, summary });
    return { id, key };
  };
  const waiting = [await pending("Kept"), await pending("Changed")];
  project.deploy({ settings: { agents: { clerk: { bind: { summary: { value: "Kept" } } } } } });
  expect((await server.api("/api/v1/reload", { method: "POST" })).status).toBe(200);
  const outcomes = [];
  for (const { id, key } of waiting) {
    await server.api(`/api/v1/approvals/${id}/approve`, { body: {} });
    outcomes.push((await settledRun(server, key)).result.tool_runs[0].outcome);
  }
  expect(outcomes).toEqual(["success", "refused"]);
  expect(service.requests.slice(before).map(({ body }) => JSON.parse(body))).toEqual([
    { ...FILLED, body: "Kept", comments },
  ]);
});

test("check names each binding that cannot work", async () => {
  const bind = {
    ownr: { value: "a" },
    "reveiw.owner": { value: "a" },
    event: { value: "MERGE" },
    number: { fact: "nmber" },
    summary: { value: TOKEN },
  };
  const files = { "tools/review.clad.toml": manifest("https://a.test"), "policies/main.cedar": POLICY };
  const broken = await createProject({ settings: { agents: { clerk: { bind } } }, files });
  const { diagnostics } = await examineProject({ dir: broken.dir, env: model.env });
  expect(diagnostics.filter(({ file }) => file === "sekisho.toml")).toMatchObject([
    { code: "unknown_argument", message: expect.stringContaining('"owner"') },
    { code: "unknown_tool", message: expect.stringContaining('"review"') },
    { code: "invalid_value", message: expect.stringContaining('"COMMENT"') },
    { code: "unknown_fact", severity: "warning" },
    { code: "secret_in_source" },
  ]);
});

test("check warns of a binding that fits only a tool that the agent lacks", async () => {
  const other = { ...manifest(""), args: { org: { type: "string" } }, http: { url: "https://a.test/{org}" } };
  other.tool.name = "other";
  const { dir } = await createProject({
    settings: { agents: { clerk: { tools: ["review"], bind: { org: { value: "acme" } } } } },
    files: {
      "tools/review.clad.toml": manifest("https://a.test"),
      "tools/other.clad.toml": other,
      "policies/main.cedar": POLICY,
    },
  });
  const { diagnostics } = await examineProject({ dir, env: model.env });
  expect(diagnostics.filter(({ file }) => file === "sekisho.toml")).toMatchObject([
    { severity: "warning", message: expect.stringContaining("binds nothing") },
  ]);
});
