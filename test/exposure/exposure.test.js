import { describe, expect, test } from "vitest";
import { exposureOf } from "../../src/exposure/exposure.ts";
import { describeAgents } from "../../src/operator/agents.ts";
import { examineProject } from "../../src/project/load.ts";
import { loadLayout } from "../../src/project/load-rules.ts";
import { exposureSchema } from "../../src/protocol/exposure.ts";
import { GUARD_RULE } from "../../src/protocol/exposure-text.ts";
import { agentSchema } from "../../src/protocol/operator-status.ts";
import { httpTool, PERMIT_ALL, PLAIN_AGENT, temporaryFolder, writeFiles } from "../support/project.js";

const URL = "http://127.0.0.1:1/";
const ARGUMENTS = "context.invocation.arguments";
const SEND = 'action == Action::"tool_call::send"';
const HOOK = {
  name: "tickets",
  path: "/tickets",
  provider: "github",
  secret: "env://HOOK_SECRET",
  agent: "clerk",
  facts: { sender: { json_path: "$.sender", type: "string" } },
};
const SECRETS = { HOOK_SECRET: "a-long-enough-secret", STAFF: "a-long-enough-token" };
const reader = (name, returns, more) => httpTool(name, URL, {}, { effect: "read", returns, ...more });

function write({ policy = "", inline, settings, files }) {
  const dir = temporaryFolder();
  writeFiles(dir, {
    "sekisho.toml": {
      hooks: [HOOK],
      callers: { staff: { token: "env://STAFF", agents: ["clerk"] } },
      ...settings,
    },
    "agents/clerk.symbi": inline
      ? `agent clerk(body: JSON) -> String { policy own { ${inline} } }`
      : PLAIN_AGENT,
    "policies/main.cedar": `@id("all") ${PERMIT_ALL}${policy}`,
    ...reader("lookup", ["private"]),
    ...httpTool("send", URL, { to: "string", amount: "integer" }),
    ...files,
  });
  return dir;
}

/** The routes of the agent, by caller. No secret is set. */
async function routesOf(design) {
  const { agents } = exposureSchema.parse(exposureOf(await loadLayout({ dir: write(design), env: {} })));
  return Object.fromEntries(agents[0].routes.map((route) => [route.caller, route]));
}

const exposedIn = (routes) => Object.keys(routes).filter((caller) => routes[caller].meeting);
const sendOn = ({ calls }) => calls.find(({ name }) => name === "send");

describe("a meeting", () => {
  test("names where each of the three comes from", async () => {
    const routes = await routesOf({ inline: 'allow: publish("topic://news")' });
    expect(Object.keys(routes)).toEqual(["caller:staff", "hook:tickets", "cli"]);
    expect(exposedIn(routes)).toEqual(["hook:tickets"]);
    expect(routes["hook:tickets"].meeting).toMatchObject({
      untrusted: ["hook:tickets"],
      private: ["lookup"],
      outbound: ["send", "topic://news"],
    });
  });

  test("is closed by the rule that the report gives, however many labels there are", async () => {
    const many = Array.from({ length: 12 }, (_, at) => reader(`read${at}`, [`label${at}`]));
    for (const files of [{}, Object.assign({}, ...many)]) {
      const routes = await routesOf({ policy: `@id("guard") ${GUARD_RULE}`, files });
      expect(exposedIn(routes)).toEqual([]);
      expect(sendOn(routes["hook:tickets"])).toMatchObject({
        approval: "sometimes",
        asked_by: ["guard"],
        stopped_by_labels: [["private", "untrusted"]],
      });
      expect(sendOn(routes.cli).approval).toBe("never");
      expect(exposedIn(await routesOf({ files }))).toEqual(["hook:tickets"]);
    }
  });

  test.each([
    [
      "a forbid on the caller",
      { policy: `forbid (principal, ${SEND}, resource) when { context.caller like "hook:*" };` },
    ],
    [
      "a forbid on a fact",
      { policy: `forbid (principal, ${SEND}, resource) when { context.event has sender };` },
    ],
    ["an inline rule", { inline: 'deny: lookup if context.caller != "caller:staff"' }],
    ["an inline requirement", { inline: 'require: human_approval if context.caller.starts_with("hook:")' }],
    ["the agent's tools", { settings: { agents: { clerk: { tools: ["send"] } } } }],
    ["a trusted hook", { settings: { hooks: [{ ...HOOK, labels: [] }] } }],
    ["a manifest that asks", { files: httpTool("send", URL, {}, { human_approval: true }) }],
    ["a tool that is not outbound", { files: httpTool("send", URL, {}, { outbound: false }) }],
  ])("is closed by %s", async (_, design) => {
    expect(exposedIn(await routesOf(design))).toEqual([]);
  });

  test("stays open where a person approves only the read", async () => {
    const files = reader("lookup", ["private"], { human_approval: true });
    expect(exposedIn(await routesOf({ files }))).toEqual(["hook:tickets"]);
  });
});

test.each([
  [`when { ${ARGUMENTS}.to != context.event.sender }`, "limited limited", "free free"],
  [
    "when { context.day.totals.amount > 100 } unless { context.has_human_approval }",
    "free free",
    "limited free",
  ],
  [`when { ${ARGUMENTS}.to == "a" && ${ARGUMENTS}.amount > 5 }`, "free free", "free free"],
  [`unless { ${ARGUMENTS}.amount < 10 || ${ARGUMENTS}.amount > 9 }`, "free free", "free free"],
  [`unless { ${ARGUMENTS}.amount < 10 || ${ARGUMENTS}.amount > 10 }`, "free free", "limited limited"],
  [`unless { ${ARGUMENTS}.to like "*@example.com" || context.run.calls == 1 }`, "free free", "free free"],
  [
    `unless { ${ARGUMENTS}.to like "*@example.com" || context.caller == "cli" }`,
    "limited limited",
    "free free",
  ],
])("forbidding %s leaves to %s and amount %s", async (clause, to, amount) => {
  const routes = await routesOf({ policy: `forbid (principal, ${SEND}, resource) ${clause};` });
  const controls = sendOn(routes["hook:tickets"]).arguments.map(
    (each) => `${each.without_person} ${each.with_person}`,
  );
  expect(controls).toEqual([to, amount]);
});

test("a bound argument is the route's fact, or a value that policy is shown", async () => {
  const routes = await routesOf({
    settings: { agents: { clerk: { bind: { to: { fact: "sender" }, amount: { value: 500 } } } } },
    policy: `forbid (principal, ${SEND}, resource) when { ${ARGUMENTS}.amount > 100 } unless { context.has_human_approval };`,
  });
  expect(sendOn(routes.cli)).toBeUndefined();
  expect(sendOn(routes["hook:tickets"])).toMatchObject({
    approval: "always",
    arguments: [
      { name: "to", without_person: null, with_person: "bound", bound_to: { fact: "sender" } },
      { name: "amount", bound_to: { value: 500 } },
    ],
  });
});

test("a gateway's session pools what its parallel calls read, where a lone run cannot", async () => {
  const apart = (tool, label) =>
    `forbid (principal, action == Action::"tool_call::${tool}", resource) when { context.labels.contains("${label}") };`;
  const dir = write({
    settings: {
      callers: { staff: { token: "env://STAFF", agents: ["clerk", "desktop"] } },
      agents: { desktop: { mode: "gateway" } },
      mcp: { agents: ["clerk"] },
    },
    policy: apart("lookup", "untrusted") + apart("fetch", "private"),
    files: reader("fetch", ["untrusted"]),
  });
  const { project } = await examineProject({ dir, env: SECRETS });
  const exposed = exposureOf(project).agents.flatMap(({ routes }) =>
    routes.map(({ route, meeting }) => [route, meeting !== null]),
  );
  expect(Object.fromEntries(exposed)).toEqual({
    "direct:clerk": true,
    "mcp:clerk": true,
    "hook:tickets": false,
    "cli:clerk": false,
    "mcp:desktop": true,
  });
  expect(describeAgents(project, [])[1].routes).toMatchObject([
    { kind: "mcp", detail: "MCP at /mcp/desktop" },
  ]);
});

test("the list of agents says what the gate does", async () => {
  const dir = write({
    settings: {
      hooks: [
        {
          ...HOOK,
          filter: { json_path: "$.action", equals: ["opened", "edited"] },
          ignore: { header_equals: ["X-Bot", "yes"] },
        },
      ],
    },
    policy: `forbid (principal, action == Action::"tool_call::lookup", resource);
      forbid (principal, ${SEND}, resource) when { ${ARGUMENTS}.amount > 100 } unless { context.has_human_approval };
      forbid (principal, action, resource == Topic::"pager") unless { context.has_human_approval };
      forbid (principal, action, resource == Topic::"closed");`,
    files: {
      "agents/clerk.symbi": `agent clerk(body: JSON) -> String {
          policy topics { allow: [publish("topic://news"), publish("topic://pager"), publish("topic://closed")] }
        }
        agent strict(body: JSON) -> String { policy vague { require: { mfa: true } } }
        schedule nightly { cron: "0 3 * * *", agent: "clerk", enabled: false }`,
    },
  });
  const { project } = await examineProject({ dir, env: SECRETS });
  const [clerk, strict] = agentSchema.array().parse(describeAgents(project, []));
  expect(clerk).toMatchObject({
    refusal: null,
    tools: [{ name: "send", approval: "sometimes", requires_approval: false }],
    refused_tools: ["lookup"],
    topics: [
      { name: "news", approval: "never" },
      { name: "pager", approval: "always" },
    ],
    routes: [
      { route: "direct:clerk", detail: "POST /webhook from the caller staff" },
      {
        route: "hook:tickets",
        filter: ['$.action is "opened" or "edited"'],
        ignore: ['the header X-Bot is "yes"'],
      },
      { route: "schedule:nightly", enabled: false },
    ],
  });
  const isRefusal = ({ code }) => code === "unenforced";
  expect([clerk.warnings.some(isRefusal), strict.warnings.some(isRefusal)]).toEqual([false, true]);
});
