import fc from "fast-check";
import { XMLParser } from "fast-xml-parser";
import { describe, expect, test } from "vitest";
import { renderArgv } from "../../src/toolclad/command-line.ts";
import { renderBody, renderHeaders } from "../../src/toolclad/http-request.ts";
import { prepareCall } from "../../src/toolclad/prepare-call.ts";
import { callOf, load, refusalsOf, toolOf } from "./support.js";

const argvOf = (tool, input) => callOf(tool, input).resolved.argv;
const fill = ({ name }) => `late:${name}`;

describe("a command", () => {
  const ARGS = `[args]
mode = { type = "enum", allowed = ["quick", "deep"], default = "quick" }
text = { type = "literal_text" }
depth = { type = "integer" }
`;

  test("is split like a shell's before values go in", () => {
    const template = `p -w '\\n%{{code}}' "a \\"b\\"" c\\ d \\\n '' {} '{"a":{"b":{depth}}}' '{text}' {rate} {_timeout}`;
    const tool = toolOf(
      `timeout_seconds = 9\n${ARGS}[command]\ntemplate = '''${template}'''\ndefaults.rate = 5`,
    );
    expect(argvOf(tool, { text: "x y", depth: 2 })).toEqual([
      "p",
      "-w",
      "\\n%{code}",
      'a "b"',
      "c d",
      "",
      "{}",
      '{"a":{"b":2}}',
      "x y",
      "5",
      "9",
    ]);
  });

  test("keeps the slot of a value that was left out", () => {
    expect(argvOf(toolOf(`${ARGS}[command]\ntemplate = "p {text} {mode}"`), {})).toEqual(["p", "", "quick"]);
  });

  test.each(["{_mode_flags}", "{_scan_flags}"])("expands %s and conditionals", (flags) => {
    const tool = toolOf(`${ARGS}[command]
template = "p ${flags} {_depth} end"
mappings.mode = { quick = "", deep = "-a --all 'x y'" }
conditionals.depth = { when = "depth != '' and mode == 'deep' or text == \\"a and b\\"", template = "-d {depth}" }
conditionals.last = { when = "depth == 7", template = "--lucky" }`);
    expect(argvOf(tool, { depth: 1 })).toEqual(["p", "end"]);
    expect(argvOf(tool, { depth: 1, text: "a and b" })).toEqual(["p", "-d", "1", "end"]);
    expect(argvOf(tool, { mode: "deep", depth: 7 })).toEqual([
      "p",
      "-a",
      "--all",
      "x y",
      "-d",
      "7",
      "end",
      "--lucky",
    ]);
  });

  test("leaves per-call values to dispatch, and never finds them in an argument", () => {
    const tool = toolOf(`${ARGS}[command]\nexec = ["p", "{_scan_id}", "{text}"]\ndefaults._scan_id = "auto"`);
    const call = callOf(tool, { text: "{_scan_id}" });
    expect(call.resolved.argv).toEqual(["p", "{_scan_id}", "{_scan_id}"]);
    expect(renderArgv(tool.plan, call.arguments, fill)).toEqual(["p", "late:_scan_id", "{_scan_id}"]);
  });

  test("lets a value start with a dash only where it cannot be an option", () => {
    const input = { text: "-rf", depth: -1 };
    const withCommand = (rest) => toolOf(`${ARGS}[command]\n${rest}`);
    const both = { text: "leading_dash", depth: "leading_dash" };
    expect(refusalsOf(withCommand('template = "p -- {text} {depth}"'), input)).toEqual(both);
    expect(refusalsOf(withCommand('executor = "bin/wrap"'), input)).toEqual(both);
    expect(argvOf(withCommand('template = "p --t={text} -n{depth}"'), input)).toEqual([
      "p",
      "--t=-rf",
      "-n-1",
    ]);
    for (const template of ["p -v {text} {depth}", "p -v -- {text} {depth}"]) {
      const tool = withCommand(`template = "${template}"\nend_of_options = "--"`);
      expect(argvOf(tool, input)).toEqual(["p", "-v", "--", "-rf", "-1"]);
    }
    const allowed = toolOf(
      '[args]\nn = { type = "integer", allow_leading_dash = true }\n[command]\nexec = ["p", "{n}"]',
    );
    expect(argvOf(allowed, { n: -1 })).toEqual(["p", "-1"]);
  });

  test("keeps the words of a template that names its executor", () => {
    const manifest = (template) =>
      `binary = "q"\n${ARGS}[command]\nexecutor = "/w.sh"\ntemplate = "${template}"`;
    expect(load(manifest("/w.sh {} {mode}")).diagnostics).toEqual([]);
    expect(argvOf(toolOf(manifest("/w.sh {} {mode}")), {})).toEqual(["/w.sh", "{}", "quick"]);
    expect(argvOf(toolOf(manifest("q {mode}")), {})).toEqual(["/w.sh"]);
  });
});

test("a form or a query may be written one field to a line", () => {
  const fields = "a={a}&\n  b={b}\n  &c=1\n";
  const tool = toolOf(`[args]\na.type = "integer"\nb.type = "integer"\n[http]\nmethod = "POST"
url = """https://a.test/?${fields}"""
headers.Content-Type = "application/x-www-form-urlencoded"
body_template = """\n${fields}"""`);
  const call = callOf(tool, { b: 2 });
  expect([call.resolved.http_url, renderBody(tool.plan, call)]).toEqual([
    "https://a.test/?b=2&c=1",
    "b=2&c=1",
  ]);
});

describe("no value changes the shape of", () => {
  const TEXTS = '[args]\na = { type = "literal_text" }\nb = { type = "literal_text" }\n';
  const marks = [..."-+ '\"\\/.&=?#%;{}<>\r\n\0", "..", "%2e", "{b}", "{_secret:k}", "$&", "]]>", "\ud83d"];
  const unit = fc.oneof(
    fc.constantFrom(...marks),
    fc.string({ unit: "grapheme-ascii", maxLength: 3 }),
    fc.constant("é😀"),
  );
  const text = fc.array(unit, { maxLength: 4 }).map((units) => units.join(""));

  /** Checks every accepted call, and that enough were accepted for this to mean something. */
  function forAcceptedCalls(rest, check) {
    const tool = toolOf(TEXTS + rest);
    let accepted = 0;
    const property = fc.property(text, text, (a, b) => {
      const prepared = prepareCall(tool, { a, b });
      if (!prepared.ok) return;
      accepted++;
      check({ a, b, plan: tool.plan, ...prepared.call });
    });
    fc.assert(property, { seed: 4, numRuns: 1000 });
    expect(accepted).toBeGreaterThan(200);
  }
  const bodyOf = (type, body) =>
    `[http]\nmethod = "POST"\nurl = "https://a.test"\nheaders.Content-Type = "${type}"\nbody_template = '${body}'`;

  test("an argv", () => {
    forAcceptedCalls(`[command]\ntemplate = "p {a}{b} --x={b} '{a}'"`, ({ a, b, resolved: { argv } }) => {
      expect(argv).toEqual(["p", a + b, `--x=${b}`, a]);
      expect(argv.filter((entry) => /^[-+]|\0/.test(entry))).toEqual([`--x=${b}`]);
    });
  });

  test("a URL", () => {
    forAcceptedCalls('[http]\nurl = "https://a.test/v1/{a}/{a}{b}/x?q={b}&k=1"', ({ a, b, resolved }) => {
      const url = new URL(resolved.http_url);
      expect([url.origin, url.hash]).toEqual(["https://a.test", ""]);
      expect(url.pathname.split("/").map(decodeURIComponent)).toEqual(["", "v1", a, a + b, "x"]);
      expect(a.split(/[/\\]/)).not.toContain("..");
      expect(a).not.toBe("");
      expect(Object.fromEntries(url.searchParams)).toEqual({ q: b, k: "1" });
    });
  });

  test("headers", () => {
    const rest = '[http]\nurl = "https://a.test"\nheaders = { X-A = "v {a}", Cookie = "c={b}" }';
    forAcceptedCalls(rest, ({ a, b, plan, arguments: args }) => {
      expect(renderHeaders(plan, args, fill)).toEqual({
        "x-a": `v ${a}`,
        cookie: `c=${b}`,
        "user-agent": "sekisho",
      });
      expect(a + b).not.toMatch(/[\r\n]/);
      expect(b).not.toContain(";");
    });
  });

  test("a JSON body", () => {
    const body = '{"q":"\\"{a}\\" {other}","n":{"v":{b}},"k":{_secret:k}}';
    forAcceptedCalls(bodyOf("application/vnd.x+json; v=1", body), ({ a, b, plan, arguments: args }) => {
      expect(JSON.parse(renderBody(plan, { arguments: args }, fill))).toEqual({
        q: `"${a}" {other}`,
        n: { v: b },
        k: "late:k",
      });
    });
  });

  test("a form body", () => {
    const rest = bodyOf("application/x-www-form-urlencoded", "a={a}&m[b]=x{b}");
    forAcceptedCalls(rest, ({ a, b, plan, arguments: args }) => {
      expect([...new URLSearchParams(renderBody(plan, { arguments: args }, fill))]).toEqual([
        ["a", a],
        ["m[b]", `x${b}`],
      ]);
    });
  });

  test("an XML body", () => {
    const parser = new XMLParser({
      ignoreAttributes: false,
      trimValues: false,
      parseTagValue: false,
      htmlEntities: true,
    });
    forAcceptedCalls(bodyOf("text/xml", '<r k="{a}"><v>x{b}</v></r>'), ({ a, b, plan, arguments: args }) => {
      const { r } = parser.parse(renderBody(plan, { arguments: args }, fill), true);
      expect(r).toEqual({ "@_k": expect.any(String), v: `x${b}` });
      expect(r["@_k"]).toHaveLength(a.length);
    });
  });
});
