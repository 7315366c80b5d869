// Generates small projects whose policies read everything that a policy can.
import fc from "fast-check";
import { stringify } from "smol-toml";
import { GUARD_RULE } from "../../src/protocol/exposure-text.ts";

const pick = fc.constantFrom;
const fill = (template, ...parts) => fc.tuple(...parts).map((values) => template(...values));

const TOOLS = ["fetch", "lookup", "send"];
const LABELS = ["untrusted", "private", "web"];

const order = pick("<", "<=", ">", ">=", "==", "!=");
const equality = pick("==", "!=");
const number = pick(10, 20);
const text = pick('"a"', '"b"');
const label = pick(...LABELS).map(JSON.stringify);
const caller = pick(
  "hook:tickets",
  "hook:alerts",
  "caller:partner",
  "token",
  "jwt:ada",
  "schedule:nightly",
  "cli",
).map(JSON.stringify);

function conditionsOf(leaves, ...forms) {
  return fc.letrec((tie) => ({
    condition: fc.oneof(
      { maxDepth: 2 },
      { arbitrary: fc.oneof(...leaves), weight: 4 },
      fill((a, b) => `(${a} && ${b})`, tie("condition"), tie("condition")),
      fill((a, b) => `(${a} || ${b})`, tie("condition"), tie("condition")),
      fill((a) => `!(${a})`, tie("condition")),
      ...forms.map((form) => fill(form, tie("condition"), tie("condition"), tie("condition"))),
    ),
  })).condition;
}

const ARGUMENTS = "context.invocation.arguments";
const inBothLanguages = [
  pick("context.has_human_approval", "context.has_human_approval == false"),
  fill((op, name) => `context.caller ${op} ${name}`, equality, caller),
];
const ofCallsInBothLanguages = [
  fill((op, n) => `${ARGUMENTS}.amount ${op} ${n}`, order, number),
  fill((op, n) => `${n} ${op} ${ARGUMENTS}.amount`, order, number),
  fill((op, value) => `${ARGUMENTS}.to ${op} ${value}`, equality, text),
  fill((op) => `${ARGUMENTS}.to ${op} context.event.owner`, equality),
  fill((n) => `context.run.calls <= ${n}`, pick(1, 2)),
];
const ofAnyAction = [
  ...inBothLanguages,
  fill((name) => `context.labels.contains(${name})`, label),
  fill(
    (pattern) => `context.caller like "${pattern}"`,
    pick("hook:*", "jwt:*", "jwt:a*", "*:*er*", "*", "*t"),
  ),
  fill((a, b) => `[${a}, ${b}].contains(context.caller)`, caller, caller),
  fill((all, a, b) => `context.labels.contains${all}([${a}, ${b}])`, pick("All", "Any"), label, label),
  pick(
    "context.labels.isEmpty()",
    'context.labels == ["untrusted"]',
    "(resource has outbound && resource.outbound)",
  ),
  pick(
    "context has event.owner",
    "context.event has urgent",
    "(context.event has urgent && context.event.urgent)",
    'context.event.owner == "a"',
  ),
  pick('principal == Agent::"clerk"', 'resource == Topic::"news"', 'action == Action::"tool_call::send"'),
];
const ofCalls = [
  ...ofAnyAction,
  ...ofCallsInBothLanguages,
  pick(
    "context.day.calls > 1",
    "context.day.totals.amount <= 20",
    "context has approved_fingerprint",
    'resource.risk_tier == "low"',
    'resource.tool_name like "*e*"',
  ),
  pick(`${ARGUMENTS} has note`, `(${ARGUMENTS} has note && ${ARGUMENTS}.note == ${ARGUMENTS}.to)`),
  pick(`${ARGUMENTS}.to like "a*"`, `["a", "b"].contains(${ARGUMENTS}.to)`, `${ARGUMENTS}.amount + 1 > 15`),
];
const cedarConditions = (leaves) => conditionsOf(leaves, (a, b, c) => `(if ${a} then ${b} else ${c})`);

const actions = fc
  .subarray(TOOLS, { minLength: 1 })
  .map((tools) => tools.map((tool) => `Action::"tool_call::${tool}"`));
const clause = (leaves) =>
  fill((kind, condition) => `${kind} { ${condition} }`, pick("when", "unless"), cedarConditions(leaves));
const ending = pick(";", " unless { context.has_human_approval };");
const permit = fill(
  (names, when) => `permit (principal, action in [${names}], resource) ${when};`,
  actions,
  clause(ofCalls),
);
const forbid = fc.oneof(
  fill(
    (names, when, end) => `forbid (principal, action in [${names}], resource) ${when}${end}`,
    actions,
    clause(ofCalls),
    ending,
  ),
  fill((when, end) => `forbid (principal, action, resource) ${when}${end}`, clause(ofAnyAction), ending),
);

const inlineCondition = conditionsOf([
  ...inBothLanguages,
  ...ofCallsInBothLanguages,
  pick("body.urgent", 'context.event.has("owner")', 'invocation.arguments.has("note")', "amount > 10"),
  pick(
    'context.caller.starts_with("hook:")',
    'invocation.arguments.to in ["a", "b"]',
    'context.has("labels")',
  ),
]);
const inlineRule = fc.oneof(
  fill(
    (effect, subject, condition) => `${effect}: ${subject} if ${condition}`,
    pick("allow", "deny"),
    pick("send(amount)", "lookup", "[fetch, lookup, send]", 'publish("topic://news")', 'send("vague")'),
    inlineCondition,
  ),
  fill((condition) => `require: human_approval if ${condition}`, inlineCondition),
  fill((condition) => `require: ${condition}`, inlineCondition),
);

const sometimes = (value) => pick(value, undefined, undefined);
const labels = fc.subarray(LABELS, { maxLength: 2 });
const manifest = (returns) =>
  fc.record({
    returns: fc.oneof({ arbitrary: pick(returns), weight: 3 }, labels),
    outbound: pick(undefined, undefined, true, false),
    human_approval: pick(false, false, false, false, true),
    cedar: sometimes({ resource: "Shop::Desk", action: "use" }),
  });

export const designs = fc.record({
  tools: fc.record({ fetch: manifest(["untrusted"]), lookup: manifest(["private"]), send: manifest([]) }),
  hookLabels: fc.option(labels, { nil: undefined, freq: 2 }),
  callerLabels: labels,
  history: fc.boolean(),
  offered: sometimes(["lookup", "send"]),
  bind: pick(
    undefined,
    undefined,
    { to: { fact: "owner" } },
    { "send.amount": { value: 20 }, "lookup.to": { value: "a" } },
  ),
  permitsAll: pick(true, true, false),
  isGuarded: pick(true, false, false),
  permits: fc.array(permit, { minLength: 1, maxLength: 3 }),
  forbids: fc.array(forbid, { maxLength: 2 }),
  inline: fc.array(inlineRule, { maxLength: 2 }),
});

/** A rule that alone decides one tool, so that no other rule can hide a mistake about it. */
const soleRule = fc.oneof(
  {
    arbitrary: fill((effect, when) => ({ effect, when }), pick("permit", "forbid"), clause(ofCalls)),
    weight: 2,
  },
  fill((effect, inline) => ({ effect, inline }), pick("allow", "deny"), inlineCondition),
);
export const soleRules = fc.array(soleRule, { minLength: 100, maxLength: 100 });

/** A design with one tool for each rule. */
export function designOfRules(rules) {
  const design = { tools: {}, callerLabels: ["private", "web"], permits: [], forbids: [], inline: [] };
  for (const [at, { effect, when, inline }] of rules.entries()) {
    const scope = `(principal, action == Action::"tool_call::t${at}", resource)`;
    design.tools[`t${at}`] = {};
    if (effect !== "permit") design.permits.push(`permit ${scope};`);
    if (when)
      design.forbids.push(`${effect} ${scope} ${when.replaceAll("tool_call::send", "tool_call::t0")};`);
    // An allow would govern every other tool too, so it is written as the deny of its opposite.
    else design.inline.push(`deny: t${at}(amount) if ${effect === "allow" ? "!" : ""}(${inline})`);
  }
  return design;
}

const hook = (name, more) => ({ name, path: `/${name}`, provider: "github", secret: "env://UNSET", ...more });

export function filesOf(design) {
  const tools = Object.entries(design.tools).map(([name, tool]) => [
    `tools/${name}.clad.toml`,
    {
      tool: {
        name,
        version: "1.0.0",
        description: name,
        effect: name === "send" ? "write" : "read",
        ...tool,
      },
      args: {
        to: { type: "string", required: true },
        amount: { type: "integer", required: true },
        note: { type: "string" },
      },
      http: { method: "POST", url: "http://127.0.0.1:1/?to={to}&amount={amount}&note={note}" },
    },
  ]);
  const facts = {
    owner: { json_path: "$.owner", type: "string" },
    urgent: { json_path: "$.urgent", type: "boolean", optional: true },
  };
  return {
    ...Object.fromEntries(tools),
    "sekisho.toml": stringify({
      http: {
        auth_header: "env://UNSET",
        jwt_public_key_path: "key.pem",
        jwt_issuer: "id",
        jwt_audience: "us",
      },
      callers: { partner: { token: "env://UNSET", agents: ["clerk"], labels: design.callerLabels } },
      hooks: [
        hook("tickets", {
          facts,
          labels: design.hookLabels,
          thread: { key: "$.id", history: design.history },
        }),
        hook("alerts"),
      ],
      agents: { clerk: { tools: design.offered, bind: design.bind } },
    }),
    "agents/clerk.symbi": `agent clerk(body: JSON) -> String {
  policy topics { allow: publish("topic://news") }
${design.inline.map((rule, at) => `  policy p${at} { ${rule} }`).join("\n")}
}
schedule nightly { cron: "0 3 * * *", agent: "clerk" }
`,
    "policies/main.cedar": [
      design.permitsAll ? "permit (principal, action, resource);" : "",
      design.isGuarded ? GUARD_RULE : "",
      ...design.permits,
      ...design.forbids,
    ].join("\n"),
  };
}

/** How runs of such a project start, said without the code under test. */
export function startsOf(design) {
  const direct = (caller, labels = []) => ({ caller, labels, facts: [undefined], pools: true });
  const alone = (caller, labels = []) => ({ caller, labels, facts: [undefined], pools: false });
  return [
    direct("token"),
    direct("jwt:ada"),
    direct("jwt:bob"),
    direct("caller:partner", design.callerLabels),
    {
      caller: "hook:tickets",
      labels: design.hookLabels ?? ["untrusted"],
      facts: [{ owner: "a" }, { owner: "b", urgent: true }, { owner: "c", urgent: false }],
      pools: design.history,
    },
    { ...alone("hook:alerts", ["untrusted"]), facts: [{}] },
    alone("schedule:nightly"),
    alone("cli"),
  ];
}
