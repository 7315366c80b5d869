import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { checkScript } from "../../src/dsl/check-script.ts";
import { readAgentFile } from "../../src/dsl/read-agent-file.ts";
import { compileInlinePolicy } from "../../src/policy/inline/compile.ts";

const read = (text) => readAgentFile({ file: "agents/a.symbi", text });
const errorsOf = (text) => read(text).diagnostics.filter(({ severity }) => severity === "error");
const inBody = (code) => `agent a(x: JSON) { with { ${code} } }`;

const EVERY_FORM = `# A desk that takes returns.
/* Both comment
   styles. */
import shop.rules as rules;
metadata { version "2"  description: "Takes returns", tags = ["shop",] owner = { team: "ops" } }
type Parcel = { id: String, items: Map<String, List<Item>>, note?: String }
type Item { sku: string  sizes: [Int] }
type Id = String;
struct Box<T> { inner: T? }
enum Grade { New, Worn(Int) }
memory notes { store markdown  retention 30d  search { keyword_weight 0.4 } }
policy house { audit: all_operations with signature }
agent returns-desk(parcel: Parcel, clerk: String,) -> Maybe<Shop::Label> {
  capabilities: [weigh, "print"]
  privacy = "strict"
  memory { path "/notes" }
  executor { kind "cli" }
  resources { memory: 256MB }
  policy guard {
    allow: weigh(any), print(label)
      if clerk != "" and parcel.id not in ["0"]
    allow: execute_tool(Shop::Scales) always
    deny: export(data) for partners from abroad
    require: [parcel.id != "", signed = true]
    audit: { level: "info" }
    agent other { allow: [] }
  }
  function fee(weight: Float) -> Float { weight * 1_000 / 2 }
  with context = {} timeout = 2.minutes, requires = ["badge"] {
    let mut label: Label = Label::new(parcel)
    label.lines[0] += """two
lines"""
    key = vault://shop/keys[clerk];
    if ready { go() } else if let Some(n) = count { n } else { }
    for item in parcel.items { if item.bad { continue; } break }
    while not done { done = true }
    try { print(label, copies = 2, tray: "a") } catch (JamError e) { throw e } catch (e) { }
    match parcel.grade { "new" | -1 => { a: 1 }, Some(g) if g > 1 => { g }  _ => return None }
    return Receipt { total: parcel.items.map(i => i.price).filter(|p| p > 0).length, clerk }
  }
}`;

describe("the grammar", () => {
  it("reads every form", () => {
    expect(errorsOf(EVERY_FORM)).toEqual([]);
    const [agent] = read(EVERY_FORM).agents;
    expect(agent).toMatchObject({
      name: "returns-desk",
      line: 13,
      description: "Takes returns",
      parameters: ["parcel", "clerk"],
      timeoutMs: 120_000,
      maxMemoryMb: 256,
    });
    expect(agent.body.map(({ kind }) => kind).join(" ")).toBe(
      "let let assign assign expression for while try expression return",
    );
    expect(agent.policies.flatMap(({ rules }) => rules.map(({ effect, tail }) => tail ?? effect))).toEqual([
      "with signature",
      "allow",
      "always",
      "for partners from abroad",
      "require",
      "audit",
    ]);
  });

  it("reads a file the same with CRLF line ends", () => {
    expect(read(EVERY_FORM.replaceAll("\n", "\r\n"))).toEqual(read(EVERY_FORM));
  });

  it("decodes escapes, and keeps the backslash of unknown ones", () => {
    const { agents } = read(String.raw`agent a { description = "a\n\"b\" \\n \u00e9\u{1F600} \d+ // #" }`);
    expect(agents[0].description).toBe('a\n"b" \\n é😀 \\d+ // #');
  });

  it.each([
    ["agent a {\n  policy p {\n    allow: x\n", 4, 1, '"}" to close the policy p from line 2'],
    ['metadata {\n  version:\n  author: "b"\n}', 2, 3, 'a value for "version"'],
    ["agnet a {}", 1, 1, 'Did you mean "agent"?'],
    ["agent a {\n  polcy p { deny: true }\n}", 2, 3, 'Did you mean "policy"?'],
    ["agent a { deny: true }", 1, 11, "inside policy NAME"],
    ["policy p {\n  audit: all\n  deny refund\n}", 3, 8, '":" after "deny"'],
    ['policy p { allow: x if a = "b" }', 1, 26, 'write "=="'],
    ["policy p {\n  deny:\n  allow: x\n}", 3, 3, "what to deny"],
    ['agent a { description = "open }', 1, 25, 'a closing "'],
    ["agent a { description = “b” }", 1, 25, "straight double quotes"],
    ["agent a {} /* open", 1, 12, "*/"],
    ["agent a(x: T, x: T) {}", 1, 15, "not taken"],
    [inBody("f(1 2)"), 1, 31, '"," or ")"'],
    [inBody("a b"), 1, 29, '";" or a new line'],
    [inBody("f() = 1"), 1, 31, "can be assigned"],
    [inBody("y = { a: 1, a: 2 }"), 1, 39, "does not have yet"],
  ])("says where and what in %j", (text, line, column, words) => {
    const message = expect.stringContaining(words);
    expect(read(text)).toEqual({
      agents: [],
      webhooks: [],
      schedules: [],
      diagnostics: [
        { file: "agents/a.symbi", line, column, severity: "error", code: "syntax_error", message },
      ],
    });
  });
});

describe("limits", () => {
  it("takes 1 MiB and no more, counted in bytes", () => {
    const file = `agent a {}//${"x".repeat(1024 * 1024 - 12)}`;
    expect(errorsOf(file)).toEqual([]);
    expect(errorsOf(file.replace("x", "é"))[0].message).toContain("1 MiB");
  });

  it.each([
    "(",
    "[",
    "{a:",
    "!",
    "- ",
    "f(",
    "x[",
    "if ",
    "if x {",
    "match ",
    "try {",
    "let f = y => ",
    "1 + ",
    "x.",
  ])("refuses %j repeated without end", (opening) => {
    expect(errorsOf(inBody(opening.repeat(50_000)))[0].message).toMatch(/at most (64 levels|256 operators)/);
  });

  it("bounds chains that are stacked through parentheses", () => {
    const stacked = `${"(".repeat(30)}1${`${"+1".repeat(200)})`.repeat(30)}`;
    expect(errorsOf(inBody(stacked))[0].message).toContain("256 operators");
  });

  it("refuses deep types, settings and patterns", () => {
    for (const text of [
      `type A = ${"B<".repeat(9999)}`,
      `memory ${"{ a ".repeat(9999)}`,
      inBody(`if let ${"Some(".repeat(9999)}`),
    ])
      expect(errorsOf(text)[0].message).toContain("64 levels");
  });

  it("bounds what several agents share", () => {
    const shared = `policy p { deny: [${"a,".repeat(5000)}] } agent a {}`;
    expect(errorsOf(shared)).toEqual([]);
    expect(errorsOf(`${shared} agent b {}`)[0].message).toContain("its own file");
  });

  it("takes a long else-if ladder and a long body", () => {
    const { agents } = read(
      inBody(`${"if x == 1 { 1 } else ".repeat(3000)}{ 2 }\n${"y = 1\n".repeat(20_000)}`),
    );
    expect(checkScript(agents[0], [])).toEqual([]);
  });
});

describe("any text", () => {
  const pieces = EVERY_FORM.match(/\w+|"[^"\n]*"|\s+|./g);
  const edits = fc.array(fc.tuple(fc.nat(pieces.length - 1), fc.constantFrom("", ...pieces)), {
    minLength: 1,
    maxLength: 3,
  });
  const edited = edits.map((changes) =>
    changes.reduce((all, [at, piece]) => all.with(at, piece), pieces).join(""),
  );
  const soup = fc.array(fc.constantFrom(...pieces)).map((all) => all.join(" "));

  it("is read or refused at a real place, and never throws", () => {
    let loaded = 0;
    const property = fc.property(fc.oneof(edited, edited, soup, fc.string({ unit: "binary" })), (text) => {
      const { agents, diagnostics } = read(text);
      for (const agent of agents) {
        loaded++;
        checkScript(agent, ["weigh"]);
        compileInlinePolicy(agent, ["weigh"]).policy.couldAllow("weigh");
      }
      const lineCount = text.split(/\r\n?|\n/).length;
      return diagnostics.every(({ line }) => line >= 1 && line <= lineCount);
    });
    fc.assert(property, { seed: 4, numRuns: 800 });
    expect(loaded).toBeGreaterThan(50);
  });
});
