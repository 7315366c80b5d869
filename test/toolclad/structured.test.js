import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { tallyWith } from "../../src/gate/tally.ts";
import { stringifyJson } from "../../src/protocol/json.ts";
import { parseJson } from "../../src/protocol/parse-json.ts";
import { compileJsonSchema } from "../../src/system/json-schema/compile.ts";
import { dryRun } from "../../src/toolclad/dry-run.ts";
import { loadTools } from "../../src/toolclad/load-tools.ts";
import { prepareCall } from "../../src/toolclad/prepare-call.ts";
import { callOf, load, refusalsOf, toolOf } from "./support.js";

const json = (text) => parseJson(text).value;
const callback = (args) => `dispatch = "callback"\n[args]\n${args}`;
const http = (args, rest) => `[args]\n${args}\n[http]\nmethod = "PATCH"\n${rest}`;
const withBody = (args, body, more = "") =>
  http(args, `url = "https://a.test/"\nbody_template = '''${body}'''\n${more}`);
const sent = (tool, input) => dryRun(tool, callOf(tool, input).arguments);

const COMMENTS = `[args.comments]
type = "array"
required = true
[args.comments.schema.items]
type = "object"
required = ["path", "line"]
additionalProperties = false
properties = { path = { type = "string" }, line = { type = "integer", minimum = 1 } }`;

describe("values", () => {
  test("every error names its path inside the value, and the whole has an example that passes", () => {
    const tool = toolOf(`dispatch = "callback"\n${COMMENTS}`);
    const comments = [
      { path: "a", line: 1 },
      { path: 7, line: 0 },
      { pth: "a", line: 2 },
    ];
    expect(refusalsOf(tool, { comments })).toEqual({
      "comments.1.path": "invalid_type",
      "comments.1.line": "out_of_range",
      "comments.2.path": "required",
      "comments.2.pth": "unknown_member",
    });
    const [{ message, example }] = prepareCall(tool, { comments: {} }).errors;
    expect([message, example]).toEqual(["comments must be a list.", [{ path: "example", line: 1 }]]);
    expect(callOf(tool, { comments: JSON.stringify(example) }).arguments).toEqual({ comments: example });
  });

  const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
  test.each([
    ['{"a": [{"__entity": {"type": "Agent", "id": "x"}}]}', { "v.a.0.__entity": "reserved_name" }],
    ['{"__extn": {"fn": "ip", "arg": "x"}}', { "v.__extn": "reserved_name" }],
    ['{"__proto__": {}}', { "v.__proto__": "reserved_name" }],
    ['["\\ud800"]', { "v.0": "forbidden_character" }],
    ['{"\\u0000": 1}', { v: "forbidden_character" }],
    [nested(32), {}],
    [nested(33), { v: "too_deep" }],
    [`[${Array(10_000).fill(1)}]`, { v: "too_long" }],
    [`"${"x".repeat(256 * 1024)}"`, { v: "too_long" }],
    ["null", {}],
  ])("with no schema, case %#", (text, refusals) => {
    const tool = toolOf(callback('v = { type = "json", required = true }'));
    expect(refusalsOf(tool, { v: json(text) })).toEqual(refusals);
  });

  test("null leaves an optional argument out, unless a json argument's schema allows it", () => {
    const tool = toolOf(
      callback(`list = { type = "array", default = [1] }
any = { type = "json" }
text = { type = "json", schema = { type = "string" } }
due = { type = "json", schema = { type = ["string", "null"] } }`),
    );
    const { arguments: args } = callOf(tool, { list: null, any: null, text: null, due: null });
    expect(args).toEqual({ list: [1], due: null });
  });

  test.each([
    ['{"maximum": 9007199254740992}', "9007199254740992", "9007199254740993"],
    ['{"items": {"exclusiveMinimum": 0.1}}', "[0.10000000000000000001]", "[0.10]"],
    ['{"enum": [9007199254740993, {"a": 1}]}', '{"a": 1.0}', "9007199254740992"],
    ['{"type": "integer"}', "2.0", "2.00000000000000000001"],
    ['{"type": "number", "multipleOf": 0.01}', "19.99", "1e999"],
    ['{"uniqueItems": true}', "[9007199254740992, 9007199254740993]", '[{"a": 1, "b": 2}, {"b": 2, "a": 1}]'],
    ['{"propertyNames": {"enum": ["a"]}}', '{"a": 1}', '{"b": "a"}'],
    ['{"prefixItems": [{"const": 1}]}', "[1]", "[2]"],
    ['{"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"const": 1}]}', "[1, 2]", "[2]"],
    ['{"$ref": "#/$defs/n", "$defs": {"n": {"minimum": 2}}}', "2", "1"],
    ['{"pattern": "^(\\\\u0061+)+$"}', '"aa"', `"${"a".repeat(5000)}b"`],
  ])("%s takes %s", (text, fitting, missing) => {
    const { schema } = compileJsonSchema(text);
    expect(schema.warnings).toEqual([]);
    expect(schema.check(json(fitting))).toEqual([]);
    expect(schema.check(json(missing))).not.toEqual([]);
  });

  test("alternatives that refer to themselves cannot make a small value endless work", () => {
    const form = { type: "array", items: { $ref: "#" } };
    const { schema } = compileJsonSchema({ anyOf: [form, form, form] });
    expect(schema.check(json(nested(30).replace("[]", "1")), "v")).toMatchObject([{ code: "too_deep" }]);
  });

  test("the model is shown a schema whose references still lead somewhere", () => {
    const schema = { items: { $ref: "#/$defs/id" }, $defs: { id: { type: "integer" } } };
    const { parameters } = toolOf(callback(`ids = { type = "array", schema = '${JSON.stringify(schema)}' }`));
    const shown = compileJsonSchema(parameters).schema;
    expect([shown.check({ ids: [1] }), shown.check({ ids: ["a"] })]).toMatchObject([
      [],
      [{ field: "ids.0" }],
    ]);
  });

  test("an integer that a json argument spells another way still counts towards a run's total", () => {
    const tool = toolOf(callback('n = { type = "json", schema = { type = "integer" } }'));
    const proposed = { name: tool.name, tool, ...callOf(tool, json('{"n": 2.0e1}')) };
    expect(tallyWith({ calls: new Map() }, proposed, "key").totals).toEqual({ n: 20 });
  });

  test("a project's own type named json stays its own", () => {
    const tool = toolOf(callback('v = { type = "json" }'), { types: '[types.json]\nbase = "literal_text"' });
    expect(refusalsOf(tool, { v: {} })).toEqual({ v: "invalid_type" });
  });
});

test.each([
  [callback(`v = { type = "array", schema = '{"items": ' }`), "invalid_schema", "is not JSON"],
  [callback('v = { type = "array", schema = { type = "string" } }'), "invalid_schema", '"items"'],
  [callback('v = { type = "json", schema = { type = "text" } }'), "invalid_schema", "text"],
  [callback('v = { type = "json", schema = { "$ref" = "other.json" } }'), "invalid_schema", "other.json"],
  [callback('v = { type = "array", schema = { maxitems = 2 } }'), "ignored_key", "maxitems"],
  [callback('v = { type = "string", schema = {} }'), "invalid_constraint", "does not apply"],
  [callback('v = { type = "string", default = ["a"] }'), "invalid_default", "string"],
  [
    callback('v = { type = "array", schema = { maxItems = 0 }, default = [1] }'),
    "invalid_default",
    "0 items",
  ],
  [withBody('v = { type = "array" }', '{"v": "{v}"}'), "quoted_structure", "Remove the quotes"],
  [callback('v = { type = "object", style = "comma" }'), "invalid_constraint", "brackets"],
  [
    '[args]\nv = { type = "array" }\n[command]\nexec = ["cat"]\n[filesystem]\nread = ["{v}"]',
    "invalid_value",
    "type path",
  ],
])("a manifest's fault is named: %s", (text, code, words) => {
  expect(load(text).diagnostics).toMatchObject([{ code, message: expect.stringContaining(words) }]);
});

describe("an argument in GraphQL", () => {
  const ARGS = 'login = { type = "string" }\nn = { type = "integer" }';
  const codesOf = (text) =>
    load(text).diagnostics.flatMap(({ severity, code }) => (severity === "error" ? code : []));
  const INLINE = String.raw`{"query": "query Q { user(login: \"{login}\") { id } }"}`;

  test.each([
    withBody(ARGS, INLINE),
    withBody(ARGS, String.raw`[{"id": 1, "query": "# who\n{ user(login: {login}) { id } }"}]`),
    withBody(ARGS, '{"query": "mutation { add(n: 1) {login} }"}'),
    http(ARGS, 'url = "https://a.test/?query=%7Buser(login:%22{login}%22)%7Bid%7D%7D"'),
  ])("is refused: %s", (text) => expect(codesOf(text)).toEqual(["argument_in_graphql"]));

  test.each([
    '{"query": "query($l: String) { user(login: $l) { login } }", "variables": {"l": {login}}}',
    '{"query": "{ issue(number: {n}) { id } }"}',
    '{"query": "{login}"}',
    '{"query": "query by {login}"}',
  ])("is no danger in %s", (body) => expect(codesOf(withBody(ARGS, body))).toEqual([]));

  test("does not take its tool from a run that began with it", () => {
    const text = `[tool]\nname = "old"\nversion = "1"\ndescription = "Old."\n${withBody(ARGS, INLINE)}`;
    expect(loadTools({ manifests: [{ file: "old", text }], isStored: true }).tools).toHaveLength(1);
  });
});

describe("a JSON body", () => {
  const ARGS = ['title = { type = "string" }', 'n = { type = "integer" }', 'tags = { type = "array" }'].join(
    "\n",
  );
  const BODY =
    '{"title": "{title}", "in": [{"a,}": {n}}, "{title}"], "tag-list": {tags}, "note": "re: {title}", "z": {"n": {n} }}';

  test("leaves out each member whose whole value is an omitted argument", () => {
    const tool = toolOf(withBody(ARGS, BODY));
    const inputs = fc.record(
      { title: fc.constant("T"), n: fc.integer(), tags: fc.array(fc.string()) },
      { requiredKeys: [] },
    );
    const holds = ({ title, n, tags }) => {
      const whole = {
        title,
        in: [{ "a,}": n }, title ?? ""],
        "tag-list": tags,
        note: `re: ${title ?? ""}`,
        z: { n },
      };
      const input = JSON.parse(JSON.stringify({ title, n, tags }));
      expect(JSON.parse(sent(tool, input).body)).toStrictEqual(JSON.parse(JSON.stringify(whole)));
    };
    fc.assert(fc.property(inputs, holds), { seed: 12, numRuns: 60 });
  });

  test("keeps them with send_omitted", () => {
    expect(sent(toolOf(withBody(ARGS, BODY, "send_omitted = true")), {}).body).toBe(
      '{"title": "", "in": [{"a,}": null}, ""], "tag-list": null, "note": "re: ", "z": {"n": null }}',
    );
  });

  test("can be one argument, with its digits kept, and is not sent without it", () => {
    const tool = toolOf(withBody('body = { type = "json" }', "{body}"));
    const body = '{"id":9007199254740993,"price":1.50,"text":"{body}","none":null}';
    expect(sent(tool, { body: json(body) })).toMatchObject({
      body,
      headers: { "content-type": "application/json" },
    });
    expect(sent(tool, { body: "a" }).body).toBe('"a"');
    expect([sent(tool, {}).body, sent(tool, {}).headers["content-type"]]).toEqual([null, undefined]);
  });
});

test("a URL and a header take lists in each style, under any name", () => {
  const tool = toolOf(
    http(
      `ids = { type = "array", required = true }
tag = { type = "array" }
state = { type = "array", style = "comma" }
words = { type = "array", style = "space" }
meta = { type = "object", style = "brackets" }
filter = { type = "object" }
scopes = { type = "array" }`,
      `url = "https://a.test/{ids}?tag[]={tag}&state={state}&q={words}&meta={meta}&$filter={filter}"
headers = { X-Scopes = "{scopes}" }`,
    ),
  );
  const all = {
    ids: [1, "a/b"],
    tag: ["x,y", "&z"],
    state: ["open", "shut"],
    words: ["a", "b"],
    meta: { a: [1], "b&": "=" },
    filter: { a: 1 },
    scopes: ["r", "w"],
  };
  expect(sent(tool, all)).toMatchObject({
    url: "https://a.test/1,a%2Fb?tag[]=x%2Cy&tag[]=%26z&state=open,shut&q=a%20b&meta%5Ba%5D%5B0%5D=1&meta%5Bb%26%5D=%3D&$filter=%7B%22a%22%3A1%7D",
    headers: { "x-scopes": "r,w" },
  });
  const least = sent(tool, { ids: [1], tag: [] });
  expect([least.url, least.headers["x-scopes"]]).toEqual(["https://a.test/1", undefined]);
  expect(refusalsOf(tool, { ids: [".."], state: ["a,b"], meta: { "a][b": 1 }, scopes: ["a\nb"] })).toEqual({
    ids: "invalid_path_segment",
    state: "forbidden_character",
    meta: "forbidden_character",
    scopes: "forbidden_character",
  });
});

test("a command gets JSON in one entry, or an entry for each item", () => {
  const tool = toolOf(`[args]
doc = { type = "json" }
label = { type = "array", style = "repeated" }
files = { type = "array", style = "repeated" }
only = { type = "array", style = "comma" }
[command]
exec = ["report", "{doc}", "--label={label}", "--only={only}", "{files}"]`);
  const { argv } = sent(tool, { doc: "a b", label: ["-x", 2], only: ["a", "b"], files: ["c d", "e"] });
  expect(argv).toEqual(["report", '"a b"', "--label=-x", "--label=2", "--only=a,b", "c d", "e"]);
  expect(sent(tool, {}).argv).toEqual(["report", "", "--only="]);
  expect(refusalsOf(tool, { files: ["a", "--force"], only: ["a,b"] })).toEqual({
    files: "leading_dash",
    only: "forbidden_character",
  });
});

test("an MCP server gets the value itself, under its own name for it", () => {
  const tool = toolOf(
    '[args]\nv = { type = "array" }\n[mcp]\nserver = "s"\ntool = "t"\nfield_map = { v = "$v" }',
  );
  expect(stringifyJson(sent(tool, { v: json("[1.0,{}]") }).arguments)).toBe('{"$v":[1.0,{}]}');
});
