import { beforeAll, expect, test } from "vitest";
import { loadLayout } from "../../src/project/load-rules.ts";
import { linesOf } from "../../src/rehearsal/junit.ts";
import { runTest } from "../../src/rehearsal/run-test.ts";
import { temporaryFolder, writeFiles } from "../support/project.js";
import { shop } from "./shop.js";

let bench;
beforeAll(async () => {
  const dir = temporaryFolder();
  const { settings, files } = shop("https://shop.invalid", (name) => `env://UNSET_${name}`);
  const issue = '{ "action": "opened", "sender": { "login": "eve" }, "issue": { "number": 7 } }';
  const sekisho = { ...settings, store: { url: "env://UNSET_STORE" } };
  writeFiles(dir, { ...files, "sekisho.toml": sekisho, "tests/issue.json": issue });
  bench = { dir, layout: await loadLayout({ dir, env: {} }) };
});

const said = async (text) =>
  (await runTest(bench, { file: "tests/a.toml", text })).flatMap(linesOf).join("\n");
/** Each step is on its own line, from line 3. */
const file = (top, steps, rest = "") =>
  `${top}\nsteps = [\n${steps.map((each) => `{ ${each} },\n`).join("")}]\n${rest}`;
const refund = (amount, rest) =>
  `call = "refund", arguments = { amount = ${amount} }${rest ? `, ${rest}` : ""}`;
const LOOKUP = 'call = "lookup", arguments = { order = "A" }, result = { total = 50 }';
const DONE = 'answer = "Done."';
const APPROVED = 'verdict = "approved", result = {}';
const DESK = 'agent = "desk"';

test.each([
  [
    "a hook's facts, thread, labels and bound arguments",
    file(
      'hook = "github"\npayload_file = "issue.json"',
      [
        'call = "mail", expect_arguments = { to = "eve" }, status = 204',
        `${LOOKUP}, same_turn = true`,
        'call = "mail", decision = "deny", policy = "contain"',
        refund(500, `${APPROVED}, approver = "ada", may_not_approve = ["bob"], policy = "ask"`),
        refund(200, 'verdict = "denied", approver = "bob", code = "approval_denied"'),
        refund(600, 'decision = "deny", policy = "cap"'),
        DONE,
      ],
      'expect = { facts = { author = "eve" }, thread = "7", labels = ["untrusted", "private"], response = "Done." }',
    ),
  ],
  ["an ignored delivery", 'hook = "github"\npayload = { action = "closed" }\nexpect.ending = "ignored"'],
  ["a refused input", 'agent = "triage"\nexpect = { ending = "refused", reason = "validation_failed" }'],
  ["a refused caller", 'caller = "laptop"\nexpect = { ending = "refused", reason = "forbidden" }'],
  [
    "a typed answer that is corrected, and a command with no sandbox",
    file(
      `agent = "triage"\ninput = '{ "subject": null }'`,
      ['call = "list", result = "a.txt"', 'answer = "high"', "answer = { level = 2, more = 1 }"],
      "expect.response = { level = 2 }",
    ),
  ],
  [
    "a script, with its clock and its model",
    file(
      'agent = "till"\ncaller = "counter"\ninput = { id = "A" }\nnow = 2026-03-01T09:00:00Z',
      [LOOKUP, refund(50, "result = {}"), DONE],
      'expect.response = { at = "2026-03-01T09:00:00.000Z", note = "Done.", found = { http_status = 200 } }',
    ),
  ],
  [
    "a session's totals, labels and doubts",
    file(`${DESK}\ncaller = "laptop"`, [
      refund(900, APPROVED),
      refund(101, 'decision = "deny"'),
      'call = "mail", arguments = { to = "a" }, result = {}',
      LOOKUP,
      'call = "mail", arguments = { to = "b" }, decision = "deny"',
      refund(1, "status = 500"),
      refund(2, 'decision = "deny", code = "earlier_call_in_doubt"'),
    ]),
  ],
  [
    "what came before",
    file("earlier.day.refund.totals.amount = 4990", [
      refund(10, "result = {}"),
      refund(1, 'decision = "deny"'),
      DONE,
    ]),
  ],
  ["a doubt", file('expect.ending = "unresolved"', [refund(1, "lost = true")])],
  [
    "a confirmed write, and a wait that is skipped",
    file("", [
      'call = "pay", arguments = { charge = "c" }, lost = true',
      'call = "payments", result = [{ ref = "{_idempotency_key}" }]',
      refund(1, 'status = 429, headers = { Retry-After = "50" }'),
      refund(1, "result = {}"),
      DONE,
    ]),
  ],
])("passes: %s", async (_name, text) => {
  expect(await said(text)).toBe("");
});

test.each([
  [file("", [refund(1), DONE]), /^tests\/a.toml:3: refund was called, and this step has no stub/],
  [file("", [DONE, DONE]), /:4: This model turn is unused/],
  [file("", [DONE, LOOKUP]), /:4: This call of lookup is unused/],
  [file("", [LOOKUP]), /:3: The model is asked for another turn/],
  [file("", [refund(2000, 'decision = "deny", result = {}'), DONE]), /:3: This stub is unused/],
  [
    file("", [refund(1, APPROVED), DONE]),
    /:3: .* the verdict is unused.\n {2}expected: ask\n {2}actual: {3}allow/,
  ],
  [file("", [refund(500, 'decision = "ask"'), DONE]), /:3: refund waits for a person/],
  [
    file("", [refund(2000, "result = {}"), refund(1)]),
    /:3: The decision on refund.*\n.*allow\n.*deny, by .*cap/,
  ],
  [file("", [refund('"x"', 'decision = "deny"'), DONE]), /expected: policy_denied\n.*invalid_arguments/],
  [file("", [refund(2000, 'decision = "deny", policy = "contain"'), DONE]), /Another policy decided/],
  [file("", [refund(500, `${APPROVED}, approver = "bob"`), DONE]), /finance does not let bob approve/],
  [file("", [refund(500, `${APPROVED}, may_not_approve = ["ada"]`), DONE]), /ada may approve/],
  [file("", [refund(500, `${APPROVED}, approver = "adda"`), DONE]), /No operator is named "adda".*ada/],
  [file('agent = "till"\ninput.id = "B"', [LOOKUP]), /arguments of lookup differ at order.\n.*"A"\n.*"B"/],
  [file('agent = "till"\ninput.id = "A"', [LOOKUP]), /no step and no stub.\n.*\n.*refund {"amount":50}/],
  [file('expect.response = "No."', [DONE]), /:1: The response differs/],
  [file('expect.labels = ["private"]', [DONE]), /:1: The labels differ/],
  [file('hook = "github"\npayload.action = "closed"', [DONE]), /expected: completed\n.*ignored/],
  ['hook = "github"\npayload_file = "none.json"', /:2: tests\/none.json cannot be used/],
  [file(DESK, [LOOKUP, DONE]), /:4: This model turn is unused/],
  [file("", ['call = "refund", reslt = 1']), /:3: steps\[0\].reslt is not a known key.*result/],
  [file("", [`${DONE}, result = 1`]), /:3: steps\[0\].result cannot stand beside answer/],
  ["agent = \n", /:1: This is not valid TOML/],
])("fails, and says why: %#", async (text, message) => {
  expect(await said(text)).toMatch(message);
});
