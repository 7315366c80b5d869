import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { FUNCTIONS, LIST_WALKS, METHODS } from "../../src/dsl/built-ins.ts";
import { checkScript } from "../../src/dsl/check-script.ts";
import { readAgentFile } from "../../src/dsl/read-agent-file.ts";
import { compileInlinePolicy } from "../../src/policy/inline/compile.ts";
import { toolProblem } from "../../src/problems/tool-problems.ts";
import { canonicalJson, JsonText, stringifyJson } from "../../src/protocol/json.ts";
import { parseJson } from "../../src/protocol/parse-json.ts";
import { runScript } from "../../src/run/script/run-script.ts";
import { sha256 } from "../../src/system/hash.ts";

const TOOLS = new Map([
  ["lookup", ["id", "depth"]],
  ["my-tool", ["id"]],
]);
const HELPERS = `function fact(n: Int) { if n <= 1 { 1 } else { n * fact(n - 1) } }
  function forever() { ${"1 + (".repeat(25)}forever()${" + 1".repeat(200)}${")".repeat(25)} }
  function refuse() { return error("no") }`.replaceAll("\n", " ");

function load(text) {
  const { agents, diagnostics } = readAgentFile({ file: "a.symbi", text });
  expect(diagnostics.filter(({ severity }) => severity === "error")).toEqual([]);
  expect(checkScript(agents[0], [...TOOLS.keys()])).toEqual([]);
  return agents[0];
}

function createHost(overrides) {
  const calls = [];
  const host = {
    tools: TOOLS,
    callTool: async (name, args) => {
      calls.push([name, args]);
      return { ok: true, value: { found: args.id ?? null } };
    },
    reason: async (prompt) => `re: ${prompt}`,
    now: () => "2030-01-01T00:00:00.000Z",
    log: (level, message) => calls.push([level, message]),
    signal: new AbortController().signal,
    ...overrides,
  };
  return { host, calls };
}

async function run(code, input = {}, overrides = {}) {
  const { host, calls } = createHost(overrides);
  const agent = load(`agent a(body: JSON) { ${HELPERS} with context = { n: 1 } {\n${code}\n} }`);
  return { ...(await runScript(agent, input, host)), calls };
}

async function jsonOf(code, json = "{}") {
  const result = await run(code, parseJson(json).value);
  return result.ok ? stringifyJson(result.value) : result.detail;
}

describe("a script", () => {
  it.each([
    ["1 + 2 * 3 - -4 % 3", "8"],
    ["[0.1 + 0.2, 7 / 2, 1.50, 1.50 * 2, 0 * -1, 5.5 % 2]", "[0.3,3.5,1.50,3,0,1.5]"],
    ["[9007199254740991 + 2, fact(25)]", "[9007199254740993,15511210043330985984000000]"],
    [
      "[divide(2, 3, 2), round(-2.5), round(1.005, 2), abs(-1.5), min(2, 10), max(2, 10)]",
      "[0.67,-3,1.01,1.5,2,10]",
    ],
    [
      '[1 == 1.0, "1" == 1, { a: [1], b: 2 } == { b: 2, a: [1] }, "a" < "b", 2 in [1, 2]]',
      "[true,false,true,true,true]",
    ],
    ["[true || 1 / 0, false && 1 / 0, !body.absent]", "[true,false,true]"],
    ['"n=" + 1.0 + [None] + format(" {}/{}", "{}", true)', '"n=1.0[null] {}/true"'],
    ["[Some(1), Ok(2), None, body.absent, [1][5], context.n]", "[1,2,null,null,null,1]"],
    ["if true { y = 1 }\nlet z = 1\nif true { let z = 2; y += z }\n[y, z]", "[3,1]"],
    ['r = Box { l: [] }; l = r.l; l.push(1); r.l[0] += 1; r["k"] = l.len(); r', '{"l":[2],"k":1}'],
    ["t = 0; for i in 0..9 { if i == 1 { continue } if i == 4 { break } t += i }; t", "5"],
    ["l = [1, 2]; for i in l { l.append(i) }; while l.length > 3 { l.pop() }; l", "[1,2,1]"],
    [
      '[1, 5, None, 0].map(n => match n { 1 | 2 => "low", None => "none", m if m > 2 => m, _ => { a: 1 } })',
      '["low",5,"none",{"a":1}]',
    ],
    ["if let Some(n) = body.absent { n } else if let Some(n) = 4 { return n }", "4"],
    [
      "l = [1, 2, 3]; [l.filter(n => n > 1), l.find(n => n > 1), l.any(n => n > 3), l.all(n => n > 0), l.sum()]",
      "[[2,3],2,false,true,6]",
    ],
    ['" A,b ".trim().to_lowercase().split(",").join("$&").replace("a", "$&").to_uppercase()', '"$&$&B"'],
    [
      '["😀ab".slice(1, -1), "😀".length, [1, 2, 3].slice(-2), "".is_empty(), "ab".contains("b")]',
      '["a",1,[2,3],true,true]',
    ],
    [
      'r = { a: 1, b: 2 }; [r.remove("a"), r.keys(), r.values(), r.get("c", 3), r.has("b"), r.c.unwrap_or(4)]',
      '[1,["b"],[2],3,true,4]',
    ],
    [
      '[parse_json("[1.0]"), parse_json("null"), json_encode("a"), to_number("12"), 3 .to_string()]',
      '[[1.0],null,"\\"a\\"",12,"3"]',
    ],
    ['[hash("abc").slice(0, 8), hash({ a: 1, b: 2 }) == hash({ b: 2, a: 1 })]', '["ba7816bf",true]'],
    ['[now(), reason("why")]', '["2030-01-01T00:00:00.000Z","re: why"]'],
    ["try { refuse() } catch (ToolError e) { 1 } catch (e) { [e.type, e.message] }", '["ScriptError","no"]'],
    ["fact(n: 3);", "null"],
  ])("evaluates %j", async (code, json) => expect(await jsonOf(code)).toBe(json));

  it.each([
    ["1 / 3", "this division has no exact result"],
    ["1 % 0", "division by zero"],
    ["fact(45)", "at most 50 digits"],
    ["body.huge + 1", "at most 50 digits"],
    ["body.absent.name", ".name is read from None"],
    ["if body.text { 1 }", "expected true or false, but got text"],
    ["body.text * 2", "expected a number, but got text"],
    ["if false { y = 1 }; y", "y has no value yet"],
    ["l = []; l[0] = 1", "no item at this index"],
    ["match body.text { 1 => 1 }", "no arm"],
    ['format("{} {}", 1)', "one value for each"],
    ["parse_json(body.text)", "not valid JSON"],
    ["lookup(1, 2, 3)", "at most 2 positional"],
    ["lookup(1, id: 2)", "given twice"],
    ["error(body.text)", "raised an error."],
    ['try { return error("out of stock") } catch (e) { 1 }', 'raised an error: "out of stock"'],
  ])("fails on %j without repeating the input", async (code, words) => {
    const result = await run(code, parseJson('{"text":"PRIVATE","huge":1e999999999}').value);
    expect(result).toMatchObject({
      ok: false,
      reason: "script_error",
      detail: expect.stringContaining(words),
    });
    expect(result.detail).toMatch(code.startsWith("fact") ? /^On line 1 / : /^On line 2 /);
    expect(result.detail).not.toContain("PRIVATE");
  });

  it("passes any input through unchanged", async () => {
    const agent = load("agent a(body) { return body }");
    const property = fc.asyncProperty(fc.json({ maxDepth: 4 }), async (json) => {
      const input = parseJson(`[${json},1.0,12345678901234567890]`).value;
      return stringifyJson((await runScript(agent, input, createHost().host)).value) === stringifyJson(input);
    });
    await fc.assert(property, { seed: 2, numRuns: 100 });
  });

  it("computes as exact integers do", async () => {
    const agent = load("agent a(x, y) { return [x + y, x - y, x * y] }");
    const integer = fc.oneof(
      fc.maxSafeInteger().map(BigInt),
      fc.bigInt({ min: -(10n ** 24n), max: 10n ** 24n }),
    );
    const property = fc.asyncProperty(integer, integer, async (x, y) => {
      const { value } = await runScript(agent, parseJson(`{"x":${x},"y":${y}}`).value, createHost().host);
      return stringifyJson(value) === `[${x + y},${x - y},${x * y}]`;
    });
    await fc.assert(property, { seed: 3, numRuns: 200 });
  });

  it("reaches no prototype, and cannot change the input that policy reads", async () => {
    const input = { list: [1] };
    const code =
      "body.list.push(2); body.__proto__ = { a: 1 }; body.__proto__.b = 2; [body, body.constructor, body.a]";
    expect(stringifyJson((await run(code, input)).value)).toBe(
      '[{"list":[1,2],"__proto__":{"a":1,"b":2}},null,null]',
    );
    expect(input).toEqual({ list: [1] });
    expect({}.b).toBeUndefined();
  });

  it("gives any built-in any values without breaking the interpreter", async () => {
    const values = ["None", "true", "-1", "2.5", '""', '"a{}"', "[]", '[1, "a"]', "{ a: 1 }"];
    const calls = [
      ...Object.entries(FUNCTIONS),
      ...Object.entries(METHODS).map(([name, arity]) => [`.${name}`, arity]),
    ];
    const picks = fc.array(fc.constantFrom(...values), { minLength: 4, maxLength: 4 });
    const callable = fc.constantFrom(...calls.filter(([name]) => name !== "call_tool"));
    const property = fc.asyncProperty(callable, picks, async ([name, [, most]], [target, ...args]) => {
      const agent = load(
        `agent a { return ${name[0] === "." ? `(${target})` : ""}${name}(${args.slice(0, most)}) }`,
      );
      const result = await runScript(agent, null, createHost().host);
      return result.ok ? parseJson(stringifyJson(result.value)).ok : result.reason === "script_error";
    });
    await fc.assert(property, { seed: 5, numRuns: 1000 });
  });
});

describe("calls to the host", () => {
  it("name their arguments in every spelling", async () => {
    const { value, calls } = await run(`lookup(1, 2); lookup(1, depth = body.absent); lookup({ depth: 3 })
      publish("topic://t", None); log("WARNING", 1); audit_log("seen", { a: 1 })
      call_tool("my-tool", "k").found`);
    expect(value).toBe("k");
    expect(calls).toEqual([
      ["lookup", { id: 1, depth: 2 }],
      ["lookup", { id: 1 }],
      ["lookup", { depth: 3 }],
      ["publish", { topic: "topic://t", message: null }],
      ["warn", "1"],
      ["info", 'seen {"a":1}'],
      ["my-tool", { id: "k" }],
    ]);
  });

  it.each([
    ["policy_denied", "policy_denied", "PolicyError"],
    ["approval_denied", "policy_denied", "PolicyError"],
    ["tool_timeout", "tool_failed", "ToolError"],
  ])("turn %s into an error that a script may catch", async (code, reason, type) => {
    const overrides = { callTool: async () => ({ ok: false, problem: toolProblem(code, "TOOL TEXT") }) };
    const uncaught = await run("\nlookup(1)", {}, overrides);
    expect(uncaught).toMatchObject({
      reason,
      detail: expect.stringMatching(new RegExp(`^On line 3 .* lookup .*\\(${code}\\)\\.$`)),
    });
    const caught = await run(`try { lookup(1) } catch (${type} e) { [e.code, e.message] }`, {}, overrides);
    expect(caught.value).toEqual([code, "TOOL TEXT"]);
  });

  it.each([
    ["lookup(1)", "callTool"],
    ['reason("a")', "reason"],
    ["now()", "now"],
  ])("let what the host throws in %s pass every catch", async (call, method) => {
    const parked = new Error("parked");
    const thrower = () => {
      throw parked;
    };
    await expect(
      run(`try { [1].map(n => { return ${call} }) } catch (e) { 1 }`, {}, { [method]: thrower }),
    ).rejects.toBe(parked);
  });

  it("stop once the signal is raised, from outside a busy loop too", async () => {
    const controller = new AbortController();
    const log = () => setImmediate(() => controller.abort("timeout"));
    const running = run(
      "log(1); while true { try { 1 } catch (e) { 2 } }",
      {},
      { log, signal: controller.signal },
    );
    await expect(running).rejects.toBe("timeout");
  });
});

describe("limits", () => {
  const SHARED = "v = [1]; for i in 0..60 { v = [v, v] }";
  const LONG = 's = "a"; for i in 0..22 { s += s }';

  it.each([
    ["while true { 0..5000 }", "steps"],
    ["forever()", "nested function calls"],
    ['s = "a"; while true { s += s }', "in one text"],
    [`${LONG}; (0..999).join(s)`, "in one text"],
    [`${LONG}; (0..999).map(i => s).join("")`, "in one text"],
    [`${LONG}; while true { s.trim() }`, "characters read or written"],
    [`${LONG}; s.contains(s.slice(0, 99999) + "b")`, "characters read or written"],
    [`${LONG}; lookup(s)`, "leaves the script"],
    [`${LONG}; s.split("a")`, "entries"],
    ["l = [1]; while true { l += l }", "entries"],
    ["0..999999999999", "entries"],
    ["l = []; l.push(l); return l", "contain itself"],
    ["r = {}; r.r = r; r == r", "contain itself"],
    [`${SHARED}; return v`, "steps|leaves the script"],
    [`${SHARED}; v == v`, "steps"],
    ["while true { now() }", "calls to tools"],
  ])("stop %s, whatever catches", async (code, words) => {
    const result = await run(`try { ${code} } catch (e) { return 1 }`);
    expect(result).toMatchObject({ ok: false, reason: "script_limit", detail: expect.stringMatching(words) });
  });

  it("leave room for real work", async () => {
    const code =
      's = ""; l = []; for i in 0..10000 { s += "a line of a report\\n"; l.push(i) }; [s.len(), l.sum()]';
    expect(await jsonOf(code)).toBe("[190000,49995000]");
  });
});

describe("docs/agents.md", () => {
  const page = readFileSync(new URL("../../docs/agents.md", import.meta.url), "utf8");

  it("opens with an agent that works", async () => {
    const agent = load(page.match(/```symbi\n([^`]+)```/)[1]);
    expect(compileInlinePolicy(agent, ["lookup"])).toMatchObject({ unenforced: [], diagnostics: [] });
    const { host, calls } = createHost();
    const result = await runScript(agent, { id: 7, priority: "urgent" }, host);
    expect(calls.at(-1)).toEqual(["publish", { topic: "topic://pages", message: result.value }]);
  });

  it("names every built-in", () => {
    const names = [...Object.keys(FUNCTIONS), ...Object.keys(METHODS), ...LIST_WALKS];
    expect(names.filter((name) => !new RegExp(`\`${name}[(\`]`).test(page))).toEqual([]);
  });
});

describe("a large value", () => {
  const text = `{"b":[${'{"id":1.50,"__proto__":"x"},'.repeat(5000)}9007199254740993],"2":0}`;

  it("is parsed, written and hashed as a small one is", async () => {
    const { value } = parseJson(text);
    const code = "let v = parse_json(body); return [v.keys(), json_encode(v), hash(v), v.b.pop()];";
    expect((await run(code, text)).value.map(String)).toEqual([
      "2,b",
      stringifyJson(value),
      sha256(canonicalJson(value)),
      "9007199254740993",
    ]);
    expect((await run("return parse_json(body);", `${text}]`)).detail).toContain("not valid JSON");
  });

  it("costs as many steps in a tool's result as a small one does", async () => {
    const json = `[${"0,".repeat(499_000)}"x"]`;
    for (const value of [parseJson(json).value, new JsonText(json)]) {
      const callsOf = (count) =>
        run(
          `for i in 0..${count} { lookup(1); } return 1;`,
          {},
          { callTool: async () => ({ ok: true, value }) },
        );
      expect([(await callsOf(2)).ok, (await callsOf(3)).reason]).toEqual([true, "script_limit"]);
    }
  });

  it("is refused as an input once it has over 3,000,000 values", async () => {
    const lengthOf = (count) => run("return len(body);", new JsonText(`[${"0,".repeat(count - 1)}0]`));
    expect((await lengthOf(2_999_999)).value).toBe(2_999_999);
    expect((await lengthOf(3_000_000)).reason).toBe("script_limit");
  });

  it("costs parse_json one step for each value, and one for each eight characters", async () => {
    const lengthOf = (count) => run("return len(parse_json(body));", `[${"0,".repeat(count - 1)}0]`);
    expect((await lengthOf(799_900)).value).toBe(799_900);
    expect((await lengthOf(800_000)).reason).toBe("script_limit");
  });
});
