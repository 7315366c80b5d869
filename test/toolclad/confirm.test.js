import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { examineProject } from "../../src/project/load.ts";
import { findRecord } from "../../src/toolclad/confirm-plan.ts";
import { loadTools } from "../../src/toolclad/load-tools.ts";
import { createProject, PERMIT_ALL } from "../support/project.js";

const KEY = "{_idempotency_key}";

function load(change = () => {}) {
  const tool = (name) => ({ name, version: "1", description: "A tool." });
  const args = { charge: { type: "string" }, page: { type: "integer" } };
  const url = "https://pay.example.com/?charge={charge}&page={page}";
  const pay = {
    tool: tool("pay"),
    args,
    http: { method: "POST", url, body_template: `{"memo": "Paid (${KEY})"}` },
    confirm: {
      tool: "list",
      arguments: { charge: "{charge}", page: "{page}" },
      found_when: { json_path: "$.data[*].memo", contains: KEY },
    },
  };
  const list = { tool: tool("list"), args, http: { url } };
  change(pay, list);
  const manifests = [pay, list].map((each) => ({ file: each.tool.name, text: stringify(each) }));
  const { tools, diagnostics } = loadTools({ manifests });
  const problems = diagnostics.filter(({ severity }) => severity !== "note");
  return { pay: tools.find(({ name }) => name === "pay"), problems, manifests };
}

test("the look keeps each argument's type, and finds the record that holds the key", () => {
  const { pay, problems } = load();
  expect(problems).toEqual([]);
  expect(pay.confirm.argumentsFor({ page: 2 }, "k1")).toEqual({ page: 2 });
  const data = [{ memo: "Paid (k0)" }, { memo: null }, { id: 7, memo: "Paid (k1)" }];
  expect(findRecord({ data }, pay.confirm.foundWhen({}, "k1"))).toEqual(data[2]);
  expect(findRecord({ data }, pay.confirm.foundWhen({}, "k2"))).toBeUndefined();
});

test.each([
  ["sends {_idempotency_key}", (pay) => (pay.http.body_template = '{"memo": "Paid"}')],
  ["older effect", (pay) => (pay.confirm.found_when.contains = "{charge}")],
  ["older effect", (pay) => (pay.confirm.found_when.contains = [KEY, "Paid"])],
  ["older effect", (pay) => delete pay.confirm.found_when.contains],
  ["no valid JSONPath", (pay) => (pay.confirm.found_when.json_path = "data[")],
  ['Did you mean "list"', (pay) => (pay.confirm.tool = "lists")],
  ['must have effect = "read"', (_pay, list) => (list.http.method = "POST")],
  ["not a read", (pay) => (pay.tool.effect = "read")],
  ["not an argument of list", (pay) => (pay.confirm.arguments.limit = 5)],
  ["neither an argument", (pay) => (pay.confirm.arguments.charge = "{_secret:token}")],
])("a manifest is refused: %s", (words, change) => {
  const { pay, problems } = load(change);
  expect(pay).toBeUndefined();
  expect(problems).toMatchObject([
    { file: "pay", severity: "error", message: expect.stringContaining(words) },
  ]);
});

test.each([
  [
    "the header, by name",
    { http: { method: "POST", url: "https://a.example/", headers: { "Idempotency-Key": KEY } } },
  ],
  ["a command's argv", { http: undefined, command: { exec: ["pay", `--reference=${KEY}`] } }],
])("a write can send its key in %s", (_place, backend) => {
  const { pay, problems } = load((manifest) => Object.assign(manifest, backend));
  expect(problems).toEqual([]);
  expect(pay.confirm.tool).toBe("list");
});

async function check(clerk, change) {
  const files = Object.fromEntries(
    load(change).manifests.map(({ file, text }) => [`tools/${file}.clad.toml`, text]),
  );
  const { dir } = await createProject({
    settings: { agents: { clerk } },
    files: { ...files, "policies/all.cedar": PERMIT_ALL },
  });
  const { diagnostics } = await examineProject({ dir, env: {} });
  return diagnostics.filter(({ code }) => code === "invalid_confirm");
}

test("check warns of an agent that has the write and not the read", async () => {
  expect(await check({ tools: ["pay"] })).toMatchObject([
    { file: "tools/pay.clad.toml", message: expect.stringContaining("may call pay but not list") },
  ]);
});

test("an argument that the read requires must be given, or be bound", async () => {
  const needsAccount = (_pay, list) => {
    list.args = { ...list.args, account: { type: "string", required: true } };
    list.http.url += "&account={account}";
  };
  expect(await check({}, needsAccount)).toMatchObject([
    { file: "tools/pay.clad.toml", severity: "error", message: expect.stringContaining("lacks account") },
  ]);
  expect(await check({ bind: { account: { value: "main" } } }, needsAccount)).toEqual([]);
});
